// Element construction. A string child becomes a text node, so users' text is never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** Return an HTML element. An attribute named `on...` is an event listener; false or null omits one. */
export function createElement(tag, attributes = {}, ...children) {
  return initialiseElement(document.createElement(tag), attributes, children);
}

/** Return an SVG element. The arguments are those of `createElement`. */
export function createSvgElement(tag, attributes = {}, ...children) {
  return initialiseElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

/** Replace the children of `element`. Arrays are flattened, and false, null and undefined are omitted. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
}

/** Focus `element`, so that it scrolls into view and a screen reader announces it. */
export function moveFocus(element) {
  element.tabIndex = -1;
  element.focus();
}

function initialiseElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  setChildren(element, children);
  return element;
}

function isPresent(value) {
  return value !== false && value !== null && value !== undefined;
}
