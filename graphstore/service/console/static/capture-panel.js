// The images of one presentation, from files or from the camera.

import { createButton, createCard, createHint, createNotice, createRow } from "./components.js";
import { createElement, setChildren } from "./dom.js";
import { createErrorNotice } from "./errors.js";
import { isolateText } from "./formatting.js";
import { createThumbnail } from "./thumbnail.js";
import { Viewfinder } from "./viewfinder.js";

const MAX_IMAGE_COUNT = 10; // the service's limit

/**
 * New images replace the current ones unless `shouldAppend()`, and are then reported to `onAdd()`.
 * `onChange()` follows every change that the user makes to the images, including a failed one.
 */
export class CapturePanel {
  images = [];
  #api;
  #options;
  #viewfinder;
  #lastAssessment = Promise.resolve();
  #fileInput = createElement("input", {
    type: "file",
    multiple: true,
    hidden: true,
    onchange: () => this.#addFiles([...this.#fileInput.files]),
  });
  #fileButton = createButton("Choose files", () => this.#fileInput.click());
  #dropZone = createElement(
    "div",
    { class: "drop-zone" },
    createElement("strong", {}, "Drop palm images here"),
    createHint(`Up to ${MAX_IMAGE_COUNT} images of one person`),
    createRow(
      this.#fileButton,
      createButton("Use camera", () => this.#startCamera()),
    ),
  );
  #source = createElement("div", {}, this.#dropZone);
  #notice = createElement("div");
  #thumbnails = createElement("ul", { class: "thumbnails", "aria-label": "Images" });

  element = createCard("Images", this.#source, this.#fileInput, this.#notice, this.#thumbnails);

  constructor({ api, signal }, options) {
    this.#api = api;
    this.#options = options;
    this.#viewfinder = new Viewfinder({
      signal,
      assessImage: (blob) => this.#assessImage(blob),
      onBurstStart: options.onChange, // the previous person's decision must not outlast this click
      onBurst: (frames) => this.#addFrames(frames),
      onClose: (notice) => this.#showDropZone(notice),
    });
    this.#listenForDrops(signal);
  }

  clear() {
    this.#setImages([]);
  }

  /** Show `assessments`, one for each of `images`. */
  showAssessments(images, assessments) {
    assessments.forEach((assessment, index) => (images[index].assessment = assessment));
    this.#renderThumbnails();
  }

  /** Assess the images that have no assessment yet. */
  async assessImages() {
    for (const image of this.images.filter(({ assessment }) => !assessment)) {
      try {
        this.showAssessments([image], [await this.#assessImage(image.blob)]);
      } catch (error) {
        if (error.name !== "AbortError") setChildren(this.#notice, createErrorNotice(error));
        return;
      }
    }
  }

  /** Queue the request, so that at most one is in flight for the files and the camera together. */
  #assessImage(blob) {
    const sendRequest = () => this.#api.postForm("assess", { image: blob });
    this.#lastAssessment = this.#lastAssessment.then(sendRequest, sendRequest);
    return this.#lastAssessment;
  }

  #listenForDrops(signal) {
    for (const type of ["dragover", "dragleave", "drop"]) {
      const listener = ({ dataTransfer }) => {
        this.element.classList.toggle("dragover", type === "dragover");
        if (type === "drop") this.#addFiles([...dataTransfer.files]);
      };
      document.addEventListener(type, listener, { signal });
    }
  }

  #startCamera() {
    setChildren(this.#notice);
    setChildren(this.#source, this.#viewfinder.element);
    this.#viewfinder.start();
  }

  #showDropZone(notice) {
    setChildren(this.#source, this.#dropZone);
    setChildren(this.#notice, notice);
    this.#fileButton.focus();
  }

  async #addFiles(files) {
    this.#fileInput.value = ""; // so that the same file can be chosen again
    const images = [];
    for (const file of files) {
      try {
        // `fetch` would report an unreadable file as a network failure, so it is read here.
        images.push({ name: file.name, blob: new Blob([await file.arrayBuffer()]) });
      } catch {
        const advice = `${isolateText(file.name)} is a directory, was moved, or is not accessible.`;
        return this.#refuseImages("The browser cannot read this file", advice);
      }
    }
    if (images.length) this.#addImages(images);
  }

  #addFrames(frames) {
    if (frames.length) this.#addImages(frames);
    else this.#refuseImages("No usable frame", "Follow the advice under the video, and capture again.");
  }

  #addImages(newImages) {
    const images = [...this.#getRetainedImages(), ...newImages];
    if (images.length > MAX_IMAGE_COUNT) {
      return this.#refuseImages("Too many images", `One presentation has at most ${MAX_IMAGE_COUNT} images.`);
    }
    this.#setImages(images);
    this.#options.onChange();
    this.#options.onAdd();
  }

  #refuseImages(title, advice) {
    this.#setImages(this.#getRetainedImages(), createNotice("error", title, advice));
    this.#options.onChange();
  }

  #removeImage(removedImage) {
    this.#setImages(this.images.filter((image) => image !== removedImage));
    this.#options.onChange();
    this.#source.querySelector("button").focus();
  }

  #getRetainedImages() {
    return this.#options.shouldAppend() ? this.images : [];
  }

  #setImages(images, notice) {
    this.images = images;
    setChildren(this.#notice, notice);
    this.#renderThumbnails();
  }

  #renderThumbnails() {
    const thumbnails = this.images.map((image) => createThumbnail(image, () => this.#removeImage(image)));
    setChildren(this.#thumbnails, thumbnails);
  }
}

export function createNoImageNotice() {
  return createNotice("warning", "No image yet", "Choose files, or capture the palm with the camera.");
}
