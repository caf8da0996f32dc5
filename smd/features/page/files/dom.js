// Makes elements and words. A string only ever becomes a text node, so no name can become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {string} selector a tag, and any classes: "p.quiet"
 * @param {Child[]} children
 */
export function html(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, ...children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return fill(element, ...children);
}

/**
 * @param {string} classes
 * @param {() => void} act
 * @param {Child[]} children
 */
export function button(classes, act, ...children) {
  const element = html(`button.${classes}`, ...children);
  element.addEventListener("click", act);
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Leaves an element alone if it would look the same, so that focus and selected text survive.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function renew(element, ...children) {
  const fresh = fill(/** @type {HTMLElement} */ (element.cloneNode()), ...children);
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

/**
 * @param {number} number
 * @param {string} one
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 10e3) return `${+(ms / 1000).toFixed(1)} s`;
  if (ms < 120e3) return `${Math.floor(ms / 1000)} s`;
  if (ms < 7200e3) return `${Math.floor(ms / 60e3)} min`;
  if (ms < 48 * 3600e3) return `${Math.floor(ms / 3600e3)} h`;
  return count(Math.floor(ms / 86400e3), "day");
}

/** @param {number} ms since 1970 */
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

/** @param {string} text one that starts with a word of smd's, and not with a name */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text in which NVIDIA's managed switches are called "MF0;HOSTNAME:MODEL/U1" */
export const brief = (text) => text.replace(/MF0;([^:\s]+):[\w-]+\/U1\b/g, "$1");

/** Puts leaf2 before leaf10. */
export const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/**
 * @template K, T
 * @param {Iterable<T>} items
 * @param {(item: T) => K} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    groups.get(key)?.push(item) ?? groups.set(key, [item]);
  }
  return groups;
}
