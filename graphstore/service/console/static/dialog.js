// Confirmation of a change that cannot be undone.

import { createButton, createRow } from "./components.js";
import { createElement } from "./dom.js";
import { createForm, createSubmitButton } from "./forms.js";

/** Show a modal dialog with optional `fields`, and resolve to their values by name, or to null on cancel. */
export function confirmAction({ title, description, confirmLabel, fields }) {
  const { promise, resolve } = Promise.withResolvers();
  const cancelButton = createButton("Cancel", () => dialog.close());
  const form = createForm(
    () => dialog.close("confirmed"),
    createElement("h2", { id: "dialog-title" }, title),
    createElement("p", { id: "dialog-description" }, description),
    fields,
    createRow(cancelButton, createSubmitButton(confirmLabel, "danger")),
  );
  const dialog = createElement(
    "dialog",
    { "aria-labelledby": "dialog-title", "aria-describedby": "dialog-description" },
    form,
  );
  dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "confirmed" ? Object.fromEntries(new FormData(form)) : null);
  });
  // As a child of `main`, the dialog is removed with its screen.
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return promise;
}
