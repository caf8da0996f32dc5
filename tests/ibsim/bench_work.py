"""What the benchmark has each manager do. Times are those at which Sets reach the simulator."""

import random
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness import BIN, Cluster, Host, OpenSM, Simulator, mad, site, tables, wait_until
from harness.cluster import SUBNET_UP, Node
from harness.host import PERMISSIVE_LID
from harness.process import SOURCE, Failure
from harness.simulator import Traffic

TUNED = """routing_engine ftree
max_wire_smps 32
max_wire_smps2 32
sminfo_polling_timeout 100
polling_retry_number 2"""
# The keys of a site's file from NVIDIA's manager that smd acts on, and whose defaults differ.
NVIDIA = """qos TRUE
max_op_vls 2
m_key_lease_period 60
routing_engine ar_updn
max_wire_smps 32
virt_enabled 2"""
CLOSED = "Default=0x7fff, ipoib : ALL=limited, ALL_SWITCHES=full, SELF=full ;\n"
TENANTS = 100
FAILOVER_TIMEOUT = 0.5  # smd's default
PATIENCE = 600
QUIET = 0.5  # seconds without a Set
FLOOD_SECONDS = 1.5
BOUND_TRIES = 2  # of which the best counts
IDLE_SECONDS = 10  # one light sweep falls into them
SM_INFO = 0x20
PATH_BY_LID = 0x30  # DLID and SLID


class Figure(NamedTuple):
    value: float
    smps: int = 0
    smps_in_time: int = 0  # without those that followed the timed part
    blocks: int = 0  # of forwarding tables, written


Figures = dict[str, Figure]


class Span(NamedTuple):
    """What was sent from `started` until the work was done."""

    started: float
    sent: Traffic

    def until(self, moment: float, smps_in_time: int) -> Figure:
        """A standby's polls, which never end, are not counted."""
        sent = self.sent
        return Figure(moment - self.started, sent.total - sent.gets[SM_INFO], smps_in_time,
                      sent.sets[mad.LINEAR_FORWARDING] + sent.sets[mad.MULTICAST_FORWARDING])

    def until_last_set(self) -> Figure:
        return self.until(max(self.sent.last_set.values()), self.sent.total_at_last_set)

    def until_last_route(self) -> Figure:
        return self.until(self.sent.last_set[mad.LINEAR_FORWARDING], self.sent.total_at_last_set)

    def until_last_host(self) -> Figure:
        if not self.sent.reregistrations:
            raise Failure("no host was told to reregister")
        return self.until(self.sent.last_reregistration, self.sent.total_at_last_reregistration)


def timed(sim: Simulator, begin: Callable[[], object], done: Callable[[], object]) -> Span:
    """Waits until Sets have ceased and `done` holds, which must send no SMP of its own."""
    before, started = sim.traffic(), time.monotonic()
    begin()
    while time.monotonic() < started + PATIENCE:
        time.sleep(QUIET / 2)
        sent = sim.traffic() - before
        if sent.sets and time.monotonic() > max(sent.last_set.values()) + QUIET and done():
            return Span(started, sim.traffic() - before)
    raise Failure("the manager did not finish")


def check_pointed_at(sim: Simulator, lid: int) -> None:
    if (found := tables.sm_lids(sim)) != {lid}:
        raise Failure(f"the master has LID {lid}, but ports point at {found}")


def flood(sim: Simulator, requests: list[bytes], lid: int, window: int,
          seconds: float = FLOOD_SECONDS) -> Figure:
    (sim.dir / "requests").write_bytes(b"".join(requests))
    return Figure(float(sim.tool(BIN / "mad_flood", "requests", lid, window, seconds)))


def path_rate(sim: Simulator, lid: int) -> Figure:
    """IPoIB's request, for destinations all over the fabric, 16 at a time."""
    names = random.Random(1).choices([host.name for host in sim.fabric.adapters], k=10000)
    with Host(sim) as host:
        requests = [host.path_request(name) for name in names]
    return flood(sim, requests, lid, 16)


def lid_path_rate(sim: Simulator, lid: int) -> Figure:
    """The same by LID, as saquery asks. Both managers leave no LID out."""
    source = tables.own_lid(sim, sim.default_host)
    records = (mad.Path(dlid=destination, slid=source) for destination
               in random.Random(1).choices(range(1, len(sim.fabric.devices) + 1), k=10000))
    return flood(sim, [mad.sa_request(mad.GET, mad.PATH_RECORD, PATH_BY_LID, record.pack())
                       for record in records], lid, 16)


def path_rates(sim: Simulator, lid: int, prefix: str = "") -> Figures:
    return {f"{prefix}paths": path_rate(sim, lid), f"{prefix}LID paths": lid_path_rate(sim, lid)}


def repair(sim: Simulator, done: Callable[[], object]) -> Figure:
    """Pulls the last uplink of the last leaf."""
    leaf = sim.fabric[sim.fabric.adapters[-1].links[1].peer]
    route = next(route for name, _, route in tables.routes(sim.fabric, sim.default_host)
                 if name == leaf.name)

    def in_use() -> bool:
        table = sim.tool("ibroute", "-n", "-D", ",".join(map(str, [0, *route])))
        return f" {leaf.ports:03} " in table
    used_before = in_use()
    figure = timed(sim, lambda: sim.unlink(leaf.name, leaf.ports), done).until_last_set()
    if not used_before or in_use():
        raise Failure("the failed link did not leave the routes")
    return figure


def opensm(sim: Simulator) -> Figures:
    managers: list[OpenSM] = []

    def start() -> None:
        managers.append(OpenSM(sim, sim.fabric.spread_hosts()[len(managers)], TUNED))
    figures = {"bring-up": timed(sim, start, lambda: managers[0].has_swept()).until_last_set(),
               **path_rates(sim, managers[0].lid())}
    start()
    first, second = managers
    wait_until(first.has_swept, "OpenSM to finish its sweep", PATIENCE)
    wait_until(lambda: tables.sm_state(sim, second.lid()) == "standby", "a standby", PATIENCE)
    second.has_swept()
    figures["memory"] = Figure(first.process.peak_memory() / 2**20)
    span = timed(sim, first.process.kill, second.has_swept)
    figures |= {"kill": span.until_last_host(), "kill, last Set": span.until_last_set()}
    check_pointed_at(sim, second.lid())
    figures["repair"] = repair(sim, second.has_swept)
    return figures


def new_cluster(sim: Simulator, config: str = "") -> Cluster:
    """Two nodes, with the environment that the systemd unit gives them."""
    unit = (SOURCE / "packaging/smd.service.in").read_text()
    cluster = Cluster(sim, 2, config)
    for node in cluster.nodes:
        node.env = dict(re.findall(r"^Environment=(\w+)=(.*)$", unit, re.M))
    return cluster


def bring_up(cluster: Cluster) -> Figure:
    span = timed(cluster.sim, lambda: [node.start() for node in cluster.nodes],
                 lambda: any(SUBNET_UP in node.log() for node in cluster.nodes))
    wait_healthy(cluster)
    return span.until_last_set()


def wait_healthy(cluster: Cluster) -> Node:
    """Starts a node that was killed again, and returns the master."""
    master = cluster.start(PATIENCE).master()
    wait_until(lambda: master.smctl("status", check=False).returncode == 0, "health", PATIENCE)
    return master


def take_over(cluster: Cluster, fault: Callable[[Node], object]) -> Span:
    old, (new,) = cluster.master(), cluster.standbys()
    time.sleep(QUIET)  # a master dies at rest, not in the wake of the last measurement
    ups = new.log().count(SUBNET_UP)
    span = timed(cluster.sim, lambda: fault(old), lambda: new.log().count(SUBNET_UP) > ups)
    check_pointed_at(cluster.sim, new.lid())
    return span


def kill(node: Node) -> None:
    node.process.kill()


def cpu_seconds(node: Node) -> float:
    threads = Path(f"/proc/{node.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def idle(cluster: Cluster) -> Figures:
    def stored() -> int:
        return sum(file.stat().st_size for node in nodes for file in node.state_dir.iterdir())
    nodes = [cluster.master(), *cluster.standbys()]
    size, before = stored(), [cpu_seconds(node) for node in nodes]
    time.sleep(IDLE_SECONDS)
    master, standby = (Figure((cpu_seconds(node) - used) * 100 / IDLE_SECONDS)
                       for node, used in zip(nodes, before))
    return {"idle master": master, "idle standby": standby, "growth": Figure(stored() - size)}


def take_over_moving_lid(cluster: Cluster) -> Figure:
    lid = len(cluster.sim.fabric.devices) + 2
    cluster.config = f"master_sm_lid {lid}"
    for node in cluster.nodes:
        node.write_config()
    cluster.master().smctl("config", "apply")
    wait_healthy(cluster)
    check_pointed_at(cluster.sim, lid)
    return take_over(cluster, kill).until_last_route()


def bare_ibsim(sim: Simulator, host: str) -> Figures:
    """The SMPs, and the SA queries, that ibsim carries in a second when a manager does no work."""
    gets = [mad.directed_get(mad.PORT_INFO, port, route)
            for _, port, route in tables.routes(sim.fabric, sim.default_host)]
    smps = max(flood(sim, gets, PERMISSIVE_LID, 32) for _ in range(BOUND_TRIES))
    echo = sim.spawn("echo", [BIN / "mad_flood", "--echo"], host)
    wait_until(lambda: "ready" in echo.log(), "the echo to start")
    lid = tables.own_lid(sim, host)
    return {"bare SMPs": smps, "bare paths": max(path_rate(sim, lid) for _ in range(BOUND_TRIES))}


def smd(sim: Simulator) -> Figures:
    cluster = new_cluster(sim)
    figures = {"bring-up": bring_up(cluster), **idle(cluster),
               **path_rates(sim, cluster.master().lid()),
               **path_rates(sim, cluster.standbys()[0].lid(), "standby ")}
    peaks = [node.process.peak_memory() for node in cluster.nodes]
    span = take_over(cluster, kill)
    figures |= {"kill": span.until_last_host(), "kill, last Set": span.until_last_set()}
    master = wait_healthy(cluster)
    figures["repair"] = repair(sim, lambda: not master.status()["subnet"]["busy"])
    master.smctl("cabling", "accept")
    wait_healthy(cluster)
    peaks += [node.process.peak_memory() for node in cluster.nodes]
    figures["memory"] = Figure(max(peaks) / 2**20)
    figures["freeze"] = take_over(cluster, Node.freeze).until_last_host()
    master.kill()
    wait_healthy(cluster)
    figures["moving"] = take_over_moving_lid(cluster)
    master = cluster.master()
    master.kill()
    return figures | bare_ibsim(sim, master.host)


def join_every_host(cluster: Cluster, pkeys: dict[int, int]) -> None:
    """Each port GUID joins the broadcast groups of the default partition and of its own."""
    master, requests = cluster.master(), []
    lids = {int(row["guid"], 16): row["lid"] for row in master.json("lids")["lids"]}
    for guid, own in pkeys.items():
        for pkey in 0xffff, 0x8000 | own:
            record = mad.Member(mad.ipoib_group(0xffffffff, pkey), mad.gid(guid), pkey=pkey,
                                scope_and_state=1)
            request = mad.sa_request(mad.SET, mad.MEMBER_RECORD, mad.BROADCAST_JOIN, record.pack())
            requests.append(mad.as_if_from(lids[guid], request))
    flood(cluster.sim, requests, master.lid(), 16, seconds=0)
    joined = sum(group["members"] for group in master.json("groups")["groups"])
    if joined != len(requests):
        raise Failure(f"{len(requests)} joins made {joined} memberships")


def smd_at_a_site(sim: Simulator) -> Figures:
    """A takeover with QoS, tenants and IPoIB."""
    cluster = site.give_partitions(new_cluster(sim, NVIDIA), CLOSED)
    bring_up(cluster)
    guids = [host.port_guid() for host in sim.fabric.adapters]
    pkeys = {guid: 1 + at * TENANTS // len(guids) for at, guid in enumerate(guids)}
    master = cluster.master()
    for pkey in sorted(set(pkeys.values())):
        master.smctl("partition", "create", f"tenant{pkey}", pkey)
        master.smctl("partition", "add", f"tenant{pkey}",
                     *(f"{guid:#x}" for guid, own in pkeys.items() if own == pkey))
    join_every_host(cluster, pkeys)
    wait_until(lambda: not master.status()["subnet"]["busy"], "the trees", PATIENCE)
    span = take_over(cluster, kill)
    if tables_written := set(span.sent.sets) - {mad.PORT_INFO}:
        raise Failure(f"the takeover wrote the attributes {sorted(tables_written)}")
    return {"site": span.until_last_set()}
