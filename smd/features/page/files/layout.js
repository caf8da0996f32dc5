// Where each device goes on the map. The levels are rows, and the leaves are at the bottom.
import { compareNames, groupBy } from "./dom.js";

/** @typedef {import("./fabric.js").Device} Device */
/** @typedef {{x: number, y: number, width: number, height: number}} Box */
/** @typedef {"wide" | "folded" | "tall" | "dot"} Shape A name is on one line, two, turned or off */
/** @typedef {Box & {shape: Shape}} Place */
/** @typedef {Box & {level: number, pod: number}} Block Switches that stand together. */
/** @typedef {{title: string, count: number, y: number}} Row */

const MARGIN = 16;
const LEFT = 40; // for the levels' titles
const LEVEL_GAP = 150;
const BLOCK_GAP = 64;
const LETTER_WIDTH = 6.7;
const TALL_PITCH_MIN = 20;
const DOT_PITCH = 14;
const POD_GAP = 8;
const HOST_PITCH = 8;
export const LABEL_MAX = 24;
const TITLES = [["Switches"], ["Leaves", "Spines"], ["Leaves", "Spines", "Cores"]];

/** @param {Device[]} devices */
const byLabel = (devices) => devices.sort((a, b) => compareNames(a.label, b.label));

/**
 * The switches that hang together without the top level.
 * @param {Device[]} switches in order
 * @param {number} top
 * @param {Map<Device, Device[]>} lost the neighbours to which each has a missing link
 * @returns {Map<Device, number>}
 */
function findPods(switches, top, lost) {
  const pods = new Map();
  let count = 0;
  for (const start of switches) {
    if (start.level === top || pods.has(start)) continue;
    const found = new Set([start]);
    for (const device of found) {
      pods.set(device, count);
      const peers = [...device.ends.values()].map(({ peer }) => peer);
      for (const peer of [...peers, ...lost.get(device) ?? []])
        if (peer.isSwitch && peer.level !== top && peer.level !== device.level) found.add(peer);
    }
    count++;
  }
  return pods;
}

export class Layout {
  /** @type {Map<Device, Place>} */
  places = new Map();
  /** @type {Block[]} */
  blocks = [];
  /** @type {Row[]} */
  rows = [];
  height = 1.5 * MARGIN;

  /**
   * @param {Device[]} switches
   * @param {Map<Device, Device[]>} lost
   * @param {number} width
   */
  constructor(switches, lost, width) {
    const levels = groupBy(byLabel([...switches]), (device) => device.level);
    const order = [...levels.keys()].sort((a, b) => b - a);
    this.width = width;
    this.room = width - LEFT - MARGIN;
    this.top = order[0];
    this.pods = findPods(order.flatMap((level) => levels.get(level) ?? []), this.top, lost);
    this.podEdges = this.shareWidth();
    for (const level of order) {
      const members = levels.get(level) ?? [], titles = TITLES[this.top] ?? ["Leaves"];
      if (level !== this.top) this.height += this.blocks.length ? BLOCK_GAP : LEVEL_GAP;

      const start = this.height;
      this.addLevel(level, members);
      this.rows.push({ title: titles[level] ?? `Level ${level}`, count: members.length,
                       y: (start + this.height) / 2 });
    }
    this.height += 1.5 * MARGIN;
  }

  /**
   * Each pod gets a column, as wide as its fullest level asks. With no room for that, none does.
   * @returns {number[]} where each begins, and where the last ends
   */
  shareWidth() {
    const weights = [...groupBy(this.pods.keys(), (device) => this.pods.get(device)).values()].map(
      (pod) => Math.max(...[...groupBy(pod, (each) => each.level).values()].map((l) => l.length)));
    const total = weights.reduce((sum, weight) => sum + weight, 0);
    const spare = this.room - weights.length * (DOT_PITCH + POD_GAP);
    if (this.top < 2 || spare < 0) {
      this.pods.clear();
      return [];
    }
    let edge = LEFT;
    return [edge, ...weights.map((weight) => edge += DOT_PITCH + POD_GAP + spare * weight / total)];
  }

  /**
   * @param {number} level
   * @param {Device[]} switches
   */
  addLevel(level, switches) {
    const pods = groupBy(switches, (device) => this.pods.get(device) ?? -1);
    if (switches.length * TALL_PITCH_MIN > this.room) {
      this.height += Math.max(...[...pods].map(([pod, members]) => this.addBlock(pod, members)));
      return;
    }
    const row = [...pods].sort(([a], [b]) => a - b).flatMap(([, members]) => members);
    this.height += this.addRow(row);
    if (!level) this.height += this.addHosts(row);
  }

  /**
   * @param {Device[]} switches
   * @returns {number} its height
   */
  addRow(switches) {
    const pitch = this.room / switches.length;
    const letters = Math.min(Math.max(...switches.map((each) => each.label.length)), LABEL_MAX);
    const length = Math.max(letters * LETTER_WIDTH + 16, 64);
    /** @type {Omit<Place, "x" | "y">} */
    let size = { shape: "tall", width: Math.min(pitch - 4, 26), height: length };
    if (length + 6 <= pitch)
      size = { shape: "wide", width: Math.min(length + 24, pitch - 6), height: 34 };
    else if ((letters / 2 + 4) * LETTER_WIDTH + 14 <= pitch)
      size = { shape: "folded", width: pitch - 8, height: 40 };
    switches.forEach((device, i) => this.places.set(
      device, { ...size, x: LEFT + (i + 0.5) * pitch - size.width / 2, y: this.height }));
    return size.height;
  }

  /**
   * @param {number} pod -1 for the whole width
   * @param {Device[]} switches
   * @returns {number} its height
   */
  addBlock(pod, switches) {
    const [left, right] = pod < 0 ? [LEFT, LEFT + this.room] : this.podEdges.slice(pod);
    const lines = Math.ceil(switches.length / Math.floor((right - left - POD_GAP) / DOT_PITCH));
    const columns = Math.ceil(switches.length / lines);
    const width = columns * DOT_PITCH, height = lines * DOT_PITCH;
    const x = (left + right - width) / 2, y = this.height;
    this.blocks.push({ x, y, width, height, pod, level: switches[0].level });
    switches.forEach((device, i) => this.places.set(device, {
      shape: "dot", width: DOT_PITCH - 3, height: DOT_PITCH - 3,
      x: x + 1.5 + i % columns * DOT_PITCH, y: y + 1.5 + Math.floor(i / columns) * DOT_PITCH,
    }));
    return height;
  }

  /**
   * Under their leaves, in order of port.
   * @param {Device[]} leaves
   * @returns {number} their height
   */
  addHosts(leaves) {
    const room = this.room / leaves.length - 4;
    const pitch = room > 100 ? 2 * HOST_PITCH : HOST_PITCH;
    let height = 0;
    leaves.forEach((leaf, i) => {
      const hosts = [...leaf.ends.values()].sort((a, b) => a.port - b.port)
        .map((end) => end.peer).filter((peer) => peer.isHost && !this.places.has(peer));
      const columns = Math.min(hosts.length, Math.floor(Math.min(room, 160) / pitch));
      const left = LEFT + (i + 0.5) * (room + 4) - columns * pitch / 2;
      hosts.forEach((host, n) => {
        const below = 10 + Math.floor(n / columns) * pitch;
        height = Math.max(height, below + pitch);
        this.places.set(host, {
          shape: "dot", width: pitch * 0.75, height: pitch * 0.75,
          x: left + (n % columns + 0.125) * pitch, y: this.height + below,
        });
      });
    });
    return height;
  }
}
