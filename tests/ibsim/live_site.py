"""A fabric that OpenSM runs, and what a trial and a takeover do to it, as seen from outside."""

import json
from collections import Counter
from typing import Any, NamedTuple

import grants
from harness import BIN, Simulator, tables
from harness.fabric import Device

ATTRIBUTES = {
    "SwitchInfo": 0x12, "GUIDInfo": 0x14, "PortInfo": 0x15, "P_KeyTable": 0x16,
    "SLtoVLMappingTable": 0x17, "VLArbitrationTable": 0x18, "LinearForwardingTable": 0x19,
    "MulticastForwardingTable": 0x1b, "ExtendedPortInfo": 0x90, "VirtualizationInfo": 0xb0,
    "VPortInfo": 0xb1, "VPortPKeyTable": 0xb6}


def trial(sim: Simulator, host: str, config: str = "") -> Any:
    """Runs one, which must send no Set, and returns its report."""
    path = sim.dir / "trial.conf"
    path.write_text(f"state_dir {sim.dir / 'trial.state'}\n{config}\n")
    before = sim.traffic()
    done = sim.run(BIN / "smd", "--trial", "-F", path, "--json", host=host, check=False,
                   timeout=900)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["safe"] else 1)
    assert not (sim.traffic() - before).sets
    assert not (sim.dir / "trial.state").exists()
    return report


def hazards(report: Any) -> dict[str, int]:
    return {hazard["name"]: hazard["count"] for hazard in report["hazards"]}


def changes(report: Any) -> dict[str, int]:
    return {change["name"]: change["count"] for change in report["changes"]}


def forecast_sets(report: Any) -> Counter[int]:
    return +Counter({ATTRIBUTES[name]: count for name, count in report["sets"].items()})


def _is_host(device: Device) -> bool:
    return "Aggregation Node" not in device.description


def host_routes(sim: Simulator) -> dict[tuple[int, int], int]:
    """The exit for each switch's GUID and LID that packets from one host to another meet."""
    seen, exits = tables.discover(sim), tables.unicast(sim)
    hosts = [device for device in seen.adapters if _is_host(device)]
    leaves = {link.peer for host in hosts for link in host.links.values()}
    routes = {}
    for lid in (lid for host in hosts for lid in host.lids.values()):
        for name in leaves:
            while (switch := seen[name]).is_switch and (switch.guid, lid) not in routes:
                routes[switch.guid, lid] = exit = exits[switch.guid].get(lid, 0)
                name = switch.links[exit].peer if exit else name
    return routes


class State(NamedTuple):
    """What a takeover with no hazard must leave as it is."""

    lids: dict[tuple[int, int], int]
    links: dict[tuple[int, int], tuple[int, int]]  # state and VLs
    pkeys: dict[grants.Place, list[int]]
    routes: dict[tuple[int, int], int]


def state(sim: Simulator) -> State:
    ports = tables.end_ports(sim)
    return State({key: port.lid for key, port in ports.items()},
                 {key: (port.state, port.vls) for key, port in ports.items()},
                 grants.pkey_tables(sim), host_routes(sim))
