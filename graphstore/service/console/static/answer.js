// The presentation of a decision, with its next step and any scores.

import { formatAdvice } from "./assessment.js";
import { createButton, createCard, createHint, createNotice, createTable } from "./components.js";
import { createElement } from "./dom.js";
import { capitalise, formatPalm, formatScore } from "./formatting.js";
import { GLOSSARY } from "./glossary.js";

const NO_MATCH_BY_ROUTE = {
  identify: [
    "No enrolled palm is similar enough.",
    "Capture one hand again, or try the other. If it still fails, the person may not be enrolled.",
  ],
  verify: [
    "The palm was not confirmed as this subject's.",
    "Check the id and the hand, and capture again. If it still fails, confirm the identity another way.",
  ],
};

/** Return the elements for `answer`, the response of `route`. */
export function createAnswer(context, route, answer) {
  const [tone, title, meaning, nextStep] = describeDecision(route, answer);
  const openSubject = () => context.navigate("subjects", { id: answer.match.subject });
  const notice = createNotice(
    tone,
    title,
    createElement("p", { class: "lead" }, meaning),
    createElement("p", {}, createElement("b", {}, "Next: "), nextStep),
    answer.reason && createHint(capitalise(answer.reason)),
    answer.match && context.hasScope("read") && createButton("Open subject", openSubject),
  );
  return [
    notice,
    answer.candidates?.length > 0 && createCandidates(answer),
    answer.picture && createPicture(answer),
  ];
}

/** Return the tone, the title, the meaning and the next step. */
function describeDecision(route, { decision, code, match, assessments }) {
  if (code === "different_people") {
    const meaning = "The images show several palms, and not all of them match the same subject.";
    return [
      "warning",
      "The images disagree",
      meaning,
      "Use images of one person only, and only of enrolled hands.",
    ];
  }
  if (code === "empty_store") return ["warning", "No match", "The store has no palms.", "Enrol one first."];
  if (code === "empty_filter") {
    return ["warning", "No match", "No subject has these attributes.", "Check the filter's name and value."];
  }
  switch (decision) {
    case "match":
      return ["success", "Match", capitalise(formatPalm(match)), "Proceed with this subject."];
    case "ambiguous":
      return [
        "warning",
        "Ambiguous",
        "Two enrolled palms match, and neither is clearly ahead.",
        "Accept neither. Verify the person against their id, and have a reviewer check for a duplicate enrolment.",
      ];
    case "rejected": {
      const advice = new Set(assessments.filter(({ usable }) => !usable).map(formatAdvice));
      return ["error", "Image rejected", "No comparison was made.", [...advice].join(" ")];
    }
    default:
      return ["warning", "No match", ...NO_MATCH_BY_ROUTE[route]];
  }
}

function createCandidates({ candidates, threshold }) {
  const createScore = ({ score }) => createElement(score >= threshold ? "b" : "span", {}, formatScore(score));
  const createMeasureColumn = (subscript) => ({
    title: ["S", createElement("sub", {}, subscript)],
    getCell: ({ measures }) => measures[`s_${subscript}`].toFixed(2),
    isNumeric: true,
  });
  const columns = [
    { title: "Subject", getCell: ({ subject }) => subject },
    { title: "Hand", getCell: ({ hand }) => hand },
    { title: "Score", getCell: createScore, isNumeric: true },
    createMeasureColumn("n"),
    createMeasureColumn("e"),
  ];
  return createCard(
    "Candidates",
    createElement(
      "p",
      {},
      "A match needs a score of at least ",
      createElement("b", {}, formatScore(threshold)),
      ".",
    ),
    createTable("Candidates", columns, candidates),
    createHint(`Score: ${GLOSSARY.Score}`),
    createHint(`Sₙ and Sₑ: ${GLOSSARY["Sₙ and Sₑ"]}`),
  );
}

function createPicture({ picture }) {
  const alt = "The probe's vein graph over the best candidate's, and their maximum common subgraph";
  return createCard(
    "Best candidate",
    createElement("img", { class: "picture", src: picture, alt }),
    createHint("The image's veins in orange, over the template's in blue. Black marks their mcs."),
    createHint(`mcs: ${GLOSSARY.mcs}`),
  );
}
