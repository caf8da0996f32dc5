// The cluster at a glance, and the list of what is wrong.
import { byId, capital, count, duration, html, renew } from "./dom.js";
import { keyOf } from "./fabric.js";
import { KINDS, icon } from "./kinds.js";
import { linkTo } from "./selection.js";

/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./fabric.js").Trouble} Trouble */
/** @typedef {import("./fabric.js").Fabric} Fabric */

const LISTED_MAX = 50; // of each kind

/** The list tells of these already, with a place on the map. */
const MAPPED_ALARMS =
  ["switch-missing", "link-missing", "link-slow", "link-miscabled", "link-erring", "quarantine"];

/**
 * @param {string} title
 * @param {import("./kinds.js").Verdict | null} verdict
 * @param {string} headline
 * @param {string} note
 */
function card(title, verdict, headline, note) {
  return html(`div.panel.card.${verdict ?? "plain"}`, html("h2", title),
    html("strong", verdict && icon(verdict), headline), html("p", note));
}

/** @param {import("./api.js").Member} node */
function member({ name, role, in_sync, eligible, drained, unfit }) {
  const fault = role === "unreachable" ? "out of reach" : drained ? "drained"
    : !eligible ? unfit ?? "cannot lead" : !in_sync && "not in sync";
  const state = fault || (role === "standby" ? "standby, in sync" : role);
  return html(role === "master" ? "li.master" : "li", icon(fault ? "warn" : "good"),
    html("b", name), html("span", fault && role === "master" ? `master, ${fault}` : state));
}

/** @param {Status} status */
export function showSummary(status) {
  const { health, master, tenure_ms, subnet, failover_safe: safe } = status;
  const why = status.nodes.find((node) => node.name === master)?.why;
  const ready = status.nodes.filter((node) => node.role === "standby" && node.in_sync
    && node.eligible);
  renew(byId("summary"),
    card("Cluster", health === "healthy" ? "good" : health === "degraded" ? "warn" : "bad",
      capital(health),
      tenure_ms === null ? "" : `${master} has been master for ${duration(tenure_ms)}: ${why}`),
    card("Failover", safe ? "good" : "warn", safe ? "Safe now" : "Not safe",
      status.failover_unsafe_because ?? `${count(ready.length, "standby")} can take over`),
    card("Subnet", subnet.up ? null : "warn", subnet.up ? "Up" : "Not up",
      [count(subnet.switches, "switch", "switches"), count(subnet.adapters, "adapter"),
       count(subnet.links, "link")].join(", ")),
    html("div.panel.card", html("h2", "Members"), html("ul", ...status.nodes.map(member))));
}

/**
 * @param {Fabric} fabric
 * @param {Trouble} trouble
 */
export function describeTrouble(fabric, { kind, at, cables, text }) {
  const [cable] = at.port && kind !== "miscabled" ? cables : [];
  return [icon(kind), html("div",
    html("span.kind", KINDS[kind].label), " ", html("b", fabric.nameOf(cable?.from ?? at)),
    cable && html("p.far", `to ${fabric.nameOf(cable.to)}`), html("p", text))];
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} describe
 * @param {string} what
 */
function firstOf(items, describe, what) {
  const rest = items.length - LISTED_MAX;
  return [...items.slice(0, LISTED_MAX).map((item) => html("li", describe(item))),
    rest > 0 && html("li.quiet", `And ${count(rest, `more ${what}`, `more ${what}`)}.`)];
}

/** @param {Status} status */
function describeWatch({ counters }) {
  const { enabled, age_ms, overdue, ports, rising, saturated, unread } = counters;
  if (!enabled) return "perfmgr is off, so errors and congestion go unseen.";
  if (age_ms === null) return "The counters have not been read yet.";

  const others = Object.entries({ "with new errors": rising, saturated, unread })
    .flatMap(([words, number]) => number ? `${number} ${words}` : []).join(", ");
  return `The counters of ${count(ports, "port")} were read `
    + `${duration(Math.ceil(age_ms / 1000) * 1000)} ago${overdue ? ", which is too long" : ""}.`
    + (others && ` Ports that smctl counters also lists: ${others}.`);
}

/**
 * @param {Status[]} views this node's, and those of the other members that have alarms
 * @param {Fabric} fabric
 * @param {Trouble[]} troubles
 */
export function showTroubles(views, fabric, troubles) {
  const [status] = views;
  const isTold = (/** @type {string} */ problem) =>
    views.some((view) => problem === `${view.node} has alarms`);
  const notes = [
    ...status.problems.filter((problem) => !isTold(problem)).map((text) => ["Cluster", text]),
    ...views.flatMap(({ node, alarms }) => alarms
      .filter(({ kind }) => !MAPPED_ALARMS.includes(kind))
      .map(({ kind, text }) => [`Alarm ${kind} on ${node}`, text])),
  ];
  const total = notes.length + troubles.length;
  const [heading, list, watch] = /** @type {HTMLElement[]} */ ([...byId("troubles").children]);
  renew(heading, html("h2", "What is wrong"), total > 0 && html("span.tally", `${total}`));
  renew(list,
    ...firstOf(notes, ([title, text]) => html("div.trouble.warn", icon("warn"),
      html("div", html("span.kind", title), html("p", text))), "alarms"),
    ...Object.keys(KINDS).flatMap((kind) => firstOf(troubles.filter((each) => each.kind === kind),
      (each) => linkTo(`a.trouble.${kind}`, keyOf(each.at), ...describeTrouble(fabric, each)),
      kind)),
    !total && status.health === "healthy"
      && html("li", html("div.trouble.good", icon("good"), html("p", "Nothing was found."))));
  renew(watch, describeWatch(status));
}
