"""The trial and smctl, where every adapter shows one virtual port that is running."""

import pytest

import live_site
from harness import OpenSM, Simulator, generate, wait_until
from live_site import hazards, trial

ON = "virt_enabled 2"


@pytest.fixture
def sim():
    with Simulator(generate.mixed(), vports=True) as started:
        yield started


def test_they_are_a_hazard_only_while_off_and_a_takeover_serves_them(sim, make_cluster):
    cluster = make_cluster(sim, 1)
    node, = cluster.nodes
    ports = sum(len(adapter.links) for adapter in sim.fabric.adapters)
    opensm = OpenSM(sim, node.host, "sweep_interval 0").wait_up()
    assert hazards(trial(sim, node.host))["virtual-ports"] == ports

    report = trial(sim, node.host, ON)
    assert set(hazards(report)) <= {"route-change"}
    assert report["sets"]["VirtualizationInfo"] == ports  # to reregister

    opensm.kill()
    cluster.config += f"\n{ON}"
    traffic = sim.traffic()
    cluster.start()
    wait_until(lambda: len(node.json("vports", "status=served")["vports"]) == ports, "all of them")
    assert (sim.traffic() - traffic).sets == live_site.forecast_sets(report)

    row, = node.json("vports", "name=host3")["vports"]
    assert (row["index"], row["state"], row["pkeys"]) == (1, "active", ["0xffff"])
    assert row["guid"] in node.smctl("vports").stdout
    explained = node.json("explain", row["guid"])
    assert (explained["guid"], explained["lid"]) == (row["physical_guid"], row["lid"])
    assert f"Its virtual port 1 ({row['guid']}) is in service" in str(explained["findings"])


def test_no_takeover_begins_while_a_member_could_not_hold_them(sim, make_cluster):
    OpenSM(sim, "host8", "sweep_interval 0", "-p", 1).wait_up()
    cluster = make_cluster(sim, 2, f"{ON}\nsm_priority 8\naccept_hazards route-change")
    first, second = cluster.nodes
    first.start()
    wait_until(lambda: "once every member has started" in str(first.status().get("alarms")),
               "the hazard")
    second.start()
    assert cluster.wait_settled().json("vports", "status=served")["vports"]
