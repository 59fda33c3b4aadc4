// Enrolment of one palm.

import { formatAdvice } from "./assessment.js";
import { AttributeEditor } from "./attribute-editor.js";
import { CapturePanel, createNoImageNotice } from "./capture-panel.js";
import { createButton, createCard, createHeading, createNotice, createRow } from "./components.js";
import { describeConflict } from "./conflict.js";
import { confirmAction } from "./dialog.js";
import { createElement } from "./dom.js";
import { capitalise, formatAssignments, formatCount, formatPalm } from "./formatting.js";
import {
  createCheckbox,
  createField,
  createForm,
  createInput,
  createSelect,
  createSubmitButton,
  HAND_OPTIONS,
} from "./forms.js";
import { Output } from "./output.js";

const OTHER_HAND = { left: "right", right: "left" };

export function createEnrolScreen(context) {
  const subjectInput = createInput({ required: true });
  const handSelect = createSelect([["", "Choose…"], ...HAND_OPTIONS], { required: true });
  const replaceCheckbox = createCheckbox();
  const attributeEditor = new AttributeEditor();
  const output = new Output();
  const panel = new CapturePanel(context, {
    shouldAppend: () => true,
    onChange: () => form.inert || output.show(),
    onAdd: () => panel.assessImages(),
  });

  async function submitEnrolment() {
    if (!panel.images.length) return output.submit("", createNoImageNotice);
    const palm = { subject: subjectInput.value, hand: handSelect.value };
    if (replaceCheckbox.checked && !(await confirmReplacement(palm))) return;
    form.inert = true;
    await output.submit("Enrolling…", () => enrolPalm(palm));
    form.inert = false;
  }

  async function enrolPalm(palm) {
    let response;
    try {
      response = await context.api.postForm("enrol", {
        ...palm,
        image: panel.images.map(({ blob }) => blob),
        attribute: formatAssignments(attributeEditor.getAttributes()),
        replace: replaceCheckbox.checked,
      });
    } catch (error) {
      if (error.status === 409) return createHeldBackNotice(context, error.body);
      if (error.status === 422) return createRejectionNotice(error.body);
      throw error;
    }
    // A subject id that stayed in the form could receive the next person's palm.
    form.reset();
    attributeEditor.clear();
    panel.clear();
    return createSuccessNotice(context, response, prepareOtherHand);
  }

  function prepareOtherHand({ subject, hand }) {
    subjectInput.value = subject;
    handSelect.value = OTHER_HAND[hand];
    output.show();
    panel.element.querySelector("button").focus();
  }

  const subjectCard = createCard(
    "Subject",
    createField(
      "Subject id",
      subjectInput,
      "A new id creates a subject. An existing one adds to that subject.",
    ),
    createField("Hand", handSelect, "All images must show this hand."),
    attributeEditor.element,
    createField("Replace this palm's older templates", replaceCheckbox),
    createSubmitButton("Enrol"),
  );
  const form = createForm(submitEnrolment, panel.element, subjectCard);
  form.className = "columns";
  return [
    createHeading("Enrol", "Store a palm's templates under a subject. The images are not kept."),
    output.element,
    form,
  ];
}

function confirmReplacement(palm) {
  return confirmAction({
    title: "Replace the older templates?",
    description: `If these images are enrolled, they replace the templates of ${formatPalm(palm)}. This cannot be undone.`,
    confirmLabel: "Replace",
  });
}

function createSuccessNotice({ hasScope, navigate }, response, prepareOtherHand) {
  const addedCount = response.outcomes.filter(({ status }) => status === "added").length;
  const summary = addedCount
    ? `${formatCount(addedCount, "template")} added`
    : "these images add no template";
  return createNotice(
    "success",
    addedCount ? "Enrolled" : "Already enrolled",
    `${capitalise(formatPalm(response))}: ${summary}.`,
    createRow(
      response.hand in OTHER_HAND && createButton("Enrol the other hand", () => prepareOtherHand(response)),
      hasScope("read") && createButton("Open subject", () => navigate("subjects", { id: response.subject })),
    ),
  );
}

function createHeldBackNotice({ hasScope, navigate }, { code, conflict, detail }) {
  const nextStep = conflict
    ? "Check the subject id and the hand. If they are right, a reviewer decides under Conflicts."
    : "Check the subject id, the hand, and that all images show the same palm.";
  return createNotice(
    "warning",
    "Held back: nothing was enrolled",
    // Without a conflict, the images may only disagree with each other.
    (conflict && describeConflict(code).explanation) ?? capitalise(detail),
    createElement("p", {}, createElement("b", {}, "Next: "), nextStep),
    conflict &&
      hasScope("review") &&
      createButton("Review conflict", () => navigate("conflicts", { id: conflict })),
  );
}

function createRejectionNotice({ assessment, detail }) {
  return createNotice(
    "error",
    "Image rejected: nothing was enrolled",
    assessment ? formatAdvice(assessment) : detail,
    "Remove the images that are marked as unusable, and enrol again.",
  );
}
