// The HTTP client. URLs are relative, so the console also works under a proxy's path prefix.

/** A failed request. `status` is null if there was no response, and `body` is the error's JSON object. */
export class ApiError extends Error {
  constructor(status, body) {
    super(body.detail);
    this.status = status;
    this.body = body;
  }
}

/**
 * Return a client that authenticates with `secret`. Its methods return the response's JSON.
 * Once `signal` is aborted they throw its reason instead, so a late response is never used.
 */
export function createClient(secret, signal, onUnauthorised) {
  async function sendRequest(method, url, body, contentHeaders = {}) {
    const headers = { Authorization: `Bearer ${secret}`, ...contentHeaders };
    const response = await fetch(url, { method, headers, body, signal, cache: "no-store" }).catch(() => null);
    const json = await response?.json().catch(() => null); // a proxy may respond with HTML
    signal.throwIfAborted();
    if (response?.ok && json) return json;
    if (response?.status === 401) onUnauthorised?.();
    throw new ApiError(response?.status ?? null, json ?? {});
  }

  const sendJson = (method, path, value) =>
    sendRequest(method, path, JSON.stringify(value), { "Content-Type": "application/json" });
  const createUrl = (path, fields = {}) => `${path}?${new URLSearchParams(listFields(fields))}`;

  return {
    get: (path, fields) => sendRequest("GET", createUrl(path, fields)),
    delete: (path, fields) => sendRequest("DELETE", createUrl(path, fields)),
    postJson: (path, value) => sendJson("POST", path, value),
    patchJson: (path, value) => sendJson("PATCH", path, value),
    postForm(path, fields) {
      const form = new FormData();
      for (const [name, value] of listFields(fields)) form.append(name, value);
      return sendRequest("POST", path, form);
    },
  };
}

/** Return the path of the item `id` in `collection`. */
export function getItemPath(collection, id) {
  return `${collection}/${encodeURIComponent(id)}`;
}

/** Return [name, value] pairs. An array repeats its field, and a blank or false value is omitted. */
function listFields(fields) {
  return Object.entries(fields)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => ![undefined, null, false, ""].includes(value));
}
