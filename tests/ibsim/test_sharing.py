"""sa_load_sharing with real processes: its commands, drills, and the released build beside it."""

import pytest

from harness import release, tables, wait_until


def share(cluster, at):
    at.config += "sa_load_sharing TRUE\n"
    at.write_config()
    at.smctl("config", "apply")
    return cluster.wait_settled()


def wait_served_by(sim, *nodes, timeout=30):
    wait_until(lambda: tables.sm_lids(sim) == {node.lid() for node in nodes},
               f"the ports to point at {nodes}", timeout)


def test_commands_and_drills_work_while_standbys_serve(sim, cluster):
    master = share(cluster, cluster.master())
    wait_served_by(sim, *cluster.nodes)
    standby = cluster.standbys()[0]
    row, *_ = wait_until(lambda: master.json("ports", f"served_by={standby}")["ports"], "a host")
    assert f"Its SA is on {standby}." in standby.smctl("explain", row["guid"]).stdout

    def hosts():
        return {port["guid"]: port["served_by"] for port in master.json("ports")["ports"]
                if port["name"] not in {node.host for node in cluster.nodes}}

    cluster.wait_settled()
    before = hosts()
    master.smctl("sweep")
    master.smctl("verify")
    assert master.json("drill", "handover", "--yes")["passed"]
    assert cluster.wait_settled() is not master and hosts() == before

    master.smctl("drain")
    wait_served_by(sim, *(node for node in cluster.nodes if node is not master))


@pytest.mark.long
def test_the_released_build_gets_no_hosts_as_standby_and_all_as_master(sim, make_cluster):
    if not release.is_in_history():
        pytest.skip(f"the released commit {release.COMMIT} is not in this checkout's git history")
    cluster = make_cluster(sim)
    *newer, older = cluster.nodes
    older.smd = release.programs() / "smd"
    if cluster.start().master() is older:
        newer[0].smctl("handover")
    master = share(cluster, newer[0])
    wait_served_by(sim, *newer)

    master.smctl("handover", older.name)
    wait_served_by(sim, older)
    cluster.wait_settled()
    master.smctl("handover", master.name)
    wait_served_by(sim, *newer, timeout=90)
