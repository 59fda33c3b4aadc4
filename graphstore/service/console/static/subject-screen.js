// One subject: attributes, templates and deletion.

import { getItemPath } from "./api.js";
import { formatQuality } from "./assessment.js";
import { createAttributeCard } from "./attribute-card.js";
import { createButton, createCard, createHeading, createHint, createNotice } from "./components.js";
import { confirmAction } from "./dialog.js";
import { createElement } from "./dom.js";
import { capitalise, formatCount, isolateText } from "./formatting.js";
import { GLOSSARY } from "./glossary.js";
import { createGraph, formatGraphSize } from "./graph.js";
import { Output } from "./output.js";
import { showPages } from "./pagination.js";

const TEMPLATE_PAGE_SIZE = 8;

export function createSubjectScreen(context) {
  const { api, hasScope, navigate, state } = context;
  const title = `Subject ${isolateText(state.id)}`;
  const output = new Output();
  const deletionOutput = new Output();

  /** Delete the templates that `filter` selects, after confirmation. */
  async function deleteTemplates(filter, question, isWholeSubject) {
    const description = isWholeSubject
      ? "The subject's templates and attributes are erased. This cannot be undone."
      : "The template is erased. This cannot be undone.";
    if (!(await confirmAction({ title: question, description, confirmLabel: "Delete" }))) return;
    await deletionOutput.submit("Deleting…", async () => {
      const { deleted, erasure_starts_within: delay } = await api.delete("templates", filter);
      const details = `No search matches what was deleted. Erasure from disk starts within ${delay} s.`;
      const notice = createNotice("success", `${formatCount(deleted, "template")} deleted`, details);
      if (isWholeSubject) navigate("subjects", {}, notice);
      else output.load(loadSubject);
      return isWholeSubject ? [] : notice;
    });
  }

  async function loadSubject() {
    const subject = await api.get(getItemPath("subjects", state.id));
    const templates = subject.palms.flatMap((palm) => palm.templates);
    const deleteSubject = () =>
      deleteTemplates({ subject: subject.id }, `Delete subject ${isolateText(subject.id)}?`, true);
    const deleteTemplate = ({ template, hand }) =>
      deleteTemplates({ template }, `Delete this template of the ${hand} hand?`, templates.length === 1);
    return [
      createAttributeCard(context, subject),
      createCard(
        formatCount(templates.length, "template"),
        createHint(`Vein graph: ${GLOSSARY["Vein graph"]}`),
        createTemplateList(context, templates, deleteTemplate),
      ),
      hasScope("admin") && createButton("Delete subject", deleteSubject, "danger"),
    ];
  }

  output.load(loadSubject);
  const backButton = createButton("← All subjects", () => navigate("subjects", state.listState), "link");
  return [backButton, createHeading(title), deletionOutput.element, output.element];
}

function createTemplateList({ api, hasScope }, templates, onDelete) {
  async function loadFigure(row) {
    const { graph } = await api.get(getItemPath("templates", row.template));
    const labels = ["session", "sample"].filter((name) => row[name] !== null);
    const caption = createElement(
      "figcaption",
      {},
      createElement("b", {}, `${capitalise(row.hand)} hand`),
      createHint(capitalise(labels.map((name) => `${name} ${isolateText(row[name])}`).join(", "))),
      createHint(formatQuality(row.quality)),
      createHint(formatGraphSize(graph)),
      hasScope("admin") && createButton("Delete template", () => onDelete(row), "link"),
    );
    return createElement("figure", {}, createGraph(graph), caption);
  }

  async function loadPage(cursor) {
    const start = cursor ?? 0;
    const end = start + TEMPLATE_PAGE_SIZE;
    const figures = [];
    // One request at a time, so that a page cannot fill the service's queue.
    for (const row of templates.slice(start, end)) figures.push(await loadFigure(row));
    const content = createElement("div", { class: "gallery" }, figures);
    return { content, nextCursor: end < templates.length ? end : null };
  }

  const output = new Output();
  showPages(output, loadPage);
  return output.element;
}
