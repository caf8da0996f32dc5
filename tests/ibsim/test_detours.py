"""A switch that takes no routes, a link that hosts depend on, and LIDs that nobody uses."""

import re

from harness import tables
from harness.fabric import Fabric
from harness.process import wait_until

LFT = 0x19


def two_leaves(*spines):
    """n1 and n2 are on leafA, and n3 and n4 on leafB. Uplinks start at port 3."""
    fabric = Fabric()
    for name in (*spines, "leafA", "leafB"):
        fabric.add_switch(name, 4)
    for number, leaf in enumerate(("leafA", "leafA", "leafB", "leafB"), 1):
        fabric.add_host(f"n{number}", leaf)
    for spine in spines:
        for leaf in ("leafA", "leafB"):
            fabric.connect(leaf, spine)
    return fabric


def alarms(node):
    return {alarm["kind"] for alarm in node.status().get("alarms", [])}


def active_hosts(node):
    return {row["name"].split()[0] for row in node.json("ports", "state=active")["ports"]} & {
        "n1", "n2", "n3", "n4"}


def test_routes_go_round_a_spine_that_drops_its_table(make_sim, make_cluster):
    def uplinks_to_hosts():
        lids = tables.lids(sim)
        hosts = {lids[host.guid, 1] for host in sim.fabric.adapters}
        text = sim.tool("ibroute", "-n", "-D", "0,1", host="n1")
        text += sim.tool("ibroute", "-n", "-D", "0,1", host="n3")
        return {int(port) for lid, port in re.findall(r"^(0x\w+) (\d+)", text, re.M)
                if int(lid, 16) in hosts} - {1, 2}

    sim = make_sim(two_leaves("spineA", "spineB"))
    sim.console(f'Error "spineB" 100 {LFT}')
    master = make_cluster(sim, 1, "transaction_timeout 50").nodes[0].start()
    master.wait_for_log("SUBNET UP")
    assert "SUBNET UP, but" in master.log()
    wait_until(lambda: "sets-refused" in alarms(master), "the alarm")
    wait_until(lambda: uplinks_to_hosts() == {3}, "routes over spineA alone")

    sim.console('Error "spineB" 0')
    wait_until(lambda: not alarms(master), "the spine to be taken back")
    tables.wait_for_routes(sim)
    wait_until(lambda: uplinks_to_hosts() == {3, 4}, "routes over both spines")


def test_a_quarantine_that_cuts_hosts_off_is_asked_about_and_can_be_lifted(make_sim, make_cluster):
    sim = make_sim(two_leaves("spine"))
    master = make_cluster(sim, 1).start().master()
    assert master.host == "n1"
    for end, answer in ("leafB/3", ["--yes"]), ("spine/2", []):
        refused = master.smctl("quarantine", "set", end, check=False)
        assert refused.returncode == 1 and "only way to 2 hosts" in refused.stderr
        assert not master.json("quarantine", "list")["quarantines"]

        printed = master.smctl("quarantine", "set", end, *answer, stdin="y\n").stdout
        assert active_hosts(master) == {"n1", "n2"}
        assert "quarantine" in alarms(master)
        master.smctl(*re.search(r"To undo: smctl (.*)", printed)[1].split())
        wait_until(lambda: len(active_hosts(master)) == 4, "the hosts' return")
        tables.wait_for_routes(sim)


def test_a_quarantine_on_a_switch_that_was_cut_off_later_can_be_lifted(make_sim, make_cluster):
    sim = make_sim(two_leaves("spineA", "spineB"))
    master = make_cluster(sim, 1).start().master()
    first = master.json("quarantine", "set", "leafB/3")
    master.smctl("quarantine", "set", "leafB/4", "--yes")
    assert active_hosts(master) == {"n1", "n2"}
    master.smctl("quarantine", "lift", f"{first['guid']}/3")
    wait_until(lambda: len(active_hosts(master)) == 4, "the hosts' return")


def test_only_the_lids_of_absent_ports_are_forgotten(make_sim, make_cluster):
    def absent():
        return {row["lid"] for row in master.json("lids", "present=false")["lids"]}

    sim = make_sim(two_leaves("spine"))
    master = make_cluster(sim, 1).start().master()
    total = len(master.json("lids")["lids"])
    sim.unlink("n3")
    sim.unlink("n4")
    wait_until(lambda: len(absent()) == 2, "the hosts to leave")
    one, other = sorted(absent())
    assert master.smctl("lids", "forget", "colour=red", check=False).returncode == 1
    assert [row["lid"] for row in master.json("lids", "forget", f"lid={one}")["lids"]] == [one]
    assert absent() == {other}
    assert "Freed the LIDs of 1 absent port." in master.smctl("lids", "forget").stdout
    assert len(master.json("lids")["lids"]) == total - 2
