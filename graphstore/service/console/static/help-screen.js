// What the key may do, and the glossary.

import { createCard, createDescriptionList, createHeading } from "./components.js";
import { createElement } from "./dom.js";
import { formatAssignments } from "./formatting.js";
import { GLOSSARY } from "./glossary.js";

const DESCRIPTION_BY_SCOPE = {
  decide: "Identify and verify palms.",
  enrol: "Enrol palms.",
  review: "Resolve conflicts.",
  read: "Browse subjects and their graphs.",
  admin: "See scores, edit attributes, and delete.",
};

export function createHelpScreen({ key }) {
  const permissions = key.scopes.map((scope) => [scope, DESCRIPTION_BY_SCOPE[scope]]);
  if (key.where) permissions.push(["Only subjects with", formatAssignments(key.where).join(", ")]);
  return [
    createHeading("Help"),
    createCard("What this key may do", createDescriptionList(permissions)),
    createCard("Terms", createDescriptionList(Object.entries(GLOSSARY))),
    createElement(
      "p",
      {},
      createElement("a", { href: "docs", target: "_blank" }, "API docs"),
      " (opens in a new tab)",
    ),
  ];
}
