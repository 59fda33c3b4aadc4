// Access to the camera's stream and frames.

const PREFERRED_RESOLUTION = { width: { ideal: 1280 }, height: { ideal: 720 } };
const JPEG_QUALITY = 0.95;
const ADVICE_BY_ERROR_NAME = {
  NotAllowedError: "Allow the camera in the browser's settings for this site, or choose files.",
  NotFoundError: "No camera is connected. Connect one, or choose files.",
  NotReadableError: "The camera is in use or not responding. Close other programs that use it.",
};

/** Play a camera in `video` until `signal` aborts, and return its track. `deviceId` is optional. */
export async function openCamera(video, deviceId, signal) {
  const constraints = { ...PREFERRED_RESOLUTION, deviceId: deviceId && { exact: deviceId } };
  const stream = await navigator.mediaDevices.getUserMedia({ video: constraints });
  const [track] = stream.getVideoTracks();
  // The user may have left the screen while the permission prompt was open.
  if (signal.aborted) track.stop();
  signal.throwIfAborted();
  signal.addEventListener("abort", () => track.stop());
  video.muted = true;
  video.srcObject = stream;
  await video.play();
  return track;
}

export async function listCameras() {
  const devices = await navigator.mediaDevices.enumerateDevices();
  return devices.filter(({ kind }) => kind === "videoinput");
}

/** Return the current frame of `video` as a JPEG, or null if it has none. */
export function captureFrame(video) {
  const canvas = document.createElement("canvas");
  canvas.width = video.videoWidth;
  canvas.height = video.videoHeight;
  canvas.getContext("2d").drawImage(video, 0, 0);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
}

/** Return what to do about an exception from `openCamera`. */
export function getCameraAdvice(error) {
  if (!isSecureContext)
    return "Browsers offer the camera only over HTTPS or on localhost. Choose files instead.";
  return ADVICE_BY_ERROR_NAME[error.name] ?? error.message;
}
