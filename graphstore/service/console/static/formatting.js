// Values as text.

const LOCALE = "en-GB";
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB"];
const MISSING_VALUE = "–";

export function formatNumber(value) {
  const precision = Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 };
  return value.toLocaleString(LOCALE, precision);
}

/** Return any JSON value as text. */
export function formatValue(value) {
  if (value === null || value === undefined) return MISSING_VALUE;
  if (typeof value === "number") return formatNumber(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function formatScore(score) {
  return score?.toFixed(1) ?? MISSING_VALUE;
}

/** Return `count` with the singular or plural of the regular `noun`. */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatBytes(byteCount) {
  const exponent = Math.floor(Math.log10(Math.max(byteCount, 1)) / 3);
  return `${Number((byteCount / 1000 ** exponent).toPrecision(3))} ${BYTE_UNITS[exponent]}`;
}

export function formatTime(isoTime) {
  return new Date(isoTime).toLocaleString(LOCALE, { dateStyle: "medium", timeStyle: "short" });
}

/** Return `text` in a bidirectional isolate, so that it cannot reorder the sentence around it. */
export function isolateText(text) {
  return `\u2068${text}\u2069`;
}

export function formatPalm({ subject, hand }) {
  return `subject ${isolateText(subject)}, ${hand} hand`;
}

export function capitalise(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Return a snake_case or kebab-case name as words. */
export function formatIdentifier(name) {
  return capitalise(name.replaceAll(/[_-]/g, " "));
}

/** Return an object's entries as `NAME=VALUE` strings. */
export function formatAssignments(attributes) {
  return Object.entries(attributes).map(([name, value]) => `${name}=${value}`);
}
