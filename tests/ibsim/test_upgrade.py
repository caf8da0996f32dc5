"""This build and the released one in one cluster: a rolling upgrade, and back."""

import json

import pytest

import grants
from harness import BIN, Host, Simulator, generate, mad, process, release, site, tables, wait_until
from store_fixture import FOR_EVER, SERVICE_RECORD, service_request


@pytest.fixture(scope="module")
def released():
    if not release.is_in_history():
        pytest.skip(f"the released commit {release.COMMIT} is not in this checkout's git history")
    return release.programs()


def smctl(build, node, *words):
    return process.run([build / "smctl", "--socket", node.socket, *words]).stdout


def released_reads(released, node):
    backup, folder = node.sim.dir / "backup.smd", node.sim.dir / f"restored-{node.name}"
    backup.unlink(missing_ok=True)
    node.smctl("backup", backup)
    return process.run([released / "smctl", "restore", backup, "--state-dir", folder],
                       check=False).returncode == 0


def promises(sim, host):
    return {"groups": sorted(host.members()), "services": host.table(SERVICE_RECORD),
            "lids": tables.lids(sim), "partitions": grants.pkeys(sim)}


def assert_sound(cluster, builds, generation):
    """By each build's smctl, whichever build the node runs."""
    for node in cluster.nodes:
        for build in builds:
            status = json.loads(smctl(build, node, "--json", "status"))
            assert status["policy"] == {"generation": generation, "drift": []}
            assert not status["subnet"]["in_doubt"] and not status["alarms"]


def test_each_build_leads_the_other_through_an_upgrade_and_back(released, sim, make_cluster):
    cluster = site.give_partitions(make_cluster(sim), site.OPEN)
    for node in cluster.nodes:
        node.smd = released / "smd"
    first = cluster.start().master()
    site.give_partitions(cluster, site.OPEN + site.partition(sim, 1, sim.default_host, "host10"))
    for node in first, *cluster.standbys():
        smctl(released, node, "config", "apply")
    site.wait_for_generation(cluster, 2)
    # The new package is installed, and nothing is restarted yet.
    assert "did not read them" in smctl(BIN, first, "verify")

    def allow_rollback():
        for node in cluster.nodes:
            node.config += "record_format_max 1\n"
            node.write_config()
            node.smctl("config", "apply")
        for node in cluster.nodes:
            wait_until(lambda: released_reads(released, node), "a store of the released format")

    steps = [(node, build, other) for build, other in ((BIN, released), (released, BIN))
             for node in (*cluster.standbys(), first)]
    doubts = sim.logs(lines=10**6).count("in doubt")
    with Host(sim) as host:
        host.join_broadcast(0x8001)
        host.join_broadcast()
        assert host.ask(service_request(host, FOR_EVER)).status == 0
        for number, (node, build, other) in enumerate(steps, 1):
            if number == len(cluster.nodes) + 1:
                allow_rollback()
            host.join(mad.ipoib_group(number))
            promised = promises(sim, host)
            node.stop()
            node.smd = build / "smd"
            node.start()
            smctl(other, cluster.wait_settled(), "handover", node.name)
            assert cluster.wait_settled() is node
            cluster.wait_pointed_at(node)

            assert promises(sim, host) == promised
            assert_sound(cluster, (build, other), 2 + (build == released))
            for command in "groups", "lids", "partitions", "services":
                assert (json.loads(smctl(other, node, "--json", command))
                        == json.loads(smctl(build, node, "--json", command)))
                assert smctl(other, node, command)
    assert promised["services"] and 0x8001 in promised["partitions"]["host10", 1]
    assert sim.logs(lines=10**6).count("in doubt") == doubts
    tables.check_routes(sim)


def test_virtual_ports_wait_until_the_last_member_is_upgraded(released, make_cluster):
    with Simulator(generate.mixed(), vports=True) as sim:
        cluster = make_cluster(sim, 2, "virt_enabled 2\naccept_hazards virtual-ports")
        new, old = cluster.nodes
        old.smd = released / "smd"
        if cluster.start().master() is old:
            old.smctl("handover", new.name)
        assert cluster.wait_settled() is new
        wait_until(lambda: "upgrade that node" in str(new.status()["alarms"]), "vports-waiting")
        assert not new.json("vports")["vports"]

        old.stop()
        old.smd = BIN / "smd"
        old.start()
        ports = sum(len(adapter.links) for adapter in sim.fabric.adapters)
        wait_until(lambda: len(new.json("vports", "status=served")["vports"]) == ports, "all")


def test_tenants_wait_for_the_upgrade_and_their_end_allows_a_rollback(released, sim, make_cluster):
    cluster = make_cluster(sim, 2)
    new, old = cluster.nodes
    old.smd = released / "smd"
    if cluster.start().master() is old:
        old.smctl("handover", new.name)
    assert cluster.wait_settled() is new
    makings = ("partition", "create", "blue", "0x10"), ("token", "create", "robot")
    for words in makings:
        refusal = new.smctl(*words, check=False)
        assert refusal.returncode == 1 and old.name in refusal.stderr

    def restart(node, build):
        node.stop()
        node.smd = build / "smd"
        node.start()
        cluster.wait_settled()

    restart(old, BIN)
    for words in *makings, ("partition", "add", "blue", "host10"):
        old.smctl(*words)
    assert not released_reads(released, old)

    cluster.config = "record_format_max 1"
    for node in cluster.nodes:
        node.write_config()
    new.smctl("config", "apply")
    new.smctl("partition", "delete", "blue")
    new.smctl("token", "revoke", "robot")
    for node in cluster.nodes:
        wait_until(lambda: released_reads(released, node), "a store of the released format")
    assert "record_format_max" in new.smctl(*makings[0], check=False).stderr
    for node in old, new:
        restart(node, released)
    assert not any(node.status()["alarms"] for node in cluster.nodes)


def test_the_released_build_restores_a_backup_of_this_one(released, sim, make_cluster):
    cluster = make_cluster(sim, 1, "record_format_max 1").start()
    node, backup = cluster.master(), sim.dir / "backup.smd"
    with Host(sim) as host:
        host.join(mad.ipoib_group(1))
        assert host.ask(service_request(host, FOR_EVER)).status == 0
        promised = promises(sim, host)
        node.smctl("backup", backup)
        node.stop()

        node.state_dir = sim.dir / "restored"
        smctl(released, node, "restore", backup, "--state-dir", node.state_dir)
        node.smd = released / "smd"
        cluster.start()
        assert promises(sim, host) == promised
