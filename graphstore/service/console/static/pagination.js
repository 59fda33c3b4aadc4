// Navigation through the pages of a list.

import { createButton, createRow } from "./components.js";
import { createElement } from "./dom.js";

export const PAGE_SIZE = 25;

/**
 * Show a list in `output`, a page at a time.
 *
 * `loadPage(cursor)` returns `{ content, nextCursor }`; the first page's cursor is null. `state.cursors`
 * holds the cursors up to the current page, so a screen that keeps `state` reopens at that page.
 */
export function showPages(output, loadPage, state = {}) {
  const cursors = (state.cursors ??= []);

  async function openPage(newCursors) {
    state.cursors = newCursors;
    await showPages(output, loadPage, state);
    output.focus();
  }

  return output.load(async () => {
    const { content, nextCursor } = await loadPage(cursors.at(-1) ?? null);
    const previousButton = createButton("Previous", () => openPage(cursors.slice(0, -1)));
    const nextButton = createButton("Next", () => openPage([...cursors, nextCursor]));
    previousButton.disabled = cursors.length === 0;
    nextButton.disabled = nextCursor === null;
    if (previousButton.disabled && nextButton.disabled) return content;
    const pageNumber = createElement("span", { class: "muted" }, `Page ${cursors.length + 1}`);
    return [content, createRow(previousButton, pageNumber, nextButton)];
  });
}
