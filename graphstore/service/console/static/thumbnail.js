// One image of a presentation, with its assessment.

import { createOutline, formatAdvice, formatQuality, getAssessmentTone } from "./assessment.js";
import { createElement } from "./dom.js";

/** Return a list item for `image`, which is `{ name, blob, assessment }`. The assessment is optional. */
export function createThumbnail({ name, blob, assessment }, onRemove) {
  const preview = createElement("img", { alt: "", src: URL.createObjectURL(blob) });
  preview
    .decode()
    .catch(() => preview.replaceWith(createElement("span", {}, "No preview"))) // such as TIFF and PGM
    .finally(() => URL.revokeObjectURL(preview.src));
  const description = createElement(
    "div",
    {},
    createElement("b", {}, name),
    assessment && createElement("p", { class: "advice" }, formatAdvice(assessment)),
    assessment?.usable && createElement("p", { class: "muted" }, formatQuality(assessment.quality)),
  );
  return createElement(
    "li",
    { class: `thumbnail ${assessment ? getAssessmentTone(assessment) : "neutral"}` },
    createElement("div", { class: "viewport" }, preview, createOutline(assessment)),
    description,
    createElement(
      "button",
      { type: "button", class: "link", "aria-label": `Remove ${name}`, onclick: onRemove },
      "Remove",
    ),
  );
}
