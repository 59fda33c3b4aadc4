// The screens, and the scope that each requires.
//
// `create(context)` returns a screen's elements. `context` has the client `api`, the `key`, `hasScope`,
// `navigate(name, state, notice)`, the `state` of this history entry, any `notice` from the previous screen,
// and a `signal` that aborts on leaving.

import { createConflictScreen } from "./conflict-screen.js";
import { createConflictListScreen } from "./conflict-list-screen.js";
import { createEnrolScreen } from "./enrol-screen.js";
import { createHelpScreen } from "./help-screen.js";
import { createQueryScreen } from "./query-screen.js";
import { createIdentifyScreen, createVerifyScreen } from "./search-screens.js";
import { createStatusScreen } from "./status-screen.js";
import { createSubjectListScreen } from "./subject-list-screen.js";
import { createSubjectScreen } from "./subject-screen.js";

const SCREENS = [
  { name: "identify", title: "Identify", scope: "decide", create: createIdentifyScreen },
  { name: "verify", title: "Verify", scope: "decide", create: createVerifyScreen },
  { name: "enrol", title: "Enrol", scope: "enrol", create: createEnrolScreen },
  {
    name: "subjects",
    title: "Subjects",
    scope: "read",
    create: (context) => (context.state.id ? createSubjectScreen : createSubjectListScreen)(context),
  },
  {
    name: "conflicts",
    title: "Conflicts",
    scope: "review",
    create: (context) => (context.state.id ? createConflictScreen : createConflictListScreen)(context),
  },
  { name: "queries", title: "Queries", scope: "read", isStoreWide: true, create: createQueryScreen },
  { name: "status", title: "Status", scope: "read", isStoreWide: true, create: createStatusScreen },
  { name: "help", title: "Help", create: createHelpScreen },
];

/** Return the screens that `key` may use. A key with a `where` may not read store-wide figures. */
export function listScreens(key) {
  return SCREENS.filter(
    ({ scope, isStoreWide }) => (!scope || key.scopes.includes(scope)) && !(isStoreWide && key.where),
  );
}
