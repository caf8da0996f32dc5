// What `smctl explain` says of the selected port or switch.
import { ask } from "./api.js";
import { brief, button, byId, clock, fill, html } from "./dom.js";
import { endsOf, keyOf } from "./fabric.js";
import { icon } from "./kinds.js";
import { linkTo, select } from "./selection.js";
import { describeTrouble } from "./summary.js";

/** @typedef {import("./api.js").Explanation} Explanation */
/** @typedef {import("./fabric.js").Fabric} Fabric */
/** @typedef {import("./fabric.js").Trouble} Trouble */

/**
 * @param {Fabric} fabric
 * @param {string} text
 * @returns {import("./api.js").End | undefined} if it is a node's GUID, with or without a port
 */
export function endNamed(fabric, text) {
  const [guid, port = 0] = text.split("/");
  return fabric.devices.has(guid) ? { guid, port: +port } : undefined;
}

/**
 * A switch's ports, as on its front.
 * @param {import("./fabric.js").Device} device
 * @param {number} chosen
 * @param {Trouble[]} troubles
 */
function drawPorts({ guid, ends, portCount }, chosen, troubles) {
  const kinds = new Map([...troubles].reverse().flatMap((trouble) =>
    endsOf(trouble).map((end) => [keyOf(end), trouble.kind])));
  return html("div.ports", ...Array.from({ length: portCount }, (_, i) => {
    const port = i + 1, key = keyOf({ guid, port }), link = ends.get(port), kind = kinds.get(key);
    const element = linkTo(`a.${link?.peer.isSwitch ? "trunk" : link ? "edge" : "empty"}`, key,
      `${port}`, kind && icon(kind));
    element.classList.toggle("chosen", port === chosen);
    element.title = link ? `${link.mode} to ${link.peer.label} port ${link.peerPort}` : "No link";
    return element;
  }));
}

/**
 * @param {Fabric} fabric
 * @param {Explanation} port
 */
function describeFacts(fabric, port) {
  const peer = port.peer_guid && { guid: port.peer_guid, port: port.peer_port ?? 0 };
  const partitions = port.partitions.map((each) => `${each.partition} (${each.membership})`);
  /** @type {[string, import("./dom.js").Child][]} */
  const facts = [
    ["State", port.state],
    ["Link", peer && `${port.link}, MTU ${port.mtu}`],
    ["Cabled to", peer && linkTo("a", keyOf(peer), fabric.nameOf(peer))],
    ["LID", port.lid ? `${port.lid}` : null],
    ["GUID", html("code", port.guid)],
    ["Partitions", partitions.join(", ")],
  ];
  return html("dl", ...facts.flatMap(([name, value]) =>
    value ? [html("dt", name), html("dd", value)] : []));
}

/**
 * @param {Fabric} fabric
 * @param {Explanation} port
 * @param {boolean} titled
 */
function describePort(fabric, port, titled) {
  const { findings, notes } = port;
  return html("div.explanation", titled && html("h3", `${port.name} port ${port.port}`),
    html("ul.findings",
      ...findings.map(({ text }) => html("li", icon("warn"), html("p", `${brief(text)}.`))),
      !findings.length && html("li", icon(port.complete ? "good" : "warn"), html("p",
        `Nothing wrong was found${port.complete ? "" : ", but some checks could not be made"}.`))),
    ...notes.map((text) => html("p", `${brief(text)}.`)),
    describeFacts(fabric, port));
}

/**
 * @param {HTMLElement} holder
 * @param {Fabric} fabric
 * @param {string} port
 */
async function explain(holder, fabric, port) {
  const again = button("again", () => explain(holder, fabric, port), "Ask again");
  fill(holder, html("p.quiet", "Asking the master…"));
  try {
    const answer = await ask("explain", { port }), all = answer.adapters ?? [answer];
    const unexamined = [...new Set(all.flatMap((each) => each.not_examined))];
    const titled = all.length > 1 || !endNamed(fabric, port);
    fill(holder, ...all.map((each) => describePort(fabric, each, titled)),
      unexamined[0] && html("p.quiet", html("b", "Not examined: "), `${unexamined.join(". ")}.`),
      html("p.quiet", `As of ${clock(Date.now())}. `, again));
  } catch (error) {
    fill(holder, html("p", `${/** @type {Error} */ (error).message}. `, again));
  }
}

/**
 * @param {Fabric} fabric
 * @param {Trouble[]} troubles
 * @param {string} port what is selected; empty if nothing is
 */
export function showDetails(fabric, troubles, port) {
  const panel = byId("details"), answer = html("div.answer"), end = endNamed(fabric, port);
  const device = end && fabric.devices.get(end.guid);
  const own = troubles.filter((trouble) => endsOf(trouble).some((each) => keyOf(each) === port));
  panel.hidden = !port;
  fill(panel,
    html("div.heading", html("h2", end ? fabric.nameOf(end) : port),
      button("close", () => select(""), "Close")),
    ...own.map((each) => html(`div.trouble.${each.kind}`, ...describeTrouble(fabric, each))),
    answer,
    device?.isSwitch && device.portCount > 0 && drawPorts(device, end?.port ?? 0, troubles));
  if (port) explain(answer, fabric, port);
}
