// The actions that resolve a conflict: their wording, and the values that they ask for.

import { getSides } from "./conflict.js";
import { createElement } from "./dom.js";
import { isolateText, formatPalm } from "./formatting.js";
import { createField, createInput, createSelect, HAND_OPTIONS } from "./forms.js";

/** Return `{ label, description }` and, if `action` takes values, `createFields()`, whose names are the API's. */
export function describeAction(action, conflict) {
  const [first, second] = getSides(conflict);
  const isSameLabel = first.subject === second.subject && first.hand === second.hand;
  const isHeldBack = conflict.origin === "enrolment";
  const noun = isHeldBack ? "the capture" : "the first template";
  switch (action) {
    case "enrol":
      return {
        label: "Enrol as labelled",
        description: `Enrol the capture as ${formatPalm(first)}, despite the conflict. A wrong label causes wrong matches.`,
      };
    case "move":
      return {
        label: "Move",
        description: `The label is wrong. Put ${noun} under the right subject and hand.`,
        createFields: () => createLabelFields(isSameLabel ? { ...second, subject: "" } : second),
      };
    case "merge":
      if (first.subject === second.subject) {
        return { label: "Merge", description: "Both labels name one palm. Combine their templates." };
      }
      return {
        label: "Merge",
        description: "Both ids are one person. Combine all of their templates under one id.",
        createFields: () => createRetainedIdField([second.subject, first.subject]),
      };
    case "discard":
      return { label: "Discard", description: `Delete ${noun}, and keep everything else.` };
    case "different":
      return {
        label: "Different people",
        description: `Both labels are right. ${isHeldBack ? "Enrol the capture" : "Keep both"}, and do not raise these two subjects again.`,
      };
  }
}

function createLabelFields({ subject, hand }) {
  const handSelect = createSelect(HAND_OPTIONS, { name: "hand" });
  handSelect.value = hand;
  return createElement(
    "div",
    { class: "field-row" },
    createField("Subject id", createInput({ name: "subject", value: subject, required: true })),
    createField("Hand", handSelect),
  );
}

function createRetainedIdField(subjectIds) {
  const options = subjectIds.map((id) => [id, isolateText(id)]);
  return createField("Id to keep", createSelect(options, { name: "subject" }));
}
