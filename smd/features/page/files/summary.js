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

/**
 * A status is healthy in spite of congestion, links that were always slow, and unread counters.
 * @param {Status} status
 * @param {Trouble[]} troubles
 * @returns {[import("./kinds.js").Verdict | null, string]}
 */
export function judge(status, troubles) {
  const { health } = status;
  if (health !== "healthy") return [health === "degraded" ? "warn" : "bad", capital(health)];
  return troubles.length || doubtsAbout(status).length ? [null, "No alarms"] : ["good", "Healthy"];
}

/**
 * @param {Status} status
 * @param {Trouble[]} troubles
 */
export function showSummary(status, troubles) {
  const { master, tenure_ms, subnet, failover_safe: safe } = status;
  const why = status.nodes.find((node) => node.name === master)?.why;
  const ready = status.nodes.filter((node) => node.role === "standby" && node.in_sync
    && node.eligible);
  renew(byId("summary"),
    card("Cluster", ...judge(status, troubles),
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

/**
 * What raises no alarm and has no place on the map, but forbids saying that all is well.
 * @param {Status} status
 * @returns {string[][]} a title and a text for each
 */
function doubtsAbout({ counters }) {
  const { enabled, age_ms, overdue, rising, saturated, unread } = counters;
  const blind = !enabled ? "perfmgr is off, so errors and congestion go unseen"
    : age_ms === null ? "The counters have not been read yet"
    : overdue && "The counters have not been read for too long";
  const tallies = /** @type {const} */ ([["Not examined", unread, "could not be read"],
    ["Counters", saturated, "with a saturated counter"], ["Counters", rising, "with new errors"]]);
  return [...blind ? [["Not examined", blind]] : [], ...tallies.flatMap(([title, ports, words]) =>
    ports ? [[title, `${count(ports, "port")} ${words}; see smctl counters`]] : [])];
}

/** @param {Status} status */
function describeWatch({ counters: { enabled, age_ms, ports, old_errors } }) {
  if (!enabled || age_ms === null) return "";
  return `Counters of ${count(ports, "port")}, as of `
    + `${duration(Math.ceil(age_ms / 1000) * 1000)} ago.`
    + (old_errors ? ` ${count(old_errors, "port")} with old errors; see smctl counters.` : "");
}

/**
 * @param {Status[]} views this node's, and those of the other members that have alarms
 * @param {Fabric} fabric
 * @param {Trouble[]} troubles
 */
export function showTroubles(views, fabric, troubles) {
  const [status] = views;
  const isTold = (/** @type {string} */ problem) => /^switch ".*" is drained/.test(problem)
    || views.some((view) => problem === `${view.node} has alarms`);
  const notes = [
    ...status.problems.filter((problem) => !isTold(problem)).map((text) => ["Cluster", text]),
    ...views.flatMap(({ node, alarms }) => alarms
      .filter(({ kind }) => !MAPPED_ALARMS.includes(kind))
      .map(({ kind, text }) => [`Alarm ${kind} on ${node}`, text])),
    ...doubtsAbout(status),
  ];
  const total = notes.length + troubles.length;
  const [heading, list, watch] = /** @type {HTMLElement[]} */ ([...byId("troubles").children]);
  const isMild = total > 0 && status.health === "healthy";
  renew(heading, html("h2", isMild ? "Worth a look" : "What is wrong"),
    total > 0 && html("span.tally", `${total}`));
  renew(list,
    ...firstOf(notes, ([title, text]) => html("div.trouble.warn", icon("warn"),
      html("div", html("span.kind", title), html("p", text))), "alarms"),
    ...Object.keys(KINDS).flatMap((kind) => firstOf(troubles.filter((each) => each.kind === kind),
      (each) => linkTo(`a.trouble.${kind}`, keyOf(each.at), ...describeTrouble(fabric, each)),
      kind)),
    !total && status.health === "healthy"
      && html("li", html("div.trouble.good", icon("good"), html("p", "Nothing was found."))));
  renew(watch, describeWatch(status));
  watch.hidden = !watch.textContent;
}
