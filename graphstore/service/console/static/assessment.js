// The presentation of an assessment: advice, quality, and the palm's outline.

import { createSvgElement } from "./dom.js";
import { capitalise, formatIdentifier } from "./formatting.js";

const ADVICE_BY_CODE = {
  too_dark: "Too dark. Add light, or move the hand closer.",
  too_bright: "Too bright. Reduce the light, or move the hand back.",
  blurred: "Blurred. Hold the hand still, and check the focus.",
  noisy: "Noisy. Add light, so that the camera needs less gain.",
  too_far: "Too far away. Move the hand closer.",
  too_small: "Too few pixels. Move closer, or use a higher resolution.",
  partly_out_of_view: "Partly out of view. Centre the whole palm.",
  no_palm: "No palm found. Show an open palm against a plain background.",
  unreadable: "Not a readable image. Choose a PNG, JPEG, BMP, TIFF, PGM or WebP file.",
};

/** Return success, warning or error. */
export function getAssessmentTone({ usable, codes }) {
  if (!usable) return "error";
  return codes.length ? "warning" : "success";
}

/** Return what to change about the capture, as sentences. */
export function formatAdvice({ usable, codes, reason }) {
  if (codes.length)
    return codes.map((code) => ADVICE_BY_CODE[code] ?? `${formatIdentifier(code)}.`).join(" ");
  return usable ? "Good capture." : capitalise(reason);
}

export function formatQuality(quality) {
  return `Quality ${quality.toFixed(2)}`;
}

/** Return an SVG of the outline to lay over the image, or null if no palm was located. */
export function createOutline(assessment) {
  if (!assessment?.outline) return null;
  const viewBox = `0 0 ${assessment.image_size.join(" ")}`;
  return createSvgElement(
    "svg",
    { class: `outline ${getAssessmentTone(assessment)}`, viewBox, "aria-hidden": "true" },
    createSvgElement("polygon", { points: assessment.outline.join(" ") }),
  );
}
