// The devices and their links, and what is wrong with them.
import { brief, capital, compareNames, count, groupBy } from "./dom.js";
import { KINDS } from "./kinds.js";

/** @typedef {import("./api.js").End} End */
/** @typedef {import("./api.js").Cable} Cable */
/** @typedef {import("./kinds.js").Kind} Kind */
/** @typedef {{port: number, peer: Device, peerPort: number, mode: string}} Link */

/**
 * @typedef {object} Trouble
 * @property {Kind} kind
 * @property {End} at a port, or with port 0 a whole switch
 * @property {Cable[]} cables
 * @property {string} text
 */

/** @type {Record<import("./api.js").Fault["kind"], Kind>} */
const FAULT_KINDS = {
  "missing-switch": "missing", missing: "missing", slow: "slow", moved: "miscabled",
  swapped: "miscabled",
};

/** As `smctl explain` takes it. */
export const keyOf = (/** @type {End} */ end) => end.port ? `${end.guid}/${end.port}` : end.guid;

export class Device {
  /** @type {Map<number, Link>} */
  ends = new Map();

  /**
   * @param {import("./api.js").MapNode} node
   * @param {number | undefined} level
   */
  constructor(node, level) {
    this.guid = node.guid;
    this.name = node.name;
    this.label = brief(node.name);
    this.lid = node.lid;
    this.portCount = node.ports;
    this.isSwitch = level !== undefined;
    this.isHost = node.host;
    this.level = level ?? -1;
  }
}

export class Fabric {
  /** @type {Map<string, Device>} */
  devices = new Map();
  /** @type {Trouble[]} */
  degraded = [];

  /** @param {import("./api.js").FabricMap} map */
  constructor({ nodes = [], levels = {}, version }) {
    this.version = version;
    for (const node of nodes) this.devices.set(node.guid, new Device(node, levels[node.guid]));
    for (const node of nodes) for (const link of node.links) this.connect(node.guid, link);
    this.switches = [...this.devices.values()].filter((device) => device.isSwitch);
    for (const twins of groupBy(this.devices.values(), (device) => device.label).values())
      if (twins.length > 1) for (const device of twins) device.label += ` ${device.guid.slice(-6)}`;
  }

  /**
   * @param {string} guid
   * @param {import("./api.js").MapLink} link
   */
  connect(guid, [port, peerGuid, peerPort, mode, supported]) {
    const near = this.devices.get(guid), far = this.devices.get(peerGuid);
    if (!near || !far) return; // the fabric changed while it was being listed
    near.ends.set(port, { port, peer: far, peerPort, mode });
    far.ends.set(peerPort, { port: peerPort, peer: near, peerPort: port, mode });
    if (supported)
      this.degraded.push(this.onLink("slow", { guid, port },
        `It runs at ${mode}, though both ends support ${supported}`));
  }

  /**
   * @param {End} from
   * @returns {Cable[]} the one that is there, if any
   */
  cablesAt(from) {
    const link = this.devices.get(from.guid)?.ends.get(from.port);
    return link ? [{ from, to: { guid: link.peer.guid, port: link.peerPort } }] : [];
  }

  /**
   * @param {Kind} kind
   * @param {End} at
   * @param {string} text
   * @returns {Trouble}
   */
  onLink(kind, at, text) {
    return { kind, at, text, cables: this.cablesAt(at) };
  }

  /** @param {Trouble[]} troubles */
  lostNeighbours(troubles) {
    /** @type {Map<Device, Device[]>} */
    const lost = new Map();
    const cables = troubles.flatMap(({ kind, cables }) => kind === "missing" ? cables : []);
    for (const { from, to } of cables) {
      const a = this.devices.get(from.guid), b = this.devices.get(to.guid);
      if (a && b) lost.set(a, [...lost.get(a) ?? [], b]).set(b, [...lost.get(b) ?? [], a]);
    }
    return lost;
  }

  /** @param {End} end */
  nameOf(end) {
    const label = this.devices.get(end.guid)?.label ?? end.name ?? end.guid;
    return end.port ? `${label} port ${end.port}` : label;
  }

  /**
   * @param {import("./api.js").Fault} fault
   * @returns {Trouble}
   */
  ofFault(fault) {
    const cables = fault.found.length ? fault.found : fault.cables;
    // Two cables are most likely swapped at the switch that has them both.
    const ends = fault.kind === "swapped" ? cables.flatMap(({ from, to }) => [from, to]) : [];
    const [at] = [...groupBy(ends, ({ guid }) => guid).values()].find((same) => same.length > 1)
      ?? [fault.from];
    const text = {
      "missing-switch": `The switch is gone, with its ${count(cables.length, "link")}`,
      missing: "The link is down",
      slow: `It runs at ${fault.active}, and used to run at ${fault.expected}`,
      moved: brief(fault.text),
      swapped: capital(brief(fault.text)),
    }[fault.kind];
    return { kind: FAULT_KINDS[fault.kind], at, cables, text };
  }

  /**
   * @param {import("./api.js").DrainedSwitch} drained
   * @returns {Trouble}
   */
  ofDrain({ guid, name, reason }) {
    const cables = [...this.devices.get(guid)?.ends.values() ?? []]
      .filter((link) => link.peer.isSwitch).flatMap(({ port }) => this.cablesAt({ guid, port }));
    const text = reason || "An operator has moved the routes off this switch";
    return { kind: "drained", at: { guid, name, port: 0 }, cables, text };
  }

  /**
   * The worst kind first. Where two sources tell of the same link, the first counts.
   * @param {import("./api.js").Status} status
   * @param {import("./api.js").Fault[]} faults
   * @param {import("./api.js").Quarantine[]} quarantines
   */
  troubles(status, faults, quarantines) {
    const verdicts = status.counters.links;
    const all = [
      ...faults.map((fault) => this.ofFault(fault)),
      ...this.degraded,
      ...verdicts.filter((link) => link.erring)
        .map((link) => this.onLink("erring", link, "It keeps counting errors")),
      ...verdicts.filter((link) => link.congested)
        .map((link) => this.onLink("congested", link, "Packets wait long to be sent over it")),
      ...quarantines.map((each) => this.onLink("quarantined", each, each.reason)),
      ...status.drained_switches.map((drained) => this.ofDrain(drained)),
    ];
    const same = groupBy(all, (each) => `${each.kind} ${endsOf(each).map(keyOf).sort()}`);
    const order = Object.keys(KINDS);
    return [...same.values()].map(([first]) => first).sort((a, b) =>
      order.indexOf(a.kind) - order.indexOf(b.kind) || Math.sign(a.at.port) - Math.sign(b.at.port)
      || compareNames(this.nameOf(a.at), this.nameOf(b.at)));
  }
}

/** @param {Trouble} trouble */
export function endsOf({ at, cables }) {
  const ends = cables.flatMap(({ from, to }) => [from, to]);
  return at.port && ends.length ? ends : [at, ...ends];
}
