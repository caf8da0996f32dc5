// Asks the node that served the page. The types give those fields of smctl's JSON that are used.

/** @typedef {{guid: string, port: number, name?: string}} End A node's GUID; port 0 is a switch. */
/** @typedef {{from: End, to: End}} Cable */
/** @typedef {End & {reason: string}} Quarantine */
/** @typedef {{guid: string, name: string, reason: string | null}} DrainedSwitch */
/** @typedef {{version: string, levels?: Record<string, number>, nodes?: MapNode[]}} FabricMap */

/**
 * @typedef {[port: number, peer: string, peerPort: number, mode: string, best?: string]} MapLink
 * @typedef {{guid: string, name: string, lid: number, ports: number, host: boolean,
 *   links: MapLink[]}} MapNode
 * @typedef {{name: string, role: string, why: string, in_sync: boolean, eligible: boolean,
 *   unfit: string | null, drained: boolean, digest: string, alarms: number}} Member
 * @typedef {{enabled: boolean, age_ms: number | null, ports: number,
 *   overdue: boolean, rising: number, saturated: number, unread: number, old_errors: number,
 *   links: (End & {erring: boolean, congested: boolean})[]}} Counters
 * @typedef {{node: string, health: string, master: string | null, tenure_ms: number | null,
 *   failover_safe: boolean, failover_unsafe_because: string | null, nodes: Member[],
 *   subnet: {up: boolean, switches: number, adapters: number, links: number},
 *   problems: string[], alarms: {kind: string, text: string}[],
 *   counters: Counters, drained_switches: DrainedSwitch[]}} Status
 * @typedef {{kind: "missing-switch" | "missing" | "slow" | "moved" | "swapped", text: string,
 *   from: End, expected: string | null, active: string | null, cables: Cable[],
 *   found: Cable[]}} Fault
 * @typedef {{name: string, guid: string, port: number, lid: number, state: string, link: string,
 *   mtu: number, peer_guid: string | null, peer_port: number | null, findings: {text: string}[],
 *   partitions: {partition: string, membership: string}[], notes: string[],
 *   not_examined: string[], complete: boolean}} Explanation
 * @typedef {{master_lost_ms: number | null, noticed_ms: number | null, took_over_ms: number,
 *   hosts_moved_ms: number | null, finished_ms: number | null}} Timeline
 * @typedef {{number: number, time_ms: number, node: string, level: string, text: string,
 *   kind: string, guids: string[], names: string[], timeline: Timeline | null}} HistoryEvent
 */

/**
 * @typedef {{
 *   status: Status,
 *   map: FabricMap,
 *   cabling: {faults: Fault[]},
 *   "quarantine/list": {quarantines: Quarantine[]},
 *   explain: Explanation & {adapters?: Explanation[]},
 *   events: {last: number, more: boolean, events: HistoryEvent[]},
 * }} Answers
 */

const PATIENCE_MS = 30e3;

export class SignedOut extends Error {}

/**
 * @template {keyof Answers} Command
 * @param {Command} command
 * @param {Record<string, string>} parameters
 * @returns {Promise<Answers[Command]>}
 */
export async function ask(command, parameters = {}) {
  // Not a relative address: fetch refuses the name and token that the page's own may hold.
  const url = new URL(`api/v1/${command}`, location.origin + location.pathname);
  url.search = `${new URLSearchParams(parameters)}`;

  const patience = new AbortController(), timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  let response, body;
  try {
    response = await fetch(url, { signal: patience.signal });
    body = await response.json();
  } catch {
    throw new Error("The node does not answer");
  } finally {
    clearTimeout(timer);
  }
  if (response.status === 401) throw new SignedOut();
  if (!response.ok) throw new Error(`The node says: ${body.error}`);
  return body;
}
