// Keeps the page current. It asks for the status every few seconds, and for the rest only when the
// node's replica has changed.
import { SignedOut, ask } from "./api.js";
import { endNamed, showDetails } from "./details.js";
import { byId, clock, fill, html, renew } from "./dom.js";
import { Fabric, endsOf, keyOf } from "./fabric.js";
import { HistoryView } from "./history.js";
import { MapView } from "./map.js";
import { offerSearch } from "./search.js";
import { selected } from "./selection.js";
import { judge, showSummary, showTroubles } from "./summary.js";

/** @typedef {import("./api.js").Status} Status */

const PAUSE_MS = 2000;
const LATE_MS = 4000; // to wait for a status before saying that the page is stale

const map = new MapView(), history = new HistoryView(() => {
  known.digest = "";
  wake();
});
let wake = () => {};

const known = {
  node: "This node",
  at: 0, // when all of it was last current
  digest: "",
  fabric: new Fabric({ version: "" }),
  faults: /** @type {import("./api.js").Fault[]} */ ([]),
  quarantines: /** @type {import("./api.js").Quarantine[]} */ ([]),
  troubles: /** @type {import("./fabric.js").Trouble[]} */ ([]),
  drawn: "",
  explained: "",
};

/** @param {string} why */
function sayStale(why) {
  const age = known.at ? `This is what ${known.node} knew at ${clock(known.at)}. ` : "";
  byId("stale").hidden = false;
  renew(byId("stale"), html("b", known.at ? "Out of date. " : "No data. "),
    `${why}. ${age}The page keeps trying. If this lasts, open it on another member, or run `,
    html("code", "smctl status"), " on one.");
  fill(byId("freshness"), "Not updating").className = "bad";
  document.title = "Out of date · smd";
}

/** @param {Status} status */
function sayFresh(status) {
  const { node } = status;
  Object.assign(known, { node, at: Date.now() });
  byId("stale").hidden = true;
  fill(byId("freshness"), `Live from ${node} · ${clock(known.at)}`).className = "good";
  document.title = `${judge(status, known.troubles)[1]} · ${node} · smd`;
}

function saySignedOut() {
  document.querySelector("main")?.setAttribute("hidden", "");
  byId("finder").hidden = true;
  fill(byId("stale"), "The token is no longer valid. Reload the page to sign in.").hidden = false;
  fill(byId("freshness"), "Signed out").className = "bad";
  document.title = "Signed out · smd";
}

/** Asks `explain` again only if what the page knows of the selection has changed. */
function showSelection() {
  const { fabric, troubles } = known, port = selected(), end = endNamed(fabric, port);
  const state = JSON.stringify([port, end && fabric.cablesAt(end), troubles.filter((trouble) =>
    endsOf(trouble).some((each) => keyOf(each) === port || each.guid === port))]);
  map.choose(end);
  if (state !== known.explained) showDetails(fabric, troubles, port);
  known.explained = state;
}

async function readReplica() {
  const [news, { faults }, { quarantines }] = await Promise.all([
    ask("map", { known: known.fabric.version }), ask("cabling"), ask("quarantine/list"),
    history.update()]);
  Object.assign(known, { faults, quarantines });
  if (news.version !== known.fabric.version) known.fabric = new Fabric(news);
}

/**
 * Most alarms are the master's. If a member does not answer, the status still says it has some.
 * @param {Status} status
 */
async function askOthers({ node: self, nodes }) {
  const answers = await Promise.allSettled(nodes
    .filter(({ name, role, alarms }) => alarms && name !== self && role !== "unreachable")
    .map(({ name }) => ask("status", { node: name })));
  return answers.flatMap((answer) => answer.status === "fulfilled" ? [answer.value] : []);
}

async function refresh() {
  // A node that is not in sync takes longer than this to say so. Its reason must stay in view.
  const late = setTimeout(() => byId("stale").hidden && sayStale("The node is not answering"),
    LATE_MS);
  const status = await ask("status").finally(() => clearTimeout(late));
  const digest = status.nodes.find(({ name }) => name === status.node)?.digest ?? "";
  const changed = digest !== known.digest;
  known.digest = digest;

  const [others] = await Promise.all([askOthers(status), changed && readReplica()]);
  const { fabric } = known;
  known.troubles = fabric.troubles(status, known.faults, known.quarantines);
  document.querySelector("main")?.removeAttribute("hidden");
  showSummary(status, known.troubles);
  showTroubles([status, ...others], fabric, known.troubles);

  const picture = JSON.stringify([fabric.version, known.troubles]);
  if (picture !== known.drawn) map.show(fabric, known.troubles);
  known.drawn = picture;
  showSelection();
  sayFresh(status);
}

async function keepCurrent() {
  for (;;) {
    const woken = new Promise((resolve) => { wake = () => resolve(null); });
    try {
      await refresh();
    } catch (error) {
      if (error instanceof SignedOut) return saySignedOut();
      known.digest = "";
      sayStale(/** @type {Error} */ (error).message);
    }
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, PAUSE_MS))]);
  }
}

offerSearch(() => known.fabric.devices.values());
document.addEventListener("visibilitychange", () => wake()); // a hidden page's timers run late
window.addEventListener("hashchange", () => {
  showSelection();
  byId("details").focus();
});
keepCurrent();
