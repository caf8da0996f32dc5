"""Runs smd and a tuned OpenSM through the same work on ibsim, and prints medians and ratios."""

import argparse
import os
import re
import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import bench_work as work
from bench_work import Figure, Figures
from harness import Fabric, Simulator, generate
from harness.process import Failure, exit_on_signals

SIDES = {"smd": work.smd, "site": work.smd_at_a_site, "opensm": work.opensm}
Runs = dict[str, list[Figures]]  # of each side


class Row(NamedTuple):
    label: str
    unit: str
    ours: str
    theirs: str = ""  # OpenSM's nearest figure


ROWS = (
    Row("`kill -9` to the last host", "s", "kill", "kill"),
    Row("`kill -9` to the last Set", "s", "kill, last Set", "kill, last Set"),
    Row("The same with `master_sm_lid`", "s", "moving", "kill, last Set"),
    Row("The same with QoS, tenants and IPoIB", "s", "site", "kill, last Set"),
    Row("A freeze to the last host", "s", "freeze"),
    Row("Cold bring-up", "s", "bring-up", "bring-up"),
    Row("Repair of a leaf uplink", "s", "repair", "repair"),
    Row("PathRecord Gets by LID", "/s", "LID paths", "LID paths"),
    Row("By LID, at a standby", "/s", "standby LID paths", "LID paths"),
    Row("PathRecord Gets by GID", "/s", "paths", "paths"),
    Row("By GID, at a standby", "/s", "standby paths", "paths"),
    Row("Peak memory", "MiB", "memory", "memory"),
    Row("Idle master, share of a core", "%", "idle master"),
    Row("Idle standby, share of a core", "%", "idle standby"),
    Row("Growth of the idle stores", "bytes", "growth"),
)
HEADINGS = ("Work", "OpenSM", "smd", "Ratio", "ibsim's bound", "OpenSM's SMPs", "smd's SMPs",
            "OpenSM's blocks", "smd's blocks")


def run_once(fabric: Fabric, side: str) -> Figures:
    with Simulator(fabric) as sim:
        try:
            return SIDES[side](sim)
        except Failure as failure:
            sys.exit(f"{sim.logs(20)}\nbench: {failure}")


def collect(fabric: Fabric, sides: list[str], count: int, deadline: float) -> Runs:
    """The sides take turns, so that both meet the same machine."""
    runs: Runs = {side: [] for side in sides}
    took: dict[str, float] = {}
    for side in sides * count:
        started = time.monotonic()
        if side in took and started + took[side] > deadline:
            continue
        runs[side].append(run_once(fabric, side))
        took[side] = time.monotonic() - started
        values = ", ".join(f"{name} {figure.value:.6g}" for name, figure in runs[side][-1].items())
        print(f"{side}, run {len(runs[side])}, in {took[side]:.0f} s: {values}", file=sys.stderr)
    return runs


def medians(runs: list[Figures]) -> Figures:
    """Each figure keeps the counts of its own run, so of two middle ones the lower is taken."""
    return {name: statistics.median_low(run[name] for run in runs)
            for name in (runs[0] if runs else ())}


def show(value: float, unit: str) -> str:
    if unit == "s":
        return f"{value * 1000:.0f} ms" if value < 0.9995 else f"{value:.2f} s"
    return f"{value:.2f}%" if unit == "%" else f"{value:,.0f} {unit}".replace(" /", "/")


def bound(row: Row, ours: Figure, figures: Figures) -> str:
    if row.unit == "/s":
        return show(figures["bare paths"].value, row.unit)
    if row.unit != "s" or "bare SMPs" not in figures:
        return ""
    waiting = work.FAILOVER_TIMEOUT if row.ours == "freeze" else 0
    return show(waiting + ours.smps_in_time / figures["bare SMPs"].value, row.unit)


def cells(row: Row, smd: Figures, opensm: Figures) -> list[str]:
    theirs, ours = both = opensm.get(row.theirs), smd.get(row.ours)
    ratio = ""
    if ours and theirs:
        quotient = ours.value / theirs.value
        ratio = f"{quotient if row.unit == '/s' else 1 / quotient:.1f}x"
    timed = [figure if row.unit == "s" else None for figure in both]
    return [row.label, *(show(figure.value, row.unit) if figure else "" for figure in both), ratio,
            bound(row, ours, smd) if ours else "",
            *(f"{figure.smps:,}" if figure else "" for figure in timed),
            *(f"{figure.blocks:,}" if figure else "" for figure in timed)]


def report(fabric: Fabric, runs: Runs) -> None:
    smd, site, opensm = (medians(runs.get(side, [])) for side in SIDES)
    print(f"\n### {len(fabric.adapters):,} hosts, {len(fabric.switches):,} switches\n")
    rows = [row for row in (cells(row, smd | site, opensm) for row in ROWS) if any(row[1:])]
    for row in (HEADINGS, ["---"] + ["--:"] * (len(HEADINGS) - 1), *rows):
        print("|", " | ".join(row), "|")
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    print(f"\nRuns: {len(runs.get('smd', []))} of smd, {len(runs.get('opensm', []))} of OpenSM, "
          f"on {os.cpu_count()} CPUs ({cpu[1] if cpu else os.uname().machine}).")
    if smd:
        print(f"ibsim carried {smd['bare SMPs'].value:,.0f} SMPs a second.")
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--radix", type=int, nargs="+", default=[20, 36], choices=range(4, 58, 2),
                        metavar="N", help="of three-level fat trees (default: 20 and 36, which "
                                          "have 2,000 and 11,664 hosts)")
    parser.add_argument("--runs", type=int, default=3, choices=range(1, 100), metavar="N",
                        help="of which the median is shown (default: %(default)s)")
    parser.add_argument("--only", choices=SIDES, nargs="+", default=list(SIDES),
                        help="smd, smd with QoS and tenants, or OpenSM (default: all)")
    parser.add_argument("--minutes", type=float, default=20, metavar="N",
                        help="no run is repeated that would end later (default: %(default)s)")
    options = parser.parse_args()
    exit_on_signals()
    deadline = time.monotonic() + options.minutes * 60
    for radix in options.radix:
        fabric = generate.fat_tree(radix, 3)
        report(fabric, collect(fabric, options.only, options.runs, deadline))


if __name__ == "__main__":
    main()
