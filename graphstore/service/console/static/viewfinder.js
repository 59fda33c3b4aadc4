// The camera's video with live feedback, and the capture of a burst of frames.

import { ApiError } from "./api.js";
import { createOutline, formatAdvice, formatQuality, getAssessmentTone } from "./assessment.js";
import { captureFrame, getCameraAdvice, listCameras, openCamera } from "./camera.js";
import { createButton, createNotice, createRow } from "./components.js";
import { createElement, setChildren } from "./dom.js";
import { describeError } from "./errors.js";
import { createField, createSelect } from "./forms.js";

const BURST_FRAME_COUNT = 3;
const MAX_BURST_ATTEMPT_COUNT = 8;
const FRAME_INTERVAL_MS = 200;
const RETRY_INTERVAL_MS = 2000;

/**
 * Assesses one frame at a time with `assessImage(blob)`. After a burst it calls `onBurst(images)` with the
 * usable frames, and when the camera is released, `onClose(notice)` with any error's notice.
 */
export class Viewfinder {
  #controller = new AbortController();
  #burst = null;
  #video = createElement("video", { playsinline: true, "aria-label": "Camera view" });
  #overlay = createElement("div");
  #advice = createElement("p", { role: "status" }, "Starting the camera…");
  #qualityLabel = createElement("span");
  #qualityMeter = createElement("meter", { "aria-label": "Quality" });
  #feedback = createElement(
    "div",
    { class: "feedback" },
    this.#advice,
    createRow(this.#qualityMeter, this.#qualityLabel),
  );
  #captureButton = createButton("Capture", () => this.#startBurst(), "primary");
  #cameraChoice = createElement("div");
  #options;

  element = createElement(
    "div",
    { class: "stack" },
    createElement("div", { class: "viewport" }, this.#video, this.#overlay),
    this.#feedback,
    createRow(
      this.#captureButton,
      createButton("Stop camera", () => this.#close()),
    ),
    this.#cameraChoice,
  );

  /** `options` has `assessImage`, `onBurstStart`, `onBurst`, `onClose`, and a `signal` that releases the camera. */
  constructor(options) {
    this.#options = options;
  }

  /** Open the camera `deviceId`, or the default one, and assess its frames until it is released. */
  async start(deviceId) {
    this.release();
    this.#controller = new AbortController();
    const signal = AbortSignal.any([this.#controller.signal, this.#options.signal]);
    this.#captureButton.focus();
    try {
      const track = await openCamera(this.#video, deviceId, signal);
      track.addEventListener("ended", () => this.#closeWithError("The camera was disconnected."));
      await this.#showCameraChoice(track.getSettings().deviceId);
    } catch (error) {
      if (!signal.aborted) this.#closeWithError(getCameraAdvice(error));
      return;
    }
    while (!signal.aborted) {
      const delay = await this.#assessFrame(signal);
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }

  release() {
    this.#controller.abort();
    this.#endBurst();
  }

  #close(notice) {
    this.release();
    this.#options.onClose(notice);
  }

  #closeWithError(advice) {
    this.#close(createNotice("error", "Camera unavailable", advice));
  }

  async #showCameraChoice(deviceId) {
    const cameras = await listCameras();
    if (cameras.length < 2) return;
    const options = cameras.map((camera) => [camera.deviceId, camera.label]);
    const select = createSelect(options, { onchange: () => this.start(select.value) });
    select.value = deviceId;
    setChildren(this.#cameraChoice, createField("Camera", select));
  }

  /** Show the current frame's assessment. Return the delay before the next frame, in milliseconds. */
  async #assessFrame(signal) {
    const burst = this.#burst; // a frame from before the click may show the previous person
    const blob = document.hidden ? null : await captureFrame(this.#video);
    if (!blob) return FRAME_INTERVAL_MS;
    let assessment;
    try {
      assessment = await this.#options.assessImage(blob);
    } catch (error) {
      if (signal.aborted) return 0;
      if (!(error instanceof ApiError)) throw error;
      this.#endBurst();
      this.#showFeedback("error", describeError(error).join(". "));
      return RETRY_INTERVAL_MS;
    }
    if (signal.aborted) return 0;
    this.#showFeedback(getAssessmentTone(assessment), formatAdvice(assessment), assessment);
    if (burst) this.#addBurstFrame(burst, { name: "Camera frame", blob, assessment });
    return this.#burst ? 0 : FRAME_INTERVAL_MS;
  }

  #showFeedback(tone, advice, assessment) {
    this.#feedback.className = `feedback ${tone}`;
    // A screen reader would repeat an unchanged live region.
    if (this.#advice.textContent !== advice) this.#advice.textContent = advice;
    this.#qualityMeter.value = assessment?.quality ?? 0;
    this.#qualityLabel.textContent = assessment?.usable ? formatQuality(assessment.quality) : "Not usable";
    setChildren(this.#overlay, createOutline(assessment));
  }

  #startBurst() {
    this.#options.onBurstStart();
    this.#burst ??= [];
    this.#captureButton.textContent = "Hold still…";
  }

  #endBurst() {
    this.#burst = null;
    this.#captureButton.textContent = "Capture";
  }

  /** A poor frame can fail the whole presentation, so frames with advice are used only if all have it. */
  #addBurstFrame(burst, frame) {
    burst.push(frame);
    const usableFrames = burst.filter(({ assessment }) => assessment.usable);
    const goodFrames = usableFrames.filter(({ assessment }) => !assessment.codes.length);
    if (goodFrames.length < BURST_FRAME_COUNT && burst.length < MAX_BURST_ATTEMPT_COUNT) return;
    this.#endBurst();
    usableFrames.sort((first, second) => second.assessment.quality - first.assessment.quality);
    this.#options.onBurst(goodFrames.length ? goodFrames : usableFrames.slice(0, BURST_FRAME_COUNT));
  }
}
