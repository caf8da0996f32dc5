"""Runs three smd nodes on a simulated fabric, kills the master, and shows what survives."""

import argparse
import os
import shlex
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

from harness import BIN, Cluster, Fabric, Host, Node, Simulator, api, dump, generate, mad, tables
from harness.process import Failure, exit_on_signals

NODES, CLIENTS = 3, 3
PATIENCE = 300  # seconds; enough for the largest fabric on a slow machine
BROADCAST_GBPS = 10
LANE_GBPS = {"SDR": 2.5, "DDR": 5, "QDR": 10, "FDR10": 10, "FDR": 14, "EDR": 25, "HDR": 50,
             "NDR": 100, "XDR": 200}


def step(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n== {text}")


def expect(holds: bool, claim: str) -> None:
    if not holds:
        raise Failure(f"it is not true that {claim}")
    print(f"  ok: {claim}")


def fast_hosts(fabric: Fabric, names: list[str]) -> list[str]:
    """Those that can join the broadcast group, the fastest first."""
    def gbps(name: str) -> float:
        lanes, _, generation = fabric[name].links[1].speed.partition("x")
        return int(lanes) * LANE_GBPS[generation]
    return sorted((name for name in names if gbps(name) >= BROADCAST_GBPS), key=gbps, reverse=True)


def make_room(fabric: Fabric) -> None:
    """Adds hosts to a fabric that has too few for the managers, the clients and the tools."""
    lacking = NODES + CLIENTS + 1 - len(fast_hosts(fabric, fabric.spread_hosts()))
    for number, switch in zip(range(lacking), cycle(fabric.switches)):
        fabric.add_host(f"demo{number + 1}", switch.name)
    if lacking > 0:
        print(f"  Added {lacking} hosts, to run the managers and clients on.")


def describe(fabric: Fabric) -> None:
    ends = Counter(link.speed for device in fabric.devices.values()
                   for link in device.links.values())
    switches = "1 switch" if len(fabric.switches) == 1 else f"{len(fabric.switches):,} switches"
    print(f"  {switches}, {len(fabric.adapters):,} adapters; links: "
          + ", ".join(f"{count // 2:,} {speed}" for speed, count in ends.most_common()))
    if any(speed.endswith(("NDR", "XDR")) for speed in ends):
        print("  ibsim has no NDR or XDR, so those links run at HDR.")


def show_status(node: Node) -> None:
    print(f"\n{node.name}$ smctl status")
    print(node.smctl("status", check=False).stdout, end="")


def bring_up(sim: Simulator) -> Cluster:
    step(f"Starting {NODES} smd nodes")
    cluster = Cluster(sim, NODES)
    for node in cluster.nodes:
        api.serve(node)
    started = time.monotonic()
    master = cluster.start(PATIENCE).master()
    print(f"  The subnet is up and the standbys in sync after {time.monotonic() - started:.1f} s.")
    expect(tables.all_active(sim), "iblinkinfo finds every link Active")
    show_status(master)
    return cluster


def ask_standby(cluster: Cluster, host: Host) -> None:
    standby = cluster.standbys()[0]
    lid, fabric = standby.lid(), cluster.sim.fabric
    step(f"Asking the standby {standby.name}, at LID {lid}, for the rates of paths from "
         + fabric[host.name].description)
    one_of_each = {fabric[name].links[1].speed: name for name in cluster.free_hosts}
    same = True
    for speed, name in one_of_each.items():
        path = host.path(name, to=lid)
        same &= path == host.path(name)
        print(f"  to {fabric[name].description:<28} {speed:>7} link  {path.gbps:>4g} Gb/s")
    expect(same, "the master gives the same answers")


def join_groups(cluster: Cluster, hosts: list[Host]) -> set[mad.Member]:
    step(f"Joining {len(hosts)} hosts to multicast groups, as Linux does")
    for count, host in enumerate(hosts, 1):
        for number in range(1, count + 1):
            host.join(mad.ipoib_group(number))
    members = set(hosts[0].members())
    show_groups(members)
    cluster.wait_settled(timeout=PATIENCE)
    return members


def show_groups(members: set[mad.Member]) -> None:
    for (mlid, mgid), count in sorted(Counter((row.mlid, row.mgid) for row in members).items()):
        print(f"  MLID {mlid:#x}  {mad.gid_text(mgid):<28} members: {count}")


def kill_master(cluster: Cluster, host: Host, members: set[mad.Member]) -> None:
    sim, old = cluster.sim, cluster.master()
    step(f"Killing the master, {old.name}, with SIGKILL")
    lids = tables.lids(sim)
    seconds, sent = cluster.time_takeover(old.kill, PATIENCE)
    new = cluster.wait_settled(timeout=PATIENCE)
    print(f"  Takeover time: {seconds * 1000:.0f} ms, from the kill until the last port pointed "
          f"at {new.name}.")
    expect(tables.lids(sim) == lids, f"none of the {len(lids):,} LIDs has changed")
    expect(not sent.sets[mad.LINEAR_FORWARDING] + sent.sets[mad.MULTICAST_FORWARDING],
           "no forwarding block was written")
    after = set(host.members())
    expect(after == members, "the groups are intact, with their MLIDs and members")
    show_groups(after)
    show_status(new)


def write_script(path: Path, *lines: str) -> None:
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)


def explain_keeping(cluster: Cluster) -> None:
    sim = cluster.sim
    step("Restarting the killed node, and leaving everything running")
    master = cluster.start(PATIENCE).master()
    settings = {**sim.environment(), "PATH": os.environ["PATH"]}
    write_script(sim.dir / "on-fabric", f"cd {sim.dir}", "exec " + shlex.join(
        ["env", *(f"{name}={value}" for name, value in settings.items())]) + ' "$@"')
    write_script(sim.dir / "smctl", "exec " + shlex.join(
        [str(BIN / "smctl"), "--socket", str(cluster.standbys()[0].socket)]) + ' "$@"')
    lids = [node.lid() for node in cluster.nodes]
    host, port = api.endpoint(cluster.standbys()[0])
    token = master.json("token", "create", "demo", "--read-only")["token"]
    print(f"""
  The page is at http://{host}:{port}/
  Sign in as demo, with the password {token}
  From another machine, run ssh -L 8080:{host}:{port} to this one, and open http://localhost:8080/

  cd {sim.dir}
  ./smctl status
  ./smctl path {lids[0]} {lids[1]}
  ./smctl handover
  ./on-fabric sminfo
  ./on-fabric saquery -g
  ./on-fabric ibtracert {lids[0]} {lids[1]}
  kill -9 {master.process.pid}  # {master.name}, now the master; the logs are sm*.log

To end it all and remove the files: kill {os.getpid()}""")


def show(fabric: Fabric, keep: Callable[[], None] | None) -> int:
    step("Starting a simulated fabric")
    make_room(fabric)
    describe(fabric)
    with Simulator(fabric) as sim:
        try:
            cluster = bring_up(sim)
            spare = fast_hosts(fabric, [*cluster.free_hosts, sim.default_host])
            hosts = [Host(sim, name) for name in spare[:CLIENTS]]
            ask_standby(cluster, hosts[0])
            kill_master(cluster, hosts[0], join_groups(cluster, hosts))
            sim.check_no_crash()
            if keep:
                for host in hosts:
                    host.close()
                explain_keeping(cluster)
                keep()
        except Failure as failure:
            print(f"{sim.logs(20)}\nThe demo failed: {failure}", file=sys.stderr)
            return 1
    return 0


def fork_keeper() -> Callable[[], None]:
    """Returns in a child, which owns the processes. The parent exits when the child calls back."""
    from_child, to_parent = os.pipe()
    if child := os.fork():
        os.close(to_parent)
        try:
            kept = os.read(from_child, 1)
        except SystemExit:
            os.kill(child, signal.SIGTERM)
            kept = b""
        sys.exit(0 if kept else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.setsid()

    def keep() -> None:
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        os.write(to_parent, b".")
        signal.pause()
    return keep


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="the output of ibnetdiscover")
    parser.add_argument("--keep", action="store_true", help="leave it running afterwards")
    options = parser.parse_args()
    try:
        fabric = dump.load(options.file) if options.file else generate.mixed()
    except (OSError, dump.DumpError) as error:
        sys.exit(f"demo: {error}")
    exit_on_signals()
    sys.stdout = open(sys.stdout.fileno(), "w", buffering=1, errors="replace", closefd=False)
    try:
        return show(fabric, fork_keeper() if options.keep else None)
    except Failure as failure:  # of the simulator itself
        sys.exit(f"demo: {failure}")


if __name__ == "__main__":
    sys.exit(main())
