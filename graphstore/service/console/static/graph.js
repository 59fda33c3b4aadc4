// The drawing of a vein graph.

import { createSvgElement } from "./dom.js";

export function formatGraphSize({ vertices, edges }) {
  return `${vertices.length}\u00a0vertices, ${edges.length}\u00a0edges`;
}

/** Return an SVG of `graph`, as the API describes one. */
export function createGraph(graph) {
  const edgePath = graph.paths.map((points) => `M${points.join(" ")}`).join("");
  // A segment of length 0 with a round cap is a dot.
  const vertexPath = graph.vertices.map((point) => `M${point}h0`).join("");
  const viewBox = `0 0 ${graph.size} ${graph.size}`;
  return createSvgElement(
    "svg",
    { class: "graph", viewBox, role: "img", "aria-label": `Vein graph: ${formatGraphSize(graph)}` },
    createSvgElement("path", { d: edgePath }),
    createSvgElement("path", { d: vertexPath, class: "vertices" }),
  );
}
