// A subject's attributes, which an admin key can edit.

import { getItemPath } from "./api.js";
import { AttributeEditor } from "./attribute-editor.js";
import {
  createButton,
  createCard,
  createDescriptionList,
  createHint,
  createNotice,
  createRow,
} from "./components.js";
import { createElement, setChildren } from "./dom.js";
import { createForm, createSubmitButton } from "./forms.js";
import { Output } from "./output.js";

export function createAttributeCard({ api, hasScope }, subject) {
  let { attributes } = subject;
  const content = createElement("div", { class: "stack" });
  const output = new Output();
  const editButton = createButton("Edit attributes", showEditor);

  function showAttributes() {
    const entries = Object.entries(attributes).map(([name, value]) => [name, String(value)]);
    const list = entries.length
      ? createDescriptionList(entries)
      : createHint("This subject has no attributes.");
    setChildren(content, list, hasScope("admin") && editButton);
  }

  function cancelEditing() {
    output.show();
    showAttributes();
    editButton.focus();
  }

  function showEditor() {
    const editor = new AttributeEditor(attributes);
    const form = createForm(
      () => output.submit("Saving…", () => saveAttributes(editor.getAttributes())),
      editor.element,
      createRow(createSubmitButton("Save"), createButton("Cancel", cancelEditing)),
    );
    output.show();
    setChildren(content, form);
    form.elements[0].focus();
  }

  async function saveAttributes(editedAttributes) {
    const changes = computeChanges(attributes, editedAttributes);
    ({ attributes } = await api.patchJson(getItemPath("subjects", subject.id), { attributes: changes }));
    showAttributes();
    return createNotice("success", "Attributes saved");
  }

  showAttributes();
  return createCard("Attributes", content, output.element);
}

/** Return only the changed values, and null for removed ones, so that concurrent edits are kept. */
function computeChanges(oldAttributes, newAttributes) {
  const removals = Object.keys(oldAttributes)
    .filter((name) => !Object.hasOwn(newAttributes, name))
    .map((name) => [name, null]);
  const updates = Object.entries(newAttributes).filter(
    ([name, value]) => !Object.hasOwn(oldAttributes, name) || String(oldAttributes[name]) !== value,
  );
  return Object.fromEntries([...removals, ...updates]);
}
