"""Routing as an operator meets it: settings go in, and tables are read back from the switches."""

import pytest

from compare_routing import judge_fabric
from harness import generate, mad, tables, wait_until
from routing_fabrics import FABRICS


def host_lids(sim):
    lids = tables.lids(sim)
    return {host.name: lids[host.guid, 1] for host in sim.fabric.adapters if (host.guid, 1) in lids}


def path(sim, routes, source, lid):
    """The switches that a packet passes, each with its exit port."""
    hops = []
    device = sim.fabric[sim.fabric[source].links[1].peer]
    while device.is_switch:
        hops.append((device.name, routes[device.guid][lid]))
        assert len(hops) <= len(routes)
        device = sim.fabric[device.links[hops[-1][1]].peer]
    return hops


def all_paths(sim):
    routes, lids = tables.unicast(sim), host_lids(sim)
    return {(source, target): path(sim, routes, source, lids[target])
            for source in lids for target in lids}


def alarms(node):
    return {alarm["kind"] for alarm in node.status()["alarms"]}


def reconfigure(node, config):
    node.config = config
    node.write_config()
    node.smctl("config", "apply")


def test_no_shift_of_a_complete_tree_meets_congestion(make_sim, make_cluster):
    sim = make_sim(generate.fat_tree(6, 3))
    make_cluster(sim, 1).start()
    paths, hosts = all_paths(sim), [host.name for host in sim.fabric.adapters]
    for shift in range(1, len(hosts)):
        used = [hop for index, host in enumerate(hosts)
                for hop in paths[hosts[index - shift], host]]
        assert len(used) == len(set(used))


def test_the_lids_of_a_port_go_by_different_spines(make_sim, make_cluster):
    sim = make_sim(generate.fat_tree(8))
    make_cluster(sim, 1, "lmc 2").start()
    routes, lids = tables.unicast(sim), host_lids(sim)
    for number in range(5, 33):
        spines = {path(sim, routes, "host1", lids[f"host{number}"] + offset)[1][0]
                  for offset in range(4)}
        assert len(spines) == 4


def test_a_failure_moves_only_its_routes_and_they_come_back(make_sim, make_cluster):
    sim = make_sim(generate.fat_tree(6, 3))
    master = make_cluster(sim, 1).start().master()
    before, far = all_paths(sim), sim.fabric["leaf5"].links[4]
    ends = {("leaf5", 4), (far.peer, far.port)}
    sim.unlink("leaf5", 4)
    master.smctl("sweep")
    for pair, hops in all_paths(sim).items():
        assert not ends & set(hops)
        assert hops == before[pair] or ends & set(before[pair])
    sim.relink("leaf5", 4)
    wait_until(lambda: all_paths(sim) == before, "the old routes")


def test_a_new_host_adds_only_its_routes_and_reroute_evens_them(make_sim, make_cluster):
    sim = make_sim(generate.fat_tree(8))
    late = ["host6", "host7", "host12", "host19", "host26"]
    for name in late:
        sim.unlink(name)
    master = make_cluster(sim, 1).start().master()
    for name in late:
        before, traffic = tables.unicast(sim), sim.traffic()
        sim.relink(name)
        master.smctl("sweep")
        after = tables.unicast(sim)
        assert all(before[guid].items() < after[guid].items() for guid in before)
        assert (sim.traffic() - traffic).sets[mad.LINEAR_FORWARDING] == len(before)
    assert judge_fabric(sim).busiest > 28
    master.smctl("reroute")
    assert judge_fabric(sim).busiest == 28


def test_a_credit_loop_is_written_only_when_asked_for_and_raises_an_alarm(make_sim, make_cluster):
    sim = make_sim(generate.ring(7))
    master = make_cluster(sim, 1).nodes[0]
    master.config = "routing_engine dfsssp"
    master.cluster.start()
    assert "routing_engine dfsssp is not supported" in master.log()
    assert not judge_fabric(sim).fault and not alarms(master)

    reconfigure(master, "routing_engine ftree,minhop")
    assert "ftree: the fabric is not a fat tree" in master.log()
    assert max(map(len, all_paths(sim).values())) == 4
    assert judge_fabric(sim).fault == "credit loop" and alarms(master) == {"credit-loop"}

    reconfigure(master, "routing_engine ftree")
    assert not judge_fabric(sim).fault and not alarms(master)

    traffic = sim.traffic()
    reconfigure(master, "routing_engine ftree,no_fallback")
    assert alarms(master) == {"routing-failed"}
    assert not (sim.traffic() - traffic).sets[mad.LINEAR_FORWARDING]


def test_updn_follows_the_root_guid_file(make_sim, make_cluster):
    sim = make_sim(generate.ring(6))
    master = make_cluster(sim, 1).start().master()
    for root, (source, bottom, target) in ((1, (3, 4, 5)), (5, (1, 2, 3))):
        roots = sim.dir / f"roots{root}"
        roots.write_text(f"{sim.fabric[f'switch{root}'].guid:#x}\n")
        reconfigure(master, f"routing_engine updn\nroot_guid_file {roots}")
        switches = [name for name, _ in all_paths(sim)[f"host{source}", f"host{target}"]]
        assert f"switch{root}" in switches and f"switch{bottom}" not in switches
        assert not judge_fabric(sim).fault


def test_the_file_engine_restores_a_dump_until_a_link_of_it_fails(make_sim, make_cluster):
    sim = make_sim(generate.ring(7))
    master = make_cluster(sim, 1).start().master()
    default = tables.unicast(sim)
    reconfigure(master, "routing_engine minhop")
    saved = tables.unicast(sim)
    (sim.dir / "lfts").write_text(sim.tool("dump_fts"))
    reconfigure(master, "")
    assert tables.unicast(sim) != saved != default

    reconfigure(master, f"routing_engine file\nlfts_file {sim.dir / 'lfts'}")
    assert tables.unicast(sim) == saved and alarms(master) == {"credit-loop"}
    sim.unlink("switch3", 2)
    master.wait_for_log("file: lfts_file has no route")
    tables.wait_for_routes(sim)
    wait_until(lambda: alarms(master) == {"link-missing"}, "the credit loop to end")


@pytest.mark.parametrize("name, opensm", [
    ("storage", 1302), pytest.param("scattered", 768, marks=pytest.mark.long),
    pytest.param("uneven", 587, marks=pytest.mark.long)])
def test_irregular_trees_are_better_balanced_than_by_opensm(make_sim, make_cluster, name, opensm):
    """`opensm` is its best sound result, by compare_routing.py."""
    sim = make_sim(FABRICS[name]())
    make_cluster(sim, 1).start()
    verdict = judge_fabric(sim)
    assert not verdict.fault and 0 < verdict.busiest < 0.8 * opensm
