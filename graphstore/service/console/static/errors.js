// The notice for each failure: what caused it, and what to do next.

import { ApiError } from "./api.js";
import { createNotice } from "./components.js";
import { formatBytes } from "./formatting.js";

/** Return an alert for `error`, or rethrow it if it is not a failed request. */
export function createErrorNotice(error, ...children) {
  if (!(error instanceof ApiError)) throw error;
  const [title, advice] = describeError(error);
  return createNotice("error", title, advice, ...children);
}

/** Return a title and advice for an `ApiError`. */
export function describeError({ status, body }) {
  const retryAdvice = body.retry_after
    ? `Try again in ${Math.ceil(body.retry_after)} s.`
    : "Try again shortly.";
  if (body.code === "verification_throttled") {
    return ["Too many failed verifications", `Verification of this subject is paused. ${retryAdvice}`];
  }
  switch (status) {
    case null:
      return ["No connection", "No response arrived. Check the network and that the service is running."];
    case 401:
      return ["Key not accepted", "It is mistyped, revoked, or belongs to another store."];
    case 403:
      return ["This key may not do that", body.detail];
    case 404:
      return ["Not found", body.detail];
    case 408:
      return ["The upload stalled", "Check the network, and try again."];
    case 413: {
      const limit = body.max_bytes ? ` of ${formatBytes(body.max_bytes)}` : "";
      return ["Upload too large", `The request exceeds the limit${limit}. Use fewer or smaller images.`];
    }
    case 429:
      return ["The service is busy", `The request was not processed. ${retryAdvice}`];
    case 503:
      return ["The store is unavailable", body.detail ?? retryAdvice];
  }
  if (status >= 400 && status < 500) return ["Check the input", body.detail];
  return [
    "The service failed",
    body.detail ?? `The response, HTTP ${status}, is not the API's. ${retryAdvice}`,
  ];
}
