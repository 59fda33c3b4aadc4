// A region that shows the progress and then the result of a request.

import { createButton } from "./components.js";
import { createElement, moveFocus, setChildren } from "./dom.js";
import { createErrorNotice } from "./errors.js";

/** Shows the result of the latest task only. A task is an async function that returns elements. */
export class Output {
  element = createElement("div", { class: "stack" });
  #version = 0;

  constructor(...children) {
    this.show(children);
  }

  /** Show `children`, and discard the result of any running task. */
  show(...children) {
    this.#version += 1;
    setChildren(this.element, children);
  }

  /** Run a task that only reads. If it fails, offer to repeat it. */
  async load(task) {
    const retryButton = createButton("Try again", () => this.load(task));
    await this.#run("Loading…", task, retryButton);
  }

  /** Run a task that the user submitted, and focus its result. */
  async submit(progressMessage, task) {
    const isLatest = await this.#run(progressMessage, task);
    if (isLatest) this.focus();
  }

  focus() {
    const { firstElementChild } = this.element;
    if (firstElementChild) moveFocus(firstElementChild);
  }

  async #run(progressMessage, task, retryButton) {
    this.show(createElement("p", { class: "loading", role: "status" }, progressMessage));
    const version = this.#version;
    let content;
    try {
      content = await task();
    } catch (error) {
      if (error.name === "AbortError") return false; // the screen was closed
      content = createErrorNotice(error, retryButton);
    }
    if (version !== this.#version) return false;
    this.show(content);
    return true;
  }
}
