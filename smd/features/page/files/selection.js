// What is selected is the address's fragment: anything that `smctl explain` takes. So it can be
// bookmarked, and the browser's Back works.
import { html } from "./dom.js";

const NOTHING = "#/"; // an empty fragment would scroll to the top

/** @param {string} port */
export const addressOf = (port) => `#${encodeURIComponent(port).replace("%2F", "/")}`;

/** Empty if nothing is. */
export function selected() {
  const text = location.hash === NOTHING ? "" : location.hash.slice(1);
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param {string} port */
export function select(port) {
  location.hash = port ? addressOf(port) : NOTHING;
}

/**
 * @param {string} selector
 * @param {string} port
 * @param {import("./dom.js").Child[]} children
 */
export function linkTo(selector, port, ...children) {
  const link = html(selector, ...children);
  link.setAttribute("href", addressOf(port));
  return link;
}
