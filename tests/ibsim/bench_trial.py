"""Times `smd --trial` on a fabric that OpenSM runs, beside both managers' cold bring-up of it."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import live_site
from harness import Cluster, Fabric, OpenSM, Simulator, dump, generate
from harness.cluster import SUBNET_UP
from harness.process import Failure, exit_on_signals

PATIENCE = 1800


def seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def bring_up(fabric: Fabric) -> float:
    with Simulator(fabric) as sim:
        node, = Cluster(sim, 1).nodes
        return seconds(lambda: node.start().wait_for_log(SUBNET_UP, PATIENCE))


def measure(fabric: Fabric, runs: int) -> dict[str, float]:
    trials, bring_ups = [], []
    with Simulator(fabric) as sim:
        host = Cluster(sim, 1).nodes[0].host
        theirs = seconds(lambda: OpenSM(sim, host, "sweep_interval 0").wait_up(PATIENCE))
        for _ in range(runs):
            trials.append(seconds(lambda: live_site.trial(sim, host)))
            bring_ups.append(bring_up(fabric))
    return {"OpenSM's bring-up": theirs, "smd's bring-up": statistics.median(bring_ups),
            "The trial": statistics.median(trials)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fabric", nargs="?", type=Path, metavar="FILE",
                        help="from ibnetdiscover; default: a fat tree of 2,000 hosts")
    parser.add_argument("--runs", type=int, default=5, help="default: %(default)s")
    options = parser.parse_args()
    exit_on_signals()
    try:
        fabric = dump.load(options.fabric) if options.fabric else generate.fat_tree(20, 3)
        times = measure(fabric, max(options.runs, 1))
    except (OSError, dump.DumpError, Failure) as failure:
        raise SystemExit(str(failure)) from None
    for name, taken in times.items():
        print(f"{name:18} {taken:7.2f} s {taken / times['The trial']:6.2f} times the trial")


if __name__ == "__main__":
    main()
