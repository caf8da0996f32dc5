"""smd and OpenSM on one fabric, in both directions."""

import pytest

from harness import OpenSM, mad, tables, wait_until

QUICK = "sminfo_polling_timeout 500\npolling_retry_number 4"


def wait_for_states(sim, wanted):
    wait_until(lambda: {sm: tables.sm_state(sim, sm.lid()) for sm in wanted} == wanted,
               f"SM states {list(wanted.values())}")


def wait_pointed_at(sim, manager):
    wait_until(lambda: tables.sm_lids(sim) == {manager.lid()}, "every port to move")


def test_smd_stands_by_under_opensm_and_takes_over_when_it_dies(sim, make_cluster, host):
    opensm = OpenSM(sim, "host8", QUICK, "-p", 10).wait_up()
    lids, cluster = tables.lids(sim), make_cluster(sim, 2)
    for node in cluster.nodes:
        node.start()
    wait_for_states(sim, {opensm: "master", **dict.fromkeys(cluster.nodes, "standby")})
    opensm.kill()
    before = sim.traffic()
    wait_pointed_at(sim, cluster.wait_settled())
    assert tables.lids(sim) == lids
    assert (sim.traffic() - before).reregistrations >= len(sim.fabric.adapters)
    assert host.path("host2").gbps == 200 and host.join_broadcast().mlid


def test_opensm_hands_a_live_fabric_over_and_takes_it_back(sim, make_cluster):
    opensm = OpenSM(sim, "host8", QUICK, "-p", 1).wait_up()
    lids, cluster = tables.lids(sim), make_cluster(sim, 2, "sm_priority 8")
    master = cluster.start().master()
    wait_for_states(sim, {opensm: "standby", master: "master"})
    wait_pointed_at(sim, master)
    assert tables.lids(sim) == lids
    tables.wait_for_routes(sim)
    for node in [*cluster.standbys(), master]:
        node.stop()
    wait_pointed_at(sim, opensm)
    assert tables.lids(sim) == lids


def test_a_higher_ranked_opensm_stays_a_standby(sim, cluster):
    master = cluster.master()
    opensm = OpenSM(sim, "host8", QUICK, "-p", 15)
    wait_until(lambda: "standby" in [sm["role"] for sm in master.status()["other_sms"]], "OpenSM")
    polls = sim.traffic().gets[mad.SM_INFO]
    wait_until(lambda: sim.traffic().gets[mad.SM_INFO] > polls + 100, "many more polls")
    assert not sim.traffic().sets[mad.SM_INFO]
    wait_for_states(sim, {opensm: "standby", master: "master"})


@pytest.mark.parametrize("priority", [1, 15])
def test_opensm_gets_the_fabric_by_the_operators_word_and_keeps_it(sim, make_cluster, priority):
    cluster = make_cluster(sim, 2, "sm_priority 8").start()
    lids, master, (standby,) = tables.lids(sim), cluster.master(), cluster.standbys()
    opensm = OpenSM(sim, "host8", QUICK, "-p", priority)
    for wrong, why in ((0x1234, "no subnet manager"), (standby.guid, "a member"), ("x", "GUID")):
        assert why in master.smctl("handover", "--to", wrong, check=False).stderr
    wait_until(lambda: not standby.smctl("handover", "--to", hex(opensm.guid), "--dry-run",
                                         check=False).returncode, "OpenSM to stand by")
    assert standby.json("handover", "--to", hex(opensm.guid))["from"] == master.name
    opensm.wait_up()
    wait_pointed_at(sim, opensm)
    wait_for_states(sim, {opensm: "master", **dict.fromkeys(cluster.nodes, "inactive")})
    assert tables.lids(sim) == lids

    opensm.kill()
    wait_pointed_at(sim, cluster.wait_settled())
    assert tables.lids(sim) == lids


def test_a_lower_ranked_opensm_stays_a_standby_through_a_takeover(sim, make_cluster):
    cluster = make_cluster(sim, 2, "sm_priority 8").start()
    opensm = OpenSM(sim, "host8", QUICK, "-p", 1)
    wait_for_states(sim, {opensm: "standby"})
    cluster.time_takeover(cluster.master().kill)
    wait_for_states(sim, {opensm: "standby", cluster.master(): "master"})
    assert "Entering MASTER" not in opensm.process.log()


@pytest.mark.parametrize("ours, theirs", [
    ("allowed_sm_guids 0x1", ""), ("sm_key 0x77", "sm_key 0")], ids=["not allowed", "another key"])
def test_a_stray_opensm_is_named_and_never_handed_the_fabric(sim, make_cluster, ours, theirs):
    master = make_cluster(sim, 2, ours).start().master()
    opensm = OpenSM(sim, "host8", f"{QUICK}\n{theirs}", "-p", 15)

    def alarmed():
        done = master.smctl("--json", "status", check=False)
        return done.returncode == 1 and f"{opensm.guid:016x}" in done.stdout
    wait_until(alarmed, "status to name the stray SM")
    opensm.wait_for_log("Entering STANDBY")
    assert tables.sm_state(sim, master.lid()) == "master"
    assert tables.sm_lids(sim) == {master.lid()}


def test_sminfo_disables_a_standby_and_enables_it_again(sim, make_cluster):
    cluster = make_cluster(sim, 2).start()
    standby, = cluster.standbys()
    for modifier, state in ((3, "inactive"), (4, "standby"), (5, "standby")):
        sim.tool("sminfo", "--state", 3, standby.lid(), modifier)
        wait_for_states(sim, {standby: state})
    assert cluster.wait_settled() is not standby
