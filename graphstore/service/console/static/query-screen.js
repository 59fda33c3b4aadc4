// The named queries.

import { getItemPath } from "./api.js";
import { createCard, createEmptyState, createHeading, createHint, createTable } from "./components.js";
import { createElement, setChildren } from "./dom.js";
import { formatIdentifier, formatValue } from "./formatting.js";
import { createField, createForm, createInput, createSelect, createSubmitButton } from "./forms.js";
import { Output } from "./output.js";
import { PAGE_SIZE, showPages } from "./pagination.js";

const MAX_NARROW_COLUMN_COUNT = 4;

export function createQueryScreen({ api }) {
  const output = new Output();
  output.load(async () => createQueryRunner(api, await api.get("queries")));
  return [createHeading("Queries", "Run a read-only report on the stored graphs."), output.element];
}

function createQueryRunner(api, queries) {
  const querySelect = createSelect(
    queries.map(({ name }) => [name, formatIdentifier(name)]),
    { onchange: showSelectedQuery },
  );
  const details = createElement("div", { class: "stack" });
  const output = new Output();

  function showSelectedQuery() {
    const { description, parameters } = queries[querySelect.selectedIndex];
    const fields = Object.entries(parameters).map(([name, value]) =>
      createField(
        formatIdentifier(name),
        createInput({ type: "number", step: "any", min: 0, required: true, name, value }),
      ),
    );
    setChildren(details, createHint(description), fields);
    output.show(createEmptyState("No result yet", "Choose a query and run it."));
  }

  function runQuery() {
    const name = querySelect.value;
    const parameters = Object.fromEntries(new FormData(form));
    showPages(output, async (offset) => {
      const page = await api.get(getItemPath("queries", name), { ...parameters, offset, limit: PAGE_SIZE });
      return { content: createResult(name, page.rows), nextCursor: page.next_offset };
    });
  }

  const form = createForm(
    runQuery,
    createField("Query", querySelect),
    details,
    createSubmitButton("Run query"),
  );
  showSelectedQuery();
  return [createCard(null, form), output.element];
}

function createResult(queryName, rows) {
  if (!rows.length) return createEmptyState("No rows", "The store has no data for this query.");
  const columns = Object.keys(rows[0]).map((name) => ({
    title: formatIdentifier(name),
    getCell: (row) => formatValue(row[name]),
    isNumeric: rows.some((row) => typeof row[name] === "number"),
  }));
  const table = createTable("Result", columns, rows, { isWide: columns.length > MAX_NARROW_COLUMN_COUNT });
  return createCard(formatIdentifier(queryName), table);
}
