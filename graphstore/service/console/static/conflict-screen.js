// One conflict: both vein graphs side by side, and the actions that resolve it.

import { getItemPath } from "./api.js";
import {
  createButton,
  createCard,
  createDescriptionList,
  createEmptyState,
  createHeading,
  createHint,
  createNotice,
} from "./components.js";
import { describeAction } from "./conflict-actions.js";
import { describeConflict, getSides } from "./conflict.js";
import { confirmAction } from "./dialog.js";
import { createElement } from "./dom.js";
import { capitalise, formatPalm, formatScore, formatTime } from "./formatting.js";
import { GLOSSARY } from "./glossary.js";
import { createGraph, formatGraphSize } from "./graph.js";
import { Output } from "./output.js";

export function createConflictScreen(context) {
  const { api, navigate, state } = context;
  const output = new Output();
  output.load(async () => {
    const conflict = await api.get(getItemPath("conflicts", state.id));
    return [createComparison(conflict), createActionCard(context, conflict)];
  });
  return [
    createButton("← All conflicts", () => navigate("conflicts", state.listState), "link"),
    createHeading("Review conflict"),
    output.element,
  ];
}

function createComparison(conflict) {
  const { code, origin, score, expires } = conflict;
  const [first, second] = getSides(conflict);
  const { title, explanation } = describeConflict(code);
  const [firstTitle, secondTitle] =
    origin === "enrolment" ? ["Held-back capture", "Conflicts with"] : ["First template", "Second template"];
  return createCard(
    title,
    createElement("p", {}, explanation),
    createElement(
      "div",
      { class: "side-by-side" },
      createSide(firstTitle, first),
      createSide(secondTitle, second),
    ),
    createDescriptionList([
      [
        "Score",
        score === null ? "None: the images are identical" : [formatScore(score), createHint(GLOSSARY.Score)],
      ],
      ["Expires", formatTime(expires)],
    ]),
  );
}

function createSide(title, side) {
  const { graph } = side;
  return createElement(
    "figure",
    {},
    graph ? createGraph(graph) : createEmptyState("No graph", "This template is not in the store."),
    createElement(
      "figcaption",
      {},
      createHint(title),
      createElement("b", {}, capitalise(formatPalm(side))),
      graph && createHint(formatGraphSize(graph)),
    ),
  );
}

function createActionCard({ api, navigate, state }, conflict) {
  const output = new Output();

  async function resolveConflict(action) {
    const { label, description, createFields } = describeAction(action, conflict);
    const values = await confirmAction({
      title: `${label}?`,
      description: `${description} This cannot be undone.`,
      confirmLabel: label,
      fields: createFields?.(),
    });
    if (!values) return;
    actionList.inert = true;
    await output.submit("Resolving…", () => sendResolution({ action, ...values }, label));
    actionList.inert = false;
  }

  async function sendResolution(resolution, label) {
    try {
      await api.postJson(`${getItemPath("conflicts", conflict.id)}/resolve`, resolution);
    } catch (error) {
      if (error.status !== 409) throw error;
      const explanation = describeConflict(error.body.code).explanation ?? error.body.detail;
      return createNotice("warning", "That label conflicts too: nothing was changed", explanation);
    }
    const details = `${capitalise(formatPalm(conflict))}: ${label.toLowerCase()}.`;
    navigate("conflicts", state.listState, createNotice("success", "Conflict resolved", details));
    return [];
  }

  const items = conflict.actions.map((action) => {
    const { label, description } = describeAction(action, conflict);
    const button = createButton(label, () => resolveConflict(action), action === "discard" && "danger");
    return createElement("li", {}, button, createHint(description));
  });
  const actionList = createElement("ul", { class: "actions" }, items);
  return createCard("Resolve", actionList, output.element);
}
