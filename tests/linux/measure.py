"""What hosts see of each fault under smd and under OpenSM, as the tables of performance.md."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from bed import FAULTS, Guest, OpenSM, Outage, Pair, Site, Witness
from bed.faults import PATIENCE
from bed.witness import Unserved
from harness.process import exit_on_signals

NAMES = {
    "handover": "`smctl handover`", "terminate": "SIGTERM", "kill": "`kill -9`",
    "freeze": "The master freezes", "power": "It loses power", "cable": "Its cable is pulled",
    "switch": "Its switch stops answering", "failed_disk": "Its disk fails",
    "hung_disk": "Its disk hangs", "stalled_log": "Its log stalls",
    "network": "The management network fails", "network_one_way": "The same, one way",
    "standby_dies": "The standby loses power", "standby_disk": "Its disk hangs instead",
    "network_then_kill": "`kill -9` with that network down", "thaw": "A frozen master thaws",
    "moved_cable": "The master's cable is moved", "split": "The fabric splits",
    "handover_across_split": "A handover across a split", "healed_split": "The split heals",
    "blackout": "Both lose power, and start at once"}
OF_ANY_MANAGER = ("terminate", "kill", "freeze", "power", "cable", "switch", "standby_dies", "thaw",
                  "moved_cable", "split", "healed_split", "blackout")
DELAYS_MS = 10, 5, 1  # from the fault until the new neighbour is pinged, by run


class Column(NamedTuple):
    title: str
    start: Callable[[Site], Pair]
    faults: Sequence[str]
    window: float  # seconds watched at least: long enough for the slowest takeover to begin
    most_runs: int = len(DELAYS_MS)


COLUMNS = {
    "smd": Column("smd", Pair.of_smd, [*NAMES], 5),
    "lid": Column("With `master_sm_lid`", lambda site: Pair.of_smd(site, "master_sm_lid 100"),
                  [*NAMES], 5),
    "pkey": Column("With `failover_signal pkey`",
                   lambda site: Pair.of_smd(site, "failover_signal pkey"), [*NAMES], 5),
    "tuned": Column("Tuned OpenSM", lambda site: Pair.of_opensm(site, OpenSM.TUNED),
                    OF_ANY_MANAGER, 5),
    "default": Column("Default OpenSM", Pair.of_opensm, OF_ANY_MANAGER, 60, most_runs=1),
}
Results = dict[str, list[Outage]]  # by fault; empty if hosts were not served again


def trial(pair: Pair, witness: Witness, fault: str, delay_ms: int, window: float) -> Outage:
    master = pair.wait_settled(PATIENCE)
    with FAULTS[fault](master, pair.other(master)) as script:
        return witness.watch(script, delay_ms, PATIENCE, window).finish(PATIENCE)


def measure(column: Column, faults: Sequence[str], runs: int) -> Results:
    """Each fault gets a new site, since OpenSM does not recover from all."""
    results: Results = {}
    with Guest() as guest:
        for fault in (name for name in column.faults if name in faults):
            with Site(guest) as site:
                pair, witness = column.start(site), Witness(site)
                try:
                    results[fault] = [trial(pair, witness, fault, delay, column.window)
                                      for delay in DELAYS_MS[:min(runs, column.most_runs)]]
                    print(f"{column.title}, {fault}: {results[fault]}", file=sys.stderr)
                except Unserved as failure:
                    results[fault] = []
                    print(f"{column.title}, {fault}: {failure!s:.200}", file=sys.stderr)
    return results


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def neighbour_cell(outages: list[Outage]) -> str:
    lost = max(outage.lost_pings for outage in outages)
    return f"{duration(max(outage.new_neighbour for outage in outages))}, {lost:,}"


def routes_cell(outages: list[Outage]) -> str:
    failed = max(outage.failed_routes for outage in outages)
    return f"{duration(max(outage.longest_gap for outage in outages))}, {failed:,}"


def table(results: dict[str, Results], cell: Callable[[list[Outage]], str]) -> Iterator[str]:
    def text(outages: list[Outage] | None) -> str:
        return "" if outages is None else cell(outages) if outages else "no recovery"

    yield f"| Fault | {' | '.join(COLUMNS[key].title for key in results)} |"
    yield "|---|" + "--:|" * len(results)
    for fault, name in NAMES.items():
        if any(fault in column for column in results.values()):
            yield f"| {name} | {' | '.join(text(seen.get(fault)) for seen in results.values())} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="+", choices=NAMES, default=[*NAMES], metavar="FAULT",
                        help=", ".join(NAMES))
    parser.add_argument("--only", nargs="+", choices=COLUMNS, default=[*COLUMNS])
    parser.add_argument("--runs", type=int, choices=(1, 2, 3), default=3)
    options = parser.parse_args()
    exit_on_signals()
    with ThreadPool(len(options.only)) as pool:  # guests mostly wait, and keep their own time
        results = dict(zip(options.only, pool.map(
            lambda key: measure(COLUMNS[key], options.faults, options.runs), options.only)))
    print("Until a new neighbour answers, and pings lost between two hosts that had met:\n")
    print("\n".join(table(results, neighbour_cell)))
    print("\nThe longest gap between rdma_cm's routes, and how many failed:\n")
    print("\n".join(table(results, routes_cell)))
    return int(not all(outages for key in results.keys() & {"smd", "lid", "pkey"}
                       for outages in results[key].values()))


if __name__ == "__main__":
    sys.exit(main())
