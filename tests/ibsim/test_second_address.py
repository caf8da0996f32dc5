"""Two replication paths between real processes."""

import pytest

from harness import release, wait_until
from harness.load import Load


def shifted(address, by):
    """Another of the cluster's own loopback addresses."""
    host, _, port = address.partition(":")
    network, _, number = host.rpartition(".")
    return f"{network}.{by + int(number)}:{port}"


def give_second_address(node):
    node.address += f",{shifted(node.address, 100)}"


def paths(node, to):
    return [path["up"] for path in node.view(to).get("paths", [])]


def alarms(node):
    return {alarm["kind"] for alarm in node.status()["alarms"]}


def test_a_second_path_is_added_by_reload_and_then_serves_alone(sim, make_cluster, host):
    cluster = make_cluster(sim, 2).start()
    master, (standby,) = cluster.master(), cluster.standbys()
    for node in cluster.nodes:
        give_second_address(node)
    with Load(host) as load:
        for node in cluster.nodes:
            node.reload()
        wait_until(lambda: paths(master, standby) == paths(standby, master) == [True, True],
                   "both paths")
        assert f"to {standby}: first up, second up\n" in master.smctl("status").stdout

        # Each node now looks for the other's first address where nothing listens.
        for node, other in (master, standby), (standby, master):
            first = other.address.partition(",")[0]
            text = node.config_file.read_text()
            node.config_file.write_text(text.replace(first, shifted(first, 200)))
            node.smctl("config", "apply")
        wait_until(lambda: paths(master, standby) == paths(standby, master) == [False, True],
                   "the first path to be down")
        load.wait_for_joins(20)
        assert "out of sync" not in master.log()

        master.kill()
        assert cluster.wait_settled() is standby
    assert "in doubt" not in standby.log()
    load.check()


@pytest.mark.long
def test_a_released_member_refuses_second_addresses_and_stays_in_sync(sim, make_cluster):
    if not release.is_in_history():
        pytest.skip(f"the released commit {release.COMMIT} is not in this checkout's git history")
    cluster = make_cluster(sim, 2)
    new, old = cluster.nodes
    new.priority, old.smd = 9, release.programs() / "smd"
    cluster.start()
    for node in cluster.nodes:
        give_second_address(node)
    for node in cluster.nodes:
        node.reload()
    old.wait_for_log("write 'cluster_node NAME HOST:PORT [PRIORITY]'")
    wait_until(lambda: alarms(new) == {"path-down"}, "the alarm")
    assert paths(new, old) == [True, False]
    assert cluster.wait_settled() is new
    assert new.json("handover")["to"] == old.name
    assert cluster.wait_settled() is old
    assert "in doubt" not in old.log()
