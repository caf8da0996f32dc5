"""Real processes whose disks are slow, or hang."""

import disks
from harness import mad, tables, wait_until


def start(make_cluster, sim, count):
    cluster = make_cluster(sim, count)
    disks.prepare(cluster.nodes)
    return cluster.start()


def kinds(node):
    return {alarm["kind"] for alarm in node.status().get("alarms", [])}


def test_an_uplink_is_repaired_before_any_disk_has_synced(sim, make_cluster):
    cluster = start(make_cluster, sim, 2)
    leaf = sim.fabric["leaf3"]
    port = next(port for port, link in leaf.links.items() if sim.fabric[link.peer].is_switch)
    assert port in tables.unicast(sim)[leaf.guid].values()
    with disks.syncs(disks.HUNG, cluster.nodes):
        sim.unlink("leaf3", port)
        wait_until(lambda: port not in tables.unicast(sim)[leaf.guid].values(), "the repair")
        assert not any("store-failed" in node.log() for node in cluster.nodes)


def test_a_slow_master_hands_over_and_says_why(sim, make_cluster, host):
    cluster = start(make_cluster, sim, 2)
    master, (standby,) = cluster.master(), cluster.standbys()
    with disks.syncs(disks.SLOW, [master]):
        wait_until(lambda: standby.role() == "master", "the handover")
        assert "store-slow" in kinds(master) and "its disk is slow" in master.log()
        assert "in doubt" not in standby.log()
        cluster.wait_pointed_at(standby)
        host.join(mad.ipoib_group(1))


def test_a_quiet_standby_with_a_hung_disk_is_not_safe_and_does_not_win(sim, make_cluster):
    cluster = start(make_cluster, sim, 3)
    master = cluster.master()
    best, other = sorted(cluster.standbys(), key=lambda node: (-node.view()["priority"], node.guid))
    with disks.syncs(disks.HUNG, [best]):
        wait_until(lambda: not other.view(best)["eligible"], "the hung disk to be noticed")
        other.stop()
        wait_until(lambda: not master.status()["failover_safe"], "status to say so")
        other.start()
        wait_until(lambda: master.status()["failover_safe"], "the sound standby to return")
        master.kill()
        assert cluster.master([best, other]) is other
