// Static building blocks of the screens.

import { createElement } from "./dom.js";

export function createHeading(title, description) {
  return createElement(
    "hgroup",
    {},
    createElement("h1", {}, title),
    description && createElement("p", { class: "muted" }, description),
  );
}

export function createCard(title, ...children) {
  return createElement("section", { class: "card" }, title && createElement("h2", {}, title), children);
}

/** Return a message whose `tone` is success, warning, error or neutral. A string child is a paragraph. */
export function createNotice(tone, title, ...children) {
  return createElement(
    "div",
    { class: `notice ${tone}`, role: tone === "error" ? "alert" : "status" },
    createElement("h2", {}, title),
    children.map((child) => (typeof child === "string" ? createElement("p", {}, child) : child)),
  );
}

export function createEmptyState(title, description) {
  return createElement(
    "div",
    { class: "empty" },
    createElement("strong", {}, title),
    createHint(description),
  );
}

export function createHint(...children) {
  return createElement("p", { class: "hint" }, children);
}

/** Return a button whose `variant` is primary, danger, link or undefined. */
export function createButton(label, onclick, variant) {
  return createElement("button", { type: "button", class: variant, onclick }, label);
}

export function createRow(...children) {
  return createElement("div", { class: "row" }, children);
}

export function createTags(labels) {
  const tags = labels.map((label) => createElement("li", {}, label));
  return createElement("ul", { class: "tags" }, tags);
}

/** Return a description list of [term, description] pairs. */
export function createDescriptionList(entries, className = "properties") {
  const groups = entries.map(([term, description]) =>
    createElement("div", {}, createElement("dt", {}, term), createElement("dd", {}, description)),
  );
  return createElement("dl", { class: className }, groups);
}

/**
 * Return a table of `items`. Each column is `{ title, getCell(item), isNumeric }`.
 * On a narrow screen, a table with `isWide` shows each cell on its own line.
 */
export function createTable(label, columns, items, { isWide = false } = {}) {
  const createCell = (tag, column, content) =>
    createElement(
      tag,
      { class: column.isNumeric && "numeric", "data-title": isWide && column.title },
      content,
    );
  const headers = columns.map((column) => createCell("th", column, column.title));
  const rows = items.map((item) =>
    createElement(
      "tr",
      {},
      columns.map((column) => createCell("td", column, column.getCell(item))),
    ),
  );
  const head = createElement("thead", {}, createElement("tr", {}, headers));
  const table = createElement("table", { "aria-label": label }, head, createElement("tbody", {}, rows));
  return createElement("div", { class: isWide ? "table-container wide" : "table-container" }, table);
}
