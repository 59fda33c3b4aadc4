// The conflicts that await review.

import {
  createButton,
  createCard,
  createEmptyState,
  createHeading,
  createHint,
  createTable,
} from "./components.js";
import { describeConflict, getSides } from "./conflict.js";
import { createElement } from "./dom.js";
import { capitalise, formatPalm, formatScore, formatTime } from "./formatting.js";
import { Output } from "./output.js";
import { PAGE_SIZE, showPages } from "./pagination.js";

export function createConflictListScreen({ api, navigate, notice, state }) {
  const createSummary = ({ id, code, created }) => [
    createButton(describeConflict(code).title, () => navigate("conflicts", { id, listState: state }), "link"),
    createHint(formatTime(created)),
  ];
  const createLabels = ([first, second]) => [
    createElement("p", {}, capitalise(formatPalm(first))),
    createHint(`against ${formatPalm(second)}`),
  ];
  const columns = [
    { title: "Conflict", getCell: createSummary },
    { title: "Labels", getCell: (conflict) => createLabels(getSides(conflict)) },
    { title: "Score", getCell: ({ score }) => formatScore(score), isNumeric: true },
  ];

  async function loadPage(cursor) {
    const page = await api.get("conflicts", { cursor, limit: PAGE_SIZE });
    const content = page.items.length
      ? createCard(null, createTable("Conflicts", columns, page.items))
      : createEmptyState("Nothing to review", "Held-back captures and the findings of dedupe appear here.");
    return { content, nextCursor: page.next_cursor };
  }

  const output = new Output();
  showPages(output, loadPage, state);
  return [
    createHeading(
      "Conflicts",
      "Captures whose subject or hand contradicts the store. Open one to resolve it.",
    ),
    notice,
    output.element,
  ];
}
