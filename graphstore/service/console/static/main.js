// The entry point: the session of a key, and navigation between the screens that it may use.

import { createClient } from "./api.js";
import { createButton, createNotice, createTags } from "./components.js";
import { createElement, moveFocus, setChildren } from "./dom.js";
import { formatAssignments } from "./formatting.js";
import { listScreens } from "./screens.js";
import { createSignInScreen } from "./sign-in-screen.js";

const main = document.querySelector("main");
const navigation = document.querySelector("nav");
const keySummary = document.querySelector("#key");

// The secret and everything that it fetched are held only here and in the DOM. A URL or history entry
// has no subject id, since the browser would store it: it has a random key into `session.states`.
let session = null;
let screenController = new AbortController();

function signIn(secret, key) {
  session = { secret, key, screens: listScreens(key), states: new Map() };
  setChildren(
    keySummary,
    createElement(
      "span",
      {},
      createElement("span", { class: "muted" }, "Key "),
      createElement("b", {}, key.name),
    ),
    key.where && createTags(formatAssignments(key.where)),
    createButton("Sign out", () => signOut()),
  );
  showCurrentScreen();
}

function signOut(notice) {
  session = null;
  const signal = closeScreen();
  setChildren(keySummary);
  setChildren(navigation);
  document.title = "Sign in · graphstore";
  setChildren(main, createSignInScreen(signal, signIn, notice));
  main.querySelector("input").focus();
}

/** Abort the current screen's requests and release its camera. Return the next screen's signal. */
function closeScreen() {
  screenController.abort();
  screenController = new AbortController();
  return screenController.signal;
}

function navigate(name, state = {}, notice) {
  const stateKey = Math.random();
  session.states.set(stateKey, state);
  history.pushState(stateKey, "", `#${name}`);
  showCurrentScreen(notice);
}

function showCurrentScreen(notice) {
  if (!session) return;
  const { secret, key, screens, states } = session;
  const screen = screens.find(({ name }) => location.hash === `#${name}`) ?? screens[0];
  if (!states.has(history.state)) {
    history.replaceState(Math.random(), "", `#${screen.name}`);
    states.set(history.state, {});
  }
  const signal = closeScreen();
  const onUnauthorised = () =>
    signOut(createNotice("error", "Signed out", "The key was revoked or replaced. Enter another."));
  const api = createClient(secret, signal, onUnauthorised);
  const hasScope = (scope) => key.scopes.includes(scope);

  setChildren(
    navigation,
    screens.map((target) => createNavigationLink(target, target === screen)),
  );
  document.title = `${screen.title} · graphstore`;
  setChildren(
    main,
    screen.create({ api, key, hasScope, navigate, notice, signal, state: states.get(history.state) }),
  );
  moveFocus(main.querySelector("h1"));
  scrollTo(0, 0);
}

function createNavigationLink({ name, title }, isCurrent) {
  function onclick(event) {
    event.preventDefault();
    navigate(name);
  }
  return createElement("a", { href: `#${name}`, "aria-current": isCurrent && "page", onclick }, title);
}

addEventListener("popstate", () => showCurrentScreen());
// Otherwise the back-forward cache would restore the session for the browser's next user.
addEventListener("pagehide", () => signOut());
// Otherwise the browser would open a file that is dropped on a screen without a capture panel.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
signOut();
