// The subjects, searched by id.

import {
  createButton,
  createCard,
  createEmptyState,
  createHeading,
  createTable,
  createTags,
} from "./components.js";
import { formatAssignments } from "./formatting.js";
import { createField, createForm, createInput, createSubmitButton } from "./forms.js";
import { Output } from "./output.js";
import { PAGE_SIZE, showPages } from "./pagination.js";

export function createSubjectListScreen({ api, navigate, notice, state }) {
  const searchInput = createInput({ type: "search", value: state.search });
  const output = new Output();
  const columns = [
    {
      title: "Subject",
      getCell: ({ id }) => createButton(id, () => navigate("subjects", { id, listState: state }), "link"),
    },
    {
      title: "Templates",
      getCell: ({ palms }) =>
        palms.map(({ hand, templates }) => `${templates.length}\u00a0${hand}`).join(", "),
    },
    { title: "Attributes", getCell: ({ attributes }) => createTags(formatAssignments(attributes)) },
  ];

  async function loadPage(cursor) {
    const { search } = state;
    const page = await api.get("subjects", { cursor, search, limit: PAGE_SIZE });
    const emptyState = search
      ? createEmptyState("No subject found", "Check the id, or clear the search.")
      : createEmptyState("No subjects", "A subject appears here once a palm is enrolled.");
    const content = page.items.length
      ? createCard(null, createTable("Subjects", columns, page.items))
      : emptyState;
    return { content, nextCursor: page.next_cursor };
  }

  function searchSubjects() {
    Object.assign(state, { search: searchInput.value, cursors: [] });
    showPages(output, loadPage, state);
  }

  const form = createForm(
    searchSubjects,
    createField("Search by id", searchInput),
    createSubmitButton("Search"),
  );
  form.className = "toolbar";
  form.role = "search";
  showPages(output, loadPage, state);
  return [
    createHeading("Subjects", "The enrolled people, with their palms and attributes."),
    notice,
    form,
    output.element,
  ];
}
