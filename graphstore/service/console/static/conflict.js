// The title, the explanation and the two sides of a conflict.

import { formatIdentifier } from "./formatting.js";

const TEXT_BY_CODE = {
  duplicate_image: ["Same image, two labels", "This file is already enrolled under another subject or hand."],
  duplicate_palm: [
    "Same palm, two labels",
    "This palm matches one that is enrolled under another subject or hand.",
  ],
  palm_mismatch: [
    "Different palm, same label",
    "This palm does not match the one that is enrolled for this hand.",
  ],
  hand_required: ["Hand not named", "The hand is unknown, and the palm matches none of this subject's."],
  third_palm: ["Third palm", "This subject already has two other palms."],
  duplicate: ["Same palm, two labels", "Two enrolled templates match, but have different subjects or hands."],
  contradiction: ["Different palm, same label", "Two templates are enrolled as one palm, but do not match."],
};

/** Return `{ title, explanation }`. The explanation is undefined for an unknown code. */
export function describeConflict(code) {
  const [title, explanation] = TEXT_BY_CODE[code] ?? [formatIdentifier(code)];
  return { title, explanation };
}

/** Return the conflict's two sides, each as `{ subject, hand, graph }`. */
export function getSides(conflict) {
  return [
    { subject: conflict.subject, hand: conflict.hand, graph: conflict.graph },
    { subject: conflict.other_subject, hand: conflict.other_hand, graph: conflict.other_graph },
  ];
}
