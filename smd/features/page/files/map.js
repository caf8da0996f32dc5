// Draws the fabric. Where links are too many to tell apart, bands stand for the healthy ones.
import { byId, count, fill, html, renew, svg } from "./dom.js";
import { endsOf, keyOf } from "./fabric.js";
import { KINDS, icon, sign } from "./kinds.js";
import { LABEL_MAX, Layout } from "./layout.js";
import { addressOf } from "./selection.js";

/** @typedef {import("./fabric.js").Device} Device */
/** @typedef {import("./fabric.js").Trouble} Trouble */
/** @typedef {import("./layout.js").Box} Box */
/** @typedef {[x: number, y: number]} Point */

const WIDTH_MIN = 280; // a narrower window scrolls the map
const LINES_MAX = 1200;
const SIGNS_MAX = 300;
const SIGN_SIZE = 19;

/** @type {(box: Box) => Point} */
const middle = ({ x, y, width, height }) => [x + width / 2, y + height / 2];

/**
 * A curve from one box to another, as a Bézier's four points.
 * @param {Box} a
 * @param {Box} b
 * @returns {Point[]}
 */
function curve(a, b) {
  const [upper, lower] = a.y < b.y ? [a, b] : [b, a];
  const [x1] = middle(upper), [x2] = middle(lower);
  const y1 = upper.y === lower.y ? upper.y : upper.y + upper.height, y2 = lower.y;
  const reach = upper.y === lower.y ? -30 : (y2 - y1) / 4;
  return [[x1, y1], [x1, y1 + reach], [x2, y2 - Math.abs(reach)], [x2, y2]];
}

/** @param {Point[]} points */
function pathOf(points) {
  const [start, ...rest] = points.map((point) => point.map((value) => value.toFixed(1)));
  return `M${start}C${rest}`;
}

/**
 * @param {Point[]} points
 * @param {number} t from 0 to 1
 * @returns {Point}
 */
function along(points, t) {
  const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3];
  const sum = (/** @type {number} */ axis) =>
    points.reduce((total, point, i) => total + point[axis] * weights[i], 0);
  return [sum(0), sum(1)];
}

/**
 * @param {Box} upper
 * @param {Box} lower
 */
function band(upper, lower) {
  const side = (/** @type {number} */ share) => curve(
    { ...upper, x: upper.x + share * upper.width, width: 0 },
    { ...lower, x: lower.x + share * lower.width, width: 0 });
  const d = `${pathOf(side(0))}L${pathOf(side(1).reverse()).slice(1)}`;
  return svg("path", { d });
}

/**
 * @param {string} label whose end tells it from its like
 * @param {import("./layout.js").Place} place
 */
function drawLabel(label, place) {
  const text = label.length > LABEL_MAX ? `…${label.slice(1 - LABEL_MAX)}` : label;
  const [x, y] = middle(place), half = Math.ceil(text.length / 2);
  if (place.shape === "folded") {
    const fold = [0, 1, -1, 2, -2, 3, -3].map((n) => half + n).find((n) => /\W/.test(text[n - 1]));
    return [svg("text", { x, y: y - 7 }, text.slice(0, fold ?? half)),
      svg("text", { x, y: y + 7 }, text.slice(fold ?? half))];
  }
  const transform = `rotate(${place.shape === "tall" ? -90 : 0} ${x} ${y})`;
  return place.shape === "dot" ? [] : [svg("text", { x, y, transform }, text)];
}

class Picture {
  /** @type {Point[]} */
  signs = [];
  spotlight = svg("g", { class: "spotlight" });

  /**
   * @param {import("./fabric.js").Fabric} fabric
   * @param {Trouble[]} troubles
   * @param {number} width
   */
  constructor(fabric, troubles, width) {
    this.fabric = fabric;
    this.layout = new Layout(fabric.switches, fabric.lostNeighbours(troubles), width);

    const { height, places, rows } = this.layout;
    const worstLast = [...troubles].reverse(), states = new Map();
    const whole = worstLast.filter(({ at }) => !at.port);
    const single = worstLast.filter(({ at }) => at.port);
    for (const each of single) for (const { guid } of endsOf(each)) states.set(guid, each.kind);
    for (const { at, kind } of whole) states.set(at.guid, `whole ${kind}`);
    this.element = svg("svg", { width, height, role: "group", "aria-label": "Map of the fabric" },
      ...this.drawLinks(),
      ...whole.map((trouble) => this.drawCables(trouble)),
      ...rows.map(({ title, count, y }) => svg("text",
        { class: "level", transform: `translate(26 ${y}) rotate(-90)` }, `${title} · ${count}`)),
      svg("g", {}, ...[...places].map(([device, place]) =>
        this.drawDevice(device, place, states.get(device.guid)))),
      ...single.map((trouble) => this.drawCables(trouble)),
      this.spotlight,
      ...troubles.slice(0, SIGNS_MAX).map((trouble) => this.drawSign(trouble)).reverse());
  }

  /**
   * A host that is not drawn is a spot under its switch.
   * @param {string} guid
   * @returns {Box | undefined}
   */
  boxOf(guid) {
    const device = this.fabric.devices.get(guid), places = this.layout.places;
    if (!device || places.has(device)) return device && places.get(device);
    const [above] = [...device.ends.values()].flatMap(({ peer }) => places.get(peer) ?? []);
    return above && { x: middle(above)[0], y: above.y + above.height + 6, width: 0, height: 0 };
  }

  /** @param {import("./api.js").Cable[]} cables */
  curvesOf(cables) {
    return cables.flatMap(({ from, to }) => {
      const a = this.boxOf(from.guid), b = this.boxOf(to.guid);
      return a && b ? [curve(a, b)] : [];
    });
  }

  /**
   * @param {(device: Device) => Box | undefined} boxOf
   * @returns {[Box, Box][]} the boxes that links join, the upper first
   */
  pairs(boxOf) {
    /** @type {Map<Box, Set<Box>>} */
    const below = new Map();
    for (const device of this.fabric.switches) {
      for (const { peer } of device.ends.values()) {
        const a = boxOf(device), b = peer.isSwitch && boxOf(peer);
        if (a && b && (a.y - b.y || a.x - b.x) < 0)
          below.set(a, (below.get(a) ?? new Set()).add(b));
      }
    }
    return [...below].flatMap(([a, all]) =>
      [...all].map((b) => /** @type {[Box, Box]} */ ([a, b])));
  }

  drawLinks() {
    const { places, blocks, pods } = this.layout;
    const lines = this.pairs((device) => places.get(device));
    if (lines.length <= LINES_MAX) {
      const d = lines.map(([a, b]) => pathOf(curve(a, b))).join("");
      return [svg("path", { class: lines.length > 60 ? "links many" : "links", d })];
    }
    const blockOf = new Map(this.fabric.switches.map((device) => [device, blocks.find(
      ({ level, pod }) => level === device.level && pod === (pods.get(device) ?? -1))]));
    const bands = this.pairs((device) => blockOf.get(device) ?? places.get(device));
    return [svg("g", { class: "bands" }, ...bands.map(([a, b]) => band(a, b)))];
  }

  /** @param {Trouble} trouble */
  drawCables({ kind, at, cables }) {
    const d = [...new Set(this.curvesOf(cables).map(pathOf))].join("");
    return svg("path", { class: `cable ${kind} ${at.port ? "" : "many"}`, d });
  }

  /**
   * @param {Device} device
   * @param {import("./layout.js").Place} place
   * @param {string} state
   */
  drawDevice(device, place, state = "") {
    const { shape, ...box } = place;
    return svg("a", { class: `${device.isSwitch ? "switch" : "host"} ${shape} ${state}`,
                      href: addressOf(device.guid), tabindex: -1, "data-guid": device.guid },
      svg("title", {}, device.label),
      svg("rect", { ...box, rx: shape === "dot" ? 2 : 5 }),
      ...drawLabel(device.label, place));
  }

  /** @param {Trouble} trouble */
  drawSign({ kind, at, cables, text }) {
    const box = this.boxOf(at.guid), [line] = at.port ? this.curvesOf(cables) : [];
    if (!box) return null;

    // A sign goes on its cable or on its host, and aside if that place is taken.
    const host = at.port && [cables[0]?.from, cables[0]?.to]
      .find((end) => end && this.fabric.devices.get(end.guid)?.isSwitch === false);
    /** @type {Point} */
    let home = line ? along(line, 0.5) : [box.x + box.width, box.y];
    if (host) home = middle(this.boxOf(host.guid) ?? box);
    const spots = [
      ...line && !host ? [0.5, 0.7, 0.3, 0.85, 0.15].map((t) => along(line, t)) : [home],
      ...[1, -1, 2, -2].map((n) => /** @type {Point} */ ([home[0] + n * SIGN_SIZE, home[1]])),
    ];
    const spot = spots.find(([x, y]) =>
      this.signs.every((other) => Math.hypot(x - other[0], y - other[1]) >= SIGN_SIZE - 1)) ?? home;
    this.signs.push(spot);
    return svg("a", { class: `mark ${kind}`, href: addressOf(keyOf(at)), tabindex: -1,
                      transform: `translate(${spot})` },
      svg("title", {}, `${KINDS[kind].label}: ${this.fabric.nameOf(at)}. ${text}`), sign(kind));
  }

  /**
   * Rings a device, and brings out the link at that port, or with port 0 all its links.
   * @param {import("./api.js").End | undefined} end
   */
  light(end) {
    const device = end && this.fabric.devices.get(end.guid);
    if (!device) {
      fill(this.spotlight);
      return;
    }
    const links = [...device.ends.values()].filter(({ port, peer }) =>
      end.port ? port === end.port : peer.isSwitch);
    const ring = (/** @type {string} */ guid, /** @type {string} */ role) => {
      const box = this.boxOf(guid);
      return box && svg("rect", { class: role, x: box.x - 2, y: box.y - 2, rx: 5,
                                  width: box.width + 4, height: box.height + 4 });
    };
    const cables = links.flatMap(({ port }) => this.fabric.cablesAt({ guid: end.guid, port }));
    fill(this.spotlight, svg("path", { d: this.curvesOf(cables).map(pathOf).join("") }),
      ...links.map(({ peer }) => ring(peer.guid, "peer")), ring(device.guid, "chosen"));
  }
}

export class MapView {
  /** @type {Picture | undefined} */
  picture;
  /** @type {import("./api.js").End | undefined} */
  chosen;
  redraw = () => {};

  constructor() {
    const holder = byId("map");
    new ResizeObserver(() => requestAnimationFrame(() => {
      if (this.width() !== this.picture?.layout.width) this.redraw();
    })).observe(holder);
    holder.addEventListener("mouseleave", () => this.picture?.light(this.chosen));
    holder.addEventListener("mouseover", ({ target }) => {
      const guid = target instanceof Element && target.closest("a")?.dataset.guid;
      this.picture?.light(guid ? { guid, port: 0 } : this.chosen);
    });
  }

  width() {
    return Math.max(byId("map").clientWidth, WIDTH_MIN);
  }

  /**
   * @param {import("./fabric.js").Fabric} fabric
   * @param {Trouble[]} troubles
   */
  show(fabric, troubles) {
    this.redraw = () => {
      this.picture = fabric.switches[0] && new Picture(fabric, troubles, this.width());
      this.picture?.light(this.chosen);
      fill(byId("map"), this.picture?.element ?? html("p.quiet", "This subnet has no switch."));
    };
    this.redraw();
    renew(byId("legend"), ...Object.entries(KINDS).map(([kind, { label }]) => {
      const number = troubles.filter((trouble) => trouble.kind === kind).length;
      return html(number ? "li" : "li.none", icon(/** @type {keyof KINDS} */ (kind)),
        number ? count(number, label.toLowerCase(), label.toLowerCase()) : label.toLowerCase());
    }));
  }

  /** @param {import("./api.js").End | undefined} end */
  choose(end) {
    this.chosen = end;
    this.picture?.light(end);
  }
}
