"""Makes a folder of tests/stores/: a real cluster's store, with records of every table."""

import argparse
import shutil
import struct
from pathlib import Path

from harness import BIN, Cluster, Fabric, Host, Node, Simulator, mad, process, wait_until

INFORM_INFO, GUID_INFO_RECORD, SERVICE_RECORD, INFORM_INFO_RECORD = 0x03, 0x30, 0x31, 0xf3
GROUP_CREATED = 66
FOR_EVER = 0xffffffff
ALIAS = 0x0200_0000_00a1_1a50


def fabric() -> Fabric:
    made = Fabric()
    for switch in ("left", "right"):
        made.add_switch(switch, 4)
    for number, switch in enumerate(("left", "right") * 2, 1):
        made.add_host(f"host{number}", switch)
    made.connect("left", "right")
    made.connect("left", "right")
    return made


def service_request(host: Host, lease: int) -> bytes:
    record = struct.pack(">Q16sH2xI16x64s", 0x42, host.gid, 0xffff, lease, b"storage")
    return mad.sa_request(mad.SET, SERVICE_RECORD, 0x57, record)


def register(host: Host) -> None:
    """The host answers no Report, so the notice of its last group stays in the store."""
    def write(attribute: int, mask: int, record: bytes) -> None:
        assert host.ask(mad.sa_request(mad.SET, attribute, mask, record)).status == 0

    assert host.ask(service_request(host, FOR_EVER)).status == 0
    write(GUID_INFO_RECORD, 0x23, struct.pack(">H14xQ", host.lid(), ALIAS))
    host.join(mad.ipoib_group(2))
    host.leave(mad.ipoib_group(2))
    write(INFORM_INFO, 0, struct.pack(">16xH4xBBHHII", 0xffff, 1, 1, 0xffff, GROUP_CREATED,
                                      1 << 8 | 20, 0xffffff))
    host.join(mad.ipoib_group(1))


def make_verdict(sim: Simulator, master: Node) -> None:
    """The link stays erring, since its counter has run up to the maximum."""
    wait_until(lambda: bool(master.status()["counters"]["ports"]), "a pass over the counters")
    for counter in ("SymbolErrorCounter=65535", "PortXmitWait=4000000000"):
        sim.console(f'PerformanceSet "left"[1] PortCounters.{counter}')
    wait_until(lambda: "link-erring" in master.status()["alarm_counts"], "a verdict")


def make_tenants(node: Node) -> None:
    node.smctl("partition", "create", "blue", "0x10", "--mtu", 1024, "--rate", "10G", "--sl", 1)
    node.smctl("partition", "add", "blue", "host3", "--index0")
    node.smctl("partition", "add", "blue", "0x0200000000000001", "--limited")


def fill(sim: Simulator) -> Path:
    """Returns the state directory of a node that has been killed."""
    config = "failover_timeout_ms 1000\nvirt_enabled 2\nperfmgr_sweep_time_s 1"
    cluster = Cluster(sim, 2, config).start()
    master, (standby,) = cluster.master(), cluster.standbys()
    cluster.config += "\nsweep_interval 20"
    master.write_config()
    master.smctl("config", "apply")
    master.smctl("quarantine", "set", "left/4", "--reason", "symbol errors")
    master.smctl("switch", "drain", "right", "--reason", "new firmware", "--yes")
    master.smctl("drain", standby.name)
    sim.unlink("host4")
    wait_until(lambda: bool(master.json("lids", "present=false")["lids"]), "the host to leave")
    wait_until(lambda: bool(master.json("events", "kind=host.gone")["events"]), "its event")
    wait_until(lambda: bool(master.json("vports")["vports"]), "the virtual ports")
    make_verdict(sim, master)
    make_tenants(master)
    master.smctl("token", "create", "viewer", "--read-only")
    standby.kill()

    # Removals are kept while a node is away.
    master.smctl("partition", "remove", "blue", "0x0200000000000002")
    master.smctl("partition", "create", "red", "0x11")
    master.smctl("partition", "delete", "red")
    master.smctl("token", "create", "former")
    master.smctl("token", "revoke", "former")
    register(Host(sim))
    master.kill()

    # Alone, it stays in doubt until the other's lease must have run out.
    master.start()
    wait_until(lambda: "\ndoubt " in records(master.state_dir), "doubt")
    master.kill()
    return master.state_dir


def records(state_dir: Path) -> str:
    return process.run([BIN / "store_formats", state_dir], check=False).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="tests/stores/N, which must not exist")
    folder = parser.parse_args().folder.resolve()
    if folder.exists():
        parser.error(f"{folder} exists, and a released fixture never changes")
    with Simulator(fabric(), vports=True) as sim:
        state_dir = fill(sim)
        folder.mkdir()
        shutil.copyfile(state_dir / "store.mdb", folder / "store.mdb")
        process.run([BIN / "smctl", "backup", folder / "backup.smd", "--state-dir", state_dir])
        (folder / "records.txt").write_text(records(state_dir))


if __name__ == "__main__":
    main()
