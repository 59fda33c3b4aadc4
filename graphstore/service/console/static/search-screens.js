// Identification and verification.

import { createAnswer } from "./answer.js";
import { CapturePanel, createNoImageNotice } from "./capture-panel.js";
import { createCard, createEmptyState, createHeading } from "./components.js";
import { createElement } from "./dom.js";
import { formatIdentifier } from "./formatting.js";
import {
  createCheckbox,
  createField,
  createForm,
  createInput,
  createSelect,
  createSubmitButton,
} from "./forms.js";
import { Output } from "./output.js";

export function createIdentifyScreen(context) {
  const whereInput = createInput({ pattern: "[^=]+=.*", title: "NAME=VALUE" });
  const whereField = createField(
    "Attribute filter",
    whereInput,
    "Optional. Search only subjects with, say, site=north.",
  );
  return [
    createHeading("Identify", "Find whose palm this is, among the enrolled subjects."),
    createSearch(context, "identify", context.hasScope("read") && whereField, () => ({
      where: whereInput.value,
    })),
  ];
}

export function createVerifyScreen(context) {
  const subjectInput = createInput({ required: true });
  const handSelect = createSelect([
    ["", "Either"],
    ["left", "Left"],
    ["right", "Right"],
  ]);
  const fields = createElement(
    "div",
    { class: "field-row" },
    createField("Subject id", subjectInput),
    createField("Hand", handSelect),
  );
  return [
    createHeading("Verify", "Check that a palm belongs to the subject whom the person claims to be."),
    createSearch(context, "verify", fields, () => ({ subject: subjectInput.value, hand: handSelect.value })),
  ];
}

/** Return the form and the result of `route`. `getValues()` returns the values of `fields` by HTTP name. */
function createSearch(context, route, fields, getValues) {
  const placeholder = createEmptyState("No decision yet", "The search starts when you add images.");
  const output = new Output(placeholder);
  // A decision must not stay on screen beside images or a subject id that it does not apply to.
  const clearDecision = () => output.show(placeholder);
  const appendCheckbox = createCheckbox();
  const panel = new CapturePanel(context, {
    shouldAppend: () => appendCheckbox.checked,
    onChange: clearDecision,
    onAdd() {
      // Left checked, it would combine this person's images with the next person's.
      appendCheckbox.checked = false;
      form.requestSubmit();
    },
  });
  panel.element.append(createField("Add the next images to these, as for the other hand", appendCheckbox));

  async function requestDecision() {
    const { images } = panel;
    if (!images.length) return createNoImageNotice();
    const answer = await context.api.postForm(route, {
      image: images.map(({ blob }) => blob),
      picture: context.hasScope("admin"),
      ...getValues(),
    });
    panel.showAssessments(images, answer.assessments);
    return createAnswer(context, route, answer);
  }

  const form = createForm(
    () => output.submit("Comparing…", requestDecision),
    fields && createCard(null, fields),
    panel.element,
    createSubmitButton(formatIdentifier(route)),
  );
  if (fields) fields.addEventListener("input", clearDecision);
  return createElement("div", { class: "columns" }, form, output.element);
}
