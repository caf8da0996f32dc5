"""Ports' counters, as smctl and Prometheus show them and as perfquery reads them."""

import re
import urllib.request

import pytest

from harness import process, wait_until

# perfquery's names and ours, and a value that fits the counter.
PLANTED = [
    ("SymbolErrorCounter", "symbol_errors", 60000),
    ("LinkErrorRecoveryCounter", "link_recoveries", 201),
    ("LinkDownedCounter", "link_downs", 202),
    ("PortRcvErrors", "receive_errors", 1003),
    ("PortRcvRemotePhysicalErrors", "remote_errors", 1004),
    ("PortRcvSwitchRelayErrors", "relay_errors", 1005),
    ("PortXmitDiscards", "transmit_discards", 1006),
    ("PortXmitConstraintErrors", "transmit_constraint_errors", 207),
    ("PortRcvConstraintErrors", "receive_constraint_errors", 208),
    ("LocalLinkIntegrityErrors", "integrity_errors", 9),
    ("ExcessiveBufferOverrunErrors", "buffer_overruns", 10),
    ("VL15Dropped", "vl15_drops", 1011),
    ("PortXmitWait", "transmit_waits", 3_000_000_012),
]
METRICS_PORT = 19472


def plant(sim, device, port, counter, value, attribute="PortCounters"):
    sim.console(f'PerformanceSet "{device}"[{port}] {attribute}.{counter}={value}')


def metrics_address(node):
    return f"{node.address.partition(':')[0]}:{METRICS_PORT}"


def scrape(node, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{metrics_address(node)}{path}", timeout=30) as answer:
        return answer.read().decode()


def row_of(node, name, port):
    return node.json("counters", f"name={name},port={port}", "--all")["counters"][0]


@pytest.fixture(scope="module")
def watching(make_module_sim, make_cluster):
    """A master, and a standby that has read every port."""
    cluster = make_cluster(make_module_sim(), 2, "perfmgr_sweep_time_s 1")
    for node in cluster.nodes:
        node.config = f"metrics_listen {metrics_address(node)}"
    master, (standby,) = cluster.start().master(), cluster.standbys()
    wait_until(lambda: "smd_switch_errors_total{" in scrape(standby, "/metrics"), "a pass")
    return cluster.sim, master, standby


def test_from_status_to_the_cable_in_two_commands(watching):
    sim, master, standby = watching
    plant(sim, "spine1", 2, "SymbolErrorCounter", 65535)
    plant(sim, "leaf3", 3, "PortXmitWait", 4_000_000_000)
    wait_until(lambda: "link-erring" in master.status()["alarm_counts"], "the alarm")

    status = standby.smctl("status", check=False)
    assert status.returncode == 1
    assert '"spine1" port 2 (to "leaf2" port 5) keeps counting symbol_errors' in status.stdout
    assert "Congested leaf3 port 3, to host11 port 1" in status.stdout
    shown = master.smctl("counters").stdout
    assert re.search(r"spine1 port 2 +leaf2 port 5 .* erring .*saturated: symbol_errors\n"
                     r"leaf3 port 3 +host11 port 1 .* congested ", shown)
    assert "is congested" in master.smctl("path", "host11", "host1").stdout
    assert master.json("counters")["reader"] == standby.name

    assert re.search(r'smd_link_erring\{name="spine1",.*peer="leaf2",peer_port="5"\} 1',
                     scrape(master, "/metrics"))
    every_port = scrape(standby, "/metrics/ports")
    process.run(["promtool", "check", "metrics"], stdin=every_port)
    assert every_port.count("\nsmd_port_errors_total{") == 2 * master.status()["subnet"]["links"]


def test_the_values_are_those_of_perfquery_and_none_is_cleared(watching):
    sim, master, _ = watching
    lid, = (node["lid"] for node in master.json("nodes", "name=leaf4")["nodes"])

    def perfquery(*flags):
        text = sim.tool("perfquery", *flags, lid, 4)
        return {name: int(value) for name, value in re.findall(r"^(\w+):\.+(\d+)$", text, re.M)}

    plant(sim, "leaf4", 4, "PortXmitData", 1 << 40, "PortCountersExtended")
    before = perfquery("-x")
    for theirs, _, value in PLANTED:
        plant(sim, "leaf4", 4, theirs, value)
    wait_until(lambda: row_of(master, "leaf4", 4)["totals"]["transmit_waits"], "a pass")

    totals, read, after = row_of(master, "leaf4", 4)["totals"], perfquery(), perfquery("-x")
    for theirs, ours, value in PLANTED:
        assert totals[ours] == read[theirs] == value, ours
    assert before["PortXmitData"] >= 1 << 40
    for theirs, ours, unit in [("PortXmitData", "transmit_bytes", 4),
                               ("PortRcvData", "receive_bytes", 4),
                               ("PortXmitPkts", "transmit_packets", 1),
                               ("PortRcvPkts", "receive_packets", 1)]:
        assert before[theirs] * unit <= totals[ours] <= after[theirs] * unit, ours
