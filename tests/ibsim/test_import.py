"""smctl import-opensm, before smd has given out any LID and after."""

import json

import pytest

from harness import OpenSM, tables, wait_until

WANTED = {"host9": 0x65, "host10": 0x66, "host11": 0x1}


@pytest.fixture
def cache(sim):
    path = sim.dir / "guid2lid"
    path.write_text("".join(f"{sim.fabric[name].port_guid():#018x} {lid:#06x} {lid:#06x}\r\n\r\n"
                            for name, lid in WANTED.items()))
    return path


def lids_of_wanted(sim):
    lids = tables.lids(sim)
    return {name: lids.get((sim.fabric[name].guid, 1)) for name in WANTED}


@pytest.mark.parametrize("priority", [15, 0], ids=["that leads", "that stands by"])
def test_before_the_first_start_on_a_node(sim, make_cluster, cache, priority):
    cluster = make_cluster(sim, 2)
    node, other = cluster.nodes
    node.priority, other.priority = priority, 7
    done = node.smctl("import-opensm", cache, check=False)
    assert done.returncode == 3 and "--state-dir" in done.stderr

    words = ("import-opensm", cache, "--state-dir", node.state_dir)
    assert node.json(*words) == {"imported": 3, "known": 0, "skipped": [], "waiting": True}
    assert node.json(*words)["known"] == 3
    cluster.start()
    assert lids_of_wanted(sim) == WANTED
    wait_until(lambda: not any((each.state_dir / "waiting-lids").exists()
                               for each in cluster.nodes), "the LIDs to be stored")
    assert "3 of the 3 imported LIDs are stored" in node.log()


def test_while_standing_by_it_reaches_whichever_node_leads(sim, make_cluster):
    sim.unlink("host11")
    cluster = make_cluster(sim, 2)
    rival = OpenSM(sim, cluster.free_hosts[0], "sm_priority 15").wait_up()
    before = tables.lids(sim)
    asked, heir = (node.start() for node in cluster.nodes)
    wait_until(lambda: asked.view(heir).get("role") == asked.role() == "standby", "two standbys")

    absent, present = (sim.fabric[name].port_guid() for name in ("host11", "host10"))
    (sim.dir / "guid2lid").write_text(f"{absent:#x} 0x200 0x200\n{present:#x} 0x300 0x300\n")
    assert asked.json("import-opensm", sim.dir)["waiting"]
    wait_until(lambda: (heir.state_dir / "waiting-lids").exists(), "the other node to hear")
    assert "2 LIDs wait" in heir.smctl("status", check=False).stdout
    asked.kill()
    rival.kill()
    cluster.wait_settled()
    sim.relink("host11")
    wait_until(lambda: tables.lids(sim) == {**before, (sim.fabric["host11"].guid, 1): 0x200},
               "host11 to get its old LID, and no other to change")


def test_skipping_everything_is_a_failure(sim, make_cluster, cache):
    node = make_cluster(sim, 1).start().master()
    before = tables.lids(sim)
    for stopped in False, True:
        if stopped:
            node.stop()
        done = node.smctl("--json", "import-opensm", cache, "--state-dir", node.state_dir,
                          check=False)
        assert done.returncode == 1 and "nothing was imported" in done.stderr
        assert len(json.loads(done.stdout)["skipped"]) == 3
    node.cluster.start()
    assert tables.lids(sim) == before
