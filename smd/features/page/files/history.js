// The cluster's events, the newest first, with the timeline of each takeover.
import { ask } from "./api.js";
import { brief, byId, capital, clock, count, duration, fill, groupBy, html } from "./dom.js";
import { icon } from "./kinds.js";
import { linkTo } from "./selection.js";

/** @typedef {import("./api.js").HistoryEvent} HistoryEvent */

const SHOWN_MAX = 300;
const KEPT_MAX = 50e3;

/** @type {Record<string, import("./kinds.js").Kind | import("./kinds.js").Verdict>} */
const ICONS = {
  "switch.gone": "missing", "link.down": "missing", "link.slower": "slow", "switch.back": "good",
  "link.up": "good", "link.faster": "good", "alarm.over": "good", warning: "warn", error: "bad",
};

/** @type {Record<string, RegExp>} */
const TOPICS = {
  Everything: /./, Takeovers: /^takeover/, "Switches and links": /^(switch|link)/,
  Hosts: /^(host|adapter)/, Alarms: /^alarm/,
};

/**
 * A takeover counts from its end, so that the lines which it causes do not bury it.
 * @param {HistoryEvent} event
 */
const placeOf = ({ time_ms, timeline }) => timeline?.finished_ms ?? time_ms;

/** @param {import("./api.js").Timeline} timeline */
function drawTimeline(timeline) {
  /** @type {[string, string, number | null, number | null][]} */
  const stages = [
    ["notice", "to notice", timeline.master_lost_ms, timeline.noticed_ms],
    ["decide", "to take over", timeline.noticed_ms, timeline.took_over_ms],
    ["move", "to move the hosts", timeline.took_over_ms, timeline.hosts_moved_ms],
    ["finish", "to finish", timeline.hosts_moved_ms, timeline.finished_ms],
  ];
  const bar = html("div"), legend = html("ul");
  for (const [stage, words, start, end] of stages) {
    if (start === null || end === null) continue;
    const ms = Math.max(end - start, 0);
    bar.appendChild(html(`span.${stage}`)).style.flexGrow = `${ms || 1}`;
    legend.append(html(`li.${stage}`, html("b", duration(ms)), ` ${words}`));
  }
  return html("figure.timeline", bar, legend);
}

/** @param {HistoryEvent} event */
function describe({ time_ms, node, level, text, kind, guids, timeline }) {
  const look = ICONS[kind] ?? ICONS[level];
  return html(kind === "log" && !look ? "li.routine" : "li",
    html("time", clock(time_ms)), look ? icon(look) : html("span"),
    html("p", timeline ? html("b", capital(text)) : brief(text), " ",
      !timeline && guids[0] && linkTo("a", guids[0], "Show")),
    html("span.quiet", node), timeline && drawTimeline(timeline));
}

/** @param {HistoryEvent} event */
const dayOf = ({ time_ms }) => new Date(time_ms).toDateString();

export class HistoryView {
  /** @type {HistoryEvent[]} */
  events = [];
  /** @type {{period: string, last: number} | undefined} */
  loaded;
  hasOlder = false; // than the latest, which are all that was asked for
  list = html("ol");
  filter = document.createElement("input");
  topic = document.createElement("select");
  period = document.createElement("select");

  /** @param {() => void} refresh */
  constructor(refresh) {
    Object.assign(this.filter, { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
    this.topic.ariaLabel = "Topic";
    this.topic.append(...Object.keys(TOPICS).map((topic) => new Option(topic)));
    this.period.ariaLabel = "Period";
    this.period.append(new Option("Latest", ""), new Option("Last day", "1d"),
      new Option("Last week", "7d"), new Option("Last 30 days", "30d"));
    this.filter.addEventListener("input", () => this.show());
    this.topic.addEventListener("change", () => this.show());
    this.period.addEventListener("change", refresh);
    fill(byId("history"), html("div.heading", html("h2", "History"), this.filter, this.topic,
      this.period), this.list);
  }

  /** Fetches only the events that it lacks. */
  async update() {
    const period = this.period.value, known = this.loaded?.period === period && this.loaded;
    const { last, more, events } = await ask("events",
      known ? { after: `${known.last}` } : period ? { since: period } : {});
    // A store that was restored, or that won a merge, may have counted less far.
    this.loaded = known && last < known.last ? undefined : { period, last };
    if (!known) this.hasOlder = more;
    if (!this.loaded) await this.update();
    else if (!known || events.length) {
      this.events = [...events.reverse(), ...known ? this.events : []]
        .sort((a, b) => placeOf(b) - placeOf(a)).slice(0, KEPT_MAX);
      this.show();
    }
  }

  show() {
    const wanted = this.filter.value.trim().toLowerCase();
    const events = this.events.filter(({ kind, text, names }) => TOPICS[this.topic.value].test(kind)
      && [text, ...names].some((each) => each.toLowerCase().includes(wanted)));
    const rest = events.length - SHOWN_MAX;
    fill(this.list,
      ...[...groupBy(events.slice(0, SHOWN_MAX), dayOf)].flatMap(([day, ofDay]) =>
        [html("li.day", day), ...ofDay.map(describe)]),
      rest > 0 && html("li.quiet", `And ${count(rest, "earlier event")}, which the filter finds.`),
      this.hasOlder ? html("li.quiet", "For older events, choose a period.")
        : !events.length && html("li.quiet", "No events."));
  }
}
