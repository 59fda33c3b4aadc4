// Forms and their controls.

import { createHint } from "./components.js";
import { createElement } from "./dom.js";

export const HAND_OPTIONS = [
  ["left", "Left"],
  ["right", "Right"],
  ["unknown", "Unknown"],
];

let hintCount = 0;

/** Return a form that calls `onSubmit` when it is valid, and never navigates. */
export function createForm(onSubmit, ...children) {
  function onsubmit(event) {
    event.preventDefault();
    onSubmit();
  }
  return createElement("form", { autocomplete: "off", onsubmit }, children);
}

export function createSubmitButton(label, variant = "primary") {
  return createElement("button", { class: variant }, label);
}

/** Return a text input without autocorrection, which would alter ids. */
export function createInput(attributes = {}) {
  return createElement("input", { spellcheck: "false", autocapitalize: "none", ...attributes });
}

/** Return a select of [value, label] pairs. */
export function createSelect(options, attributes = {}) {
  return createElement(
    "select",
    attributes,
    options.map(([value, label]) => new Option(label, value)),
  );
}

export function createCheckbox() {
  return createElement("input", { type: "checkbox" });
}

/** Return `control` with its label and an optional hint. */
export function createField(label, control, hint) {
  const children = control.type === "checkbox" ? [control, label] : [label, control];
  const field = createElement("div", { class: "field" }, createElement("label", {}, children));
  if (hint) {
    const hintElement = createHint(hint);
    hintElement.id = `hint-${++hintCount}`;
    control.setAttribute("aria-describedby", hintElement.id);
    field.append(hintElement);
  }
  return field;
}
