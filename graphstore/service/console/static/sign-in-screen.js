// The form that asks for a key.

import { createClient } from "./api.js";
import { createCard, createHeading, createHint, createNotice } from "./components.js";
import { createElement } from "./dom.js";
import { createField, createForm, createInput, createSubmitButton } from "./forms.js";
import { Output } from "./output.js";

// `fetch` throws for most other characters in a header, which would look like a network failure.
const SECRET_PATTERN = /^[!-~]{1,1024}$/;
const KEY_HINT =
  "A key from “graphstore keys create”, or the content of admin.token or decision.token in the store directory.";

/** Return the screen. It calls `onSignIn(secret, key)` once the service accepts a secret. */
export function createSignInScreen(signal, onSignIn, notice) {
  const secretInput = createInput({ type: "password", required: true });
  const output = new Output(notice);

  async function checkSecret() {
    const secret = secretInput.value.trim();
    if (!SECRET_PATTERN.test(secret)) {
      return createNotice(
        "error",
        "Key not accepted",
        "A key is one word of ASCII characters. Copy it again.",
      );
    }
    onSignIn(secret, await createClient(secret, signal).get("key"));
    return [];
  }

  async function submitSecret() {
    await output.submit("Checking the key…", checkSecret);
    secretInput.select();
    secretInput.focus();
  }

  const form = createForm(
    submitSecret,
    createHeading("Sign in", "Identify, enrol and manage palms."),
    createField("Key", secretInput, KEY_HINT),
    output.element,
    createSubmitButton("Sign in"),
  );
  const documentationLink = createElement("a", { href: "docs" }, "API docs");
  return createElement(
    "div",
    { class: "sign-in stack" },
    createCard(null, form),
    createHint("The key stays in this tab until you sign out or reload. ", documentationLink),
  );
}
