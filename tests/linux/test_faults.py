"""Every fault of the manual's table, as hosts see it, with and without master_sm_lid."""

import pytest

from bed import FAULTS, Pair, Witness

# The fault, and who then leads. Those that leave the master in doubt come last: for 45 s after one,
# a successor asks hosts to rejoin even with master_sm_lid.
SURE = {
    "kill": "standby", "power": "standby", "handover": "standby", "terminate": "standby",
    "freeze": "standby", "cable": "standby", "switch": "standby", "failed_disk": "standby",
    "hung_disk": "standby", "network": "master", "network_one_way": "master",
    "stalled_log": "master", "standby_dies": "master", "standby_disk": "master"}
IN_DOUBT = {
    "network_then_kill": "standby", "split": "standby", "handover_across_split": "standby",
    "thaw": "either", "healed_split": "either", "moved_cable": "either", "blackout": "either"}
EVERY_RUN = ("kill", "power", "handover", "cable", "network", "split",
             "terminate", "freeze", "hung_disk", "thaw", "blackout")
SEAMLESS = "handover", "terminate", "failed_disk", "hung_disk", "stalled_log"


def test_no_fault_is_left_out():
    assert {*SURE, *IN_DOUBT} == {*FAULTS}


@pytest.fixture(scope="module", params=["", "master_sm_lid 100"], ids=["default", "moving-lid"])
def cluster(request, guest, open_site):
    with open_site(guest) as site:
        yield Pair.of_smd(site, request.param), Witness(site), bool(request.param)


def promises(node):
    """The LIDs of all but the managers, and the MLID of each group that the steady hosts are in."""
    return ({(row["guid"], row["lid"]) for row in node.json("lids")["lids"]
             if row["name"] not in Pair.HOSTS},
            {(row["mgid"], row["mlid"], row["name"])
             for row in node.json("groups --members")["members"]
             if row["name"] in Witness.HOSTS[:2] and row["mgid"].endswith(("ffff:ffff", "::1"))})


def test_a_hung_disk_holds_up_one_thread_and_not_the_address_space(cluster):
    pair = cluster[0]
    master = pair.wait_settled()
    standby = pair.other(master)
    stacks = f"grep -l percpu_rwsem_wait /proc/{standby.pid}/task/*/stack | xargs -r cat"
    with FAULTS["standby_disk"](master, standby) as script:
        master.guest.run(script)
        waiting = master.guest.wait_until(lambda: master.guest.run(stacks), "a write to hang")
        assert "handle_mm_fault" not in waiting


@pytest.mark.parametrize("fault", [
    name if name in EVERY_RUN else pytest.param(name, marks=pytest.mark.long)
    for name in (*SURE, *IN_DOUBT)])
def test_hosts_are_served_after(cluster, fault):
    pair, witness, moving_lid = cluster
    master = pair.wait_settled()
    standby = pair.other(master)
    witness.check_served()
    before = promises(master)
    leader = {**SURE, **IN_DOUBT}[fault]

    with FAULTS[fault](master, standby) as script:
        watch = witness.watch(script)
        if leader == "either":
            pair.wait_settled()
        elif leader == "standby":
            pair.site.guest.wait_until(standby.leads, "the standby to lead")
        outage = watch.finish()
        witness.check_served()
        assert leader != "master" or master.leads()

    lids, memberships = promises(pair.wait_settled())
    assert lids == before[0]
    assert outage.pings and outage.routes
    if fault in SURE:
        assert memberships == before[1] and memberships
        assert outage.lost_pings == 0
        assert outage.kept_membership == (moving_lid or leader == "master")
        # The kernel of a master that was killed refuses what reaches it, until the LID has moved.
        if (moving_lid and fault != "kill") or leader == "master" or fault in SEAMLESS:
            assert outage.failed_routes == 0
