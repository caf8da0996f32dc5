// The kinds of trouble. Each has a sign and a dash of its own, so that colour is never needed.
import { svg } from "./dom.js";

const CIRCLE = "M0-8a8 8 0 1 0 0 16A8 8 0 1 0 0-8";
const SQUARE = "M-5-7.5h10l2.5 2.5v10l-2.5 2.5h-10l-2.5-2.5v-10z";
const TRIANGLE = "M0-8.5 9 7H-9z";
const DIAMOND = "M0-9.5 9.5 0 0 9.5-9.5 0z";
const EXCLAMATION = "M0-3v4M0 4.2v.1";

/** The worst first. */
export const KINDS = {
  missing: { label: "Missing", shape: CIRCLE, glyph: "M-3-3 3 3M3-3-3 3" },
  miscabled: { label: "Miscabled", shape: SQUARE, glyph: "M-4-2h8L2-4M4 2h-8l2 2" },
  erring: { label: "Erring", shape: TRIANGLE, glyph: EXCLAMATION },
  slow: { label: "Slow", shape: DIAMOND, glyph: "M0-4v7M-3 1l3 3 3-3" },
  congested: { label: "Congested", shape: SQUARE, glyph: "M-3-4h6l-6 8h6z" },
  quarantined: { label: "Quarantined", shape: CIRCLE, glyph: "M-4 0h8" },
  drained: { label: "Drained", shape: CIRCLE, glyph: "M-2-3v6M2-3v6" },
};

/** @typedef {keyof KINDS} Kind */

const VERDICTS = {
  good: { shape: CIRCLE, glyph: "M-3.5 0-1 3l4.5-6" },
  warn: { shape: TRIANGLE, glyph: EXCLAMATION },
  bad: KINDS.missing,
};

/** @typedef {keyof VERDICTS} Verdict */

const SIGNS = { ...KINDS, ...VERDICTS };

/**
 * For the map, around the origin.
 * @param {Kind | Verdict} kind
 */
export function sign(kind) {
  const { shape, glyph } = SIGNS[kind];
  return svg("g", { class: `sign ${kind}` }, svg("path", { d: shape }), svg("path", { d: glyph }));
}

/**
 * For a line of text.
 * @param {Kind | Verdict} kind
 */
export function icon(kind) {
  return svg("svg", { class: "icon", viewBox: "-10 -10 20 20", "aria-hidden": "true" }, sign(kind));
}
