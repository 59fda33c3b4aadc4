// Rows of inputs for a subject's attributes.

import { createButton } from "./components.js";
import { createElement } from "./dom.js";
import { createInput } from "./forms.js";

export class AttributeEditor {
  #rows = createElement("div", { class: "stack", oninput: () => this.#validateNames() });
  #addButton = createButton("Add attribute", () => this.#addRow("", "").focus());

  element = createElement("div", { class: "stack" }, this.#rows, this.#addButton);

  constructor(attributes = {}) {
    for (const [name, value] of Object.entries(attributes)) this.#addRow(name, value);
  }

  getAttributes() {
    return Object.fromEntries(this.#listInputPairs().map((inputs) => inputs.map(({ value }) => value)));
  }

  clear() {
    this.#rows.replaceChildren();
  }

  /** Append a row, and return its name input. */
  #addRow(name, value) {
    const createRowInput = (label, attributes) =>
      createInput({ "aria-label": `Attribute ${label}`, placeholder: label, required: true, ...attributes });
    const nameInput = createRowInput("name", { value: name, pattern: "[^=]+", title: "A name without =" });
    const removeRow = () => {
      row.remove();
      this.#validateNames();
      this.#addButton.focus();
    };
    const row = createElement(
      "div",
      { class: "attribute-row", role: "group", "aria-label": name || "New attribute" },
      nameInput,
      createRowInput("value", { value }),
      createButton("Remove", removeRow, "link"),
    );
    this.#rows.append(row);
    return nameInput;
  }

  #listInputPairs() {
    return [...this.#rows.children].map((row) => [...row.querySelectorAll("input")]);
  }

  #validateNames() {
    const names = new Set();
    for (const [nameInput] of this.#listInputPairs()) {
      nameInput.setCustomValidity(names.has(nameInput.value) ? "Another attribute has this name." : "");
      names.add(nameInput.value);
    }
  }
}
