"""Breaks a real three-node cluster again and again, under joins, leaves and changes of a tenant.

It runs in a network namespace of its own, where nftables cuts the management network. After each
round the cluster must settle, and every node must hold all that was acknowledged.
"""

import argparse
import os
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import disks
from harness import Cluster, Host, Node, Simulator, generate, process, tables, wait_until
from harness.load import Load
from harness.process import Failure
from harness.tenant_load import TenantLoad

UNSHARE = ["unshare", "--net"] + ["--map-root-user"] * (os.geteuid() != 0)


@contextmanager
def cut(sources: Sequence[Node], targets: Sequence[Node], both_ways: bool) -> Iterator[None]:
    """Silently drops the packets that sources send to targets."""
    def hosts(nodes: Sequence[Node]) -> str:
        return "{ " + ", ".join(node.address.partition(":")[0] for node in nodes) + " }"
    directions = [(sources, targets)] + [(targets, sources)] * both_ways
    rules = "".join(f"ip saddr {hosts(one)} ip daddr {hosts(other)} drop\n"
                    for one, other in directions)
    process.run(["nft", "-f", "-"], stdin="table ip cut {\nchain input {\n"
                f"type filter hook input priority 0\n{rules}}}\n}}\n")
    yield
    process.run(["nft", "delete", "table", "ip", "cut"])


def wait_until_unfit(node: Node) -> None:
    wait_until(lambda: bool(node.view()["unfit"]), f"{node.name} to rank last")


class Round:
    """One fault, and what must hold while it lasts. Each method undoes its fault."""

    def __init__(self, cluster: Cluster, load: Load, dice: random.Random, timeout_ms: int):
        self.cluster, self.load, self.dice, self.timeout_ms = cluster, load, dice, timeout_ms
        self.master = cluster.master()
        self.standbys = cluster.standbys()
        self.standby = dice.choice(self.standbys)
        self.seamless = False  # no request may fail
        self.in_doubt = False  # joins may be lost, since hosts are told to repeat them

    def _served_by(self, nodes: Sequence[Node]) -> None:
        self.cluster.wait_pointed_at(self.cluster.master(nodes))
        self.load.wait_for_joins()

    def _left_behind(self, nodes: Sequence[Node]) -> None:
        wait_until(lambda: not any(node.view()["in_sync"] for node in nodes), "leases to run out")
        self.load.wait_for_joins()
        if self.cluster.master() is not self.master:
            raise Failure("a cut of the management network alone changed the master")

    def kill_master(self) -> None:
        self.master.kill()
        self._served_by(self.standbys)

    def kill_standby(self) -> None:
        self.standby.kill()
        self._served_by([self.master])

    def restart_master_at_once(self) -> None:
        self.master.kill()
        self.master.start()

    def kill_all(self) -> None:
        for node in self.dice.sample(self.cluster.nodes, 3):
            node.kill()
        for node in self.dice.sample(self.cluster.nodes, 3):
            node.start()

    def freeze_master(self) -> None:
        self.master.freeze()
        self._served_by(self.standbys)
        self.master.thaw()

    def stall_master(self) -> None:
        """For about the timeout, so that thawing races with the takeover."""
        self.master.freeze()
        time.sleep(self.dice.uniform(0.3, 1.5) * self.timeout_ms / 1000)
        self.master.thaw()

    def freeze_standby(self) -> None:
        self.standby.freeze()
        self._served_by([self.master])
        self.standby.thaw()

    def cut_master(self) -> None:
        sides = self.dice.sample([[self.master], self.standbys], 2)
        with cut(sides[0], sides[1], both_ways=self.dice.random() < 0.5):
            self._left_behind(self.standbys)

    def cut_standby_and_kill_master(self) -> None:
        """The standby that kept up must be the one to take over."""
        others = [node for node in self.cluster.nodes if node is not self.standby]
        with cut([self.standby], others, both_ways=True):
            self._left_behind([self.standby])
            self.master.kill()
            self._served_by([node for node in self.standbys if node is not self.standby])

    def cut_master_and_kill_it(self) -> None:
        with cut([self.master], self.standbys, both_ways=True):
            self._left_behind(self.standbys)
            before = self.cluster.sim.traffic()
            self.kill_master()
        if (self.cluster.sim.traffic() - before).reregistrations < len(
                self.cluster.sim.fabric.adapters):
            raise Failure("a master that may lack joins did not ask every host to reregister")
        self.in_doubt = True

    def slow_masters_disk(self) -> None:
        with disks.syncs(disks.SLOW, [self.master]):
            wait_until(lambda: self.master.role() == "standby", "the slow master to hand over")
            self._served_by(self.standbys)

    def slow_standbys_disk_and_kill_master(self) -> None:
        with disks.syncs(disks.SLOW, [self.standby]):
            wait_until_unfit(self.standby)
            self.master.kill()
            self._served_by([node for node in self.standbys if node is not self.standby])

    def stall_all_logs_and_kill_master(self) -> None:
        with ExitStack() as stack:
            for node in self.cluster.nodes:
                stack.enter_context(node.log_stalled())
            wait_until_unfit(self.standby)
            self.kill_master()

    def hand_over(self) -> None:
        self.seamless = True
        self.dice.choice(self.cluster.nodes).smctl("handover", self.standby.name)
        self._served_by([self.standby])

    def stop_master(self) -> None:
        self.seamless = True
        self.master.stop()
        self._served_by(self.standbys)


FAULTS: list[Callable[[Round], None]] = [
    Round.kill_master, Round.freeze_master, Round.cut_master, Round.hand_over, Round.stop_master,
    Round.kill_standby, Round.freeze_standby, Round.stall_master, Round.restart_master_at_once,
    Round.cut_standby_and_kill_master, Round.cut_master_and_kill_it, Round.kill_all,
    Round.slow_masters_disk, Round.slow_standbys_disk_and_kill_master,
    Round.stall_all_logs_and_kill_master]


def play(this: Round, tenant: TenantLoad, fault: Callable[[Round], None]) -> None:
    cluster, load = this.cluster, this.load
    load.failures.clear()
    with load, tenant:
        tenant.wait_for_changes()
        load.wait_for_joins(this.dice.randint(1, 10))
        fault(this)
        load.wait_for_joins()
    if this.seamless and load.failures:
        raise Failure(f"a request failed: {load.failures[0]}")
    cluster.wait_pointed_at(cluster.start().master())
    if this.in_doubt:
        load.rejoin()
    cluster.wait_settled()
    wait_until(lambda: not any(node.view()["unfit"] for node in cluster.nodes), "all to be fit")
    for node in cluster.nodes:
        load.check(to=node.lid())
        tenant.check(node)
    if cluster.master().json("verify")["pkeys"]["different"]:
        raise Failure("a port's P_Keys are not those that it is granted")
    load.leave_strays()
    cluster.sim.check_no_crash()


def run(sim: Simulator, options: argparse.Namespace) -> None:
    partitions = sim.dir / "open.conf"
    partitions.write_text("Default=0x7fff, ipoib : ALL=full ;\n")
    cluster = Cluster(sim, 3, "\n".join([f"failover_timeout_ms {options.timeout_ms}",
                                         f"partition_config_file {partitions}",
                                         *options.config]))
    for node in cluster.nodes:
        node.pipe_log()
    disks.prepare(cluster.nodes)
    cluster.start()
    load, dice = Load(Host(sim), kept=50), random.Random(options.seed)
    managers = {sim.fabric[node.host].guid for node in cluster.nodes}

    def host_lids() -> dict[tuple[int, int], int]:
        return {key: lid for key, lid in tables.lids(sim).items() if key[0] not in managers}
    lids = host_lids()
    ports = [int(row["guid"], 16) for row in cluster.master().json("ports", "pkey=0x7fff")["ports"]]
    tenant = TenantLoad(cluster, ports, options.seed)
    faults = [fault for fault in FAULTS if fault.__name__ in (options.fault or fault.__name__,)]
    played: Counter[str] = Counter()
    for number in range(options.rounds):
        fault = faults[number] if number < len(faults) else dice.choice(faults)
        print(f"{time.strftime('%T')} round {number + 1}: {fault.__name__}", flush=True)
        play(Round(cluster, load, dice, options.timeout_ms), tenant, fault)
        if host_lids() != lids:
            raise Failure("a LID has changed")
        played[fault.__name__] += 1
    tables.check_routes(sim)
    print(f"{options.rounds} rounds passed, with {load.acknowledged} acknowledged joins and "
          f"{tenant.acknowledged} changes of a tenant: "
          + ", ".join(f"{count} {name}" for name, count in played.items()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200,
                        help="each fault once, and then at random (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="of the choice of faults")
    parser.add_argument("--fault", choices=[fault.__name__ for fault in FAULTS], metavar="NAME",
                        help="only this one: %(choices)s")
    parser.add_argument("--timeout-ms", type=int, default=500, help="failover_timeout_ms")
    parser.add_argument("--config", action="append", default=[], metavar="LINE",
                        help="a line for smd.conf")
    parser.add_argument("--outside", help=argparse.SUPPRESS)
    options = parser.parse_args()
    namespace = os.readlink("/proc/self/ns/net")
    if options.outside in (None, namespace):
        os.execvp(UNSHARE[0], [*UNSHARE, sys.executable, *sys.argv, "--outside", namespace])
    process.run(["ip", "link", "set", "lo", "up"])
    process.exit_on_signals()
    with Simulator(generate.mixed()) as sim:
        try:
            run(sim, options)
        except Failure as failure:
            print(f"{sim.logs(40)}\nFailed: {failure}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
