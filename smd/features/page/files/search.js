// Finds devices as one types. What fits none goes to `explain`, which also knows hosts that left.
import { byId, compareNames, count, fill, html } from "./dom.js";
import { linkTo, select } from "./selection.js";

/** @typedef {import("./fabric.js").Device} Device */

const SHOWN_MAX = 12;

/** @param {Device} device */
const hostOf = (device) => device.label.toLowerCase().split(/[ .]/)[0];

/**
 * @param {Iterable<Device>} devices
 * @param {string} text in lower case
 */
function match(devices, text) {
  const isExact = (/** @type {Device} */ device) =>
    `${device.lid}` === text || hostOf(device) === text;
  return [...devices]
    .filter((device) => isExact(device) || device.name.toLowerCase().includes(text)
      || (text.length > 5 && device.guid.includes(text)))
    .map((device) => ({ device, rank: isExact(device) ? 0 : 1 }))
    .sort((a, b) => a.rank - b.rank || compareNames(a.device.label, b.device.label))
    .map(({ device }) => device);
}

/** @param {Device} device */
function describe({ guid, label, isSwitch, ends }) {
  const [link] = ends.values();
  return linkTo("a", guid, html("b", label),
    html("span", isSwitch ? "switch" : link && `on ${link.peer.label} port ${link.peerPort}`));
}

/** @param {() => Iterable<Device>} devices */
export function offerSearch(devices) {
  const input = /** @type {HTMLInputElement} */ (byId("search"));
  const finder = byId("finder"), list = byId("matches");
  const suggest = () => {
    const text = input.value.trim(), found = text ? match(devices(), text.toLowerCase()) : [];
    const rest = found.length - SHOWN_MAX;
    const adapters = found.filter((each) => each.isHost && hostOf(each) === text.toLowerCase());
    list.hidden = !text;
    fill(list, adapters.length > 1
      && linkTo("a", text, html("b", text), html("span", `all ${adapters.length} adapters`)),
      ...found.slice(0, SHOWN_MAX).map(describe),
      rest > 0 && html("p.quiet", `And ${count(rest, "other")}.`),
      !found.length && linkTo("a", text, html("b", text), html("span", "not on the map: ask smd")));
  };
  input.addEventListener("input", suggest);
  input.addEventListener("focus", suggest);
  finder.addEventListener("keydown", (event) => {
    const stops = [input, ...list.querySelectorAll("a")];
    const at = stops.findIndex((stop) => stop === event.target);
    const next = { ArrowDown: stops[at + 1], ArrowUp: stops[at - 1] }[event.key];
    if (event.key === "Enter" && !at && input.value.trim()) stops[1]?.click();
    if (next) event.preventDefault();
    next?.focus();
  });
  document.addEventListener("click", ({ target }) => { list.hidden ||= target !== input; });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && list.hidden) select("");
    if (event.key === "Escape") list.hidden = true;
    if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      input.select();
    }
  });
}
