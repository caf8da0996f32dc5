"""What a cluster does when a node's disk or store fails it, and backups."""

import itertools
import random
import resource
import shutil
import struct
import threading

import pytest

import store_fixture
from harness import BIN, SOURCE, Host, NoAnswer, mad, tables, wait_until

VERSION_1 = SOURCE / "tests/stores/1"


def alarms(node):
    return " ".join(alarm["text"] for alarm in node.status().get("alarms", []))


def groups(node):
    return {row["mgid"]: (row["mlid"], row["members"]) for row in node.json("groups")["groups"]}


def lids(node):
    return {row["guid"]: row["lid"] for row in node.json("lids")["lids"]}


def limit_files(node, size):
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def use_fallible_syncs(node):
    """Returns a file. The node's syncs fail while it exists."""
    flag = node.sim.dir / f"{node.name}.failing"
    preloads = node.sim.environment()["LD_PRELOAD"]
    node.env = {"LD_PRELOAD": f"{BIN}/libsync_preload.so:{preloads}", "SYNCS_FAIL_WHILE": str(flag)}
    return flag


@pytest.mark.parametrize("rounds", [2, pytest.param(60, marks=pytest.mark.long)])
def test_all_that_was_acknowledged_is_there_after_kill_9(sim, make_cluster, rounds):
    """A single node, so that no peer can make up for its store."""
    cluster = make_cluster(sim, 1, "failover_timeout_ms 100").start()
    node, = cluster.nodes
    host, numbers, chance = Host(sim), itertools.count(1), random.Random(1)
    acknowledged = {}
    for _ in range(rounds):
        killer = threading.Timer(chance.uniform(0, 0.01), node.process.kill)
        with pytest.raises(NoAnswer):
            for count in itertools.count():
                port = f"host{chance.randint(1, 12)}"  # each may join only so many
                request = host.join_request(mad.ipoib_group(next(numbers)), port=port)
                reply = host.ask(request, timeout_ms=200 if count else 3000,
                                 retries=0 if count else 10)
                assert reply.status == 0
                member = mad.Member.unpack(reply.record)
                acknowledged[mad.gid_text(member.mgid)] = (f"{member.mlid:#x}", 1)
                if count == 0:
                    killer.start()
        killer.join()
        node.start()
        cluster.wait_settled()
        assert acknowledged.items() <= groups(node).items() and "damaged" not in node.log()


def test_the_store_holds_records_and_not_the_changes_to_them(sim, make_cluster, host):
    # The limit keeps out the records that smd makes of the fabric in its own time.
    node, = make_cluster(sim, 1, "record_format_max 1").start().nodes

    def after_renewals(count):
        for lease in range(1000, 1000 + count):
            assert host.ask(store_fixture.service_request(host, lease)).status == 0
        return (node.view()["sequence"], node.json("backup", "saved.smd")["records"],
                (node.state_dir / "store.mdb").stat().st_size)

    changes, records, size = after_renewals(10)
    later_changes, later_records, later_size = after_renewals(50)
    assert later_changes >= changes + 50
    assert later_records <= records + 5 and later_size < 1.5 * size  # five: late events


def test_a_master_whose_sync_fails_hands_over_and_the_join_is_not_lost(sim, make_cluster, host):
    cluster = make_cluster(sim, 2)
    flags = {node: use_fallible_syncs(node) for node in cluster.nodes}
    old, (new,) = cluster.start().master(), cluster.standbys()
    request = host.join_request(mad.ipoib_group(1))
    flags[old].touch()
    answer = host.submit(request, timeout_ms=30000, retries=100)
    cluster.wait_pointed_at(new)
    assert "Input/output error" in alarms(old) and old.role() == "standby"
    assert answer.result().status == 0 and "ff12:401b:ffff::1" in groups(new)
    assert new.status()["peer_alarms"][0]["kind"] == "store-failed"


@pytest.mark.long
def test_a_master_whose_disk_is_full_hands_over_and_returns_when_there_is_room(cluster, host):
    old = cluster.master()
    limit_files(old, 8192)
    host.submit(host.join_request(mad.ipoib_group(1)))
    wait_until(lambda: "store.mdb" in alarms(old), "an alarm")
    wait_until(lambda: cluster.master() is not old, "a new master")
    cluster.wait_pointed_at(cluster.master())
    host.join(mad.ipoib_group(2))

    limit_files(old, resource.RLIM_INFINITY)
    cluster.wait_settled()
    wait_until(lambda: not alarms(old), "the alarm to end")
    assert "ff12:401b:ffff::2" in groups(old)


def test_a_lone_node_says_that_it_lost_its_store_and_adopts_the_lids(sim, make_cluster):
    cluster = make_cluster(sim, 1).start()
    node, before = cluster.nodes[0], tables.lids(sim)
    node.kill()
    (node.state_dir / "store.mdb").write_bytes(b"")
    cluster.start()
    assert "set aside as" in alarms(node) and node.status()["health"] == "degraded"
    assert tables.lids(sim) == before


def test_a_newer_store_is_refused_and_left_alone(sim, make_cluster):
    node, = make_cluster(sim, 1).nodes
    newer = (VERSION_1 / "store.mdb").read_bytes().replace(
        struct.pack(">iI", ~1, 1), struct.pack(">iI", ~1000, 1000))
    node.state_dir.mkdir()
    (node.state_dir / "store.mdb").write_bytes(newer)
    assert node.start().process.popen.wait(30) == 1
    line, = node.log().splitlines()
    assert "format 1000, from a newer smd" in line
    assert (node.state_dir / "store.mdb").read_bytes() == newer


def test_a_daemon_serves_from_the_version_1_store(make_sim, make_cluster):
    sim = make_sim(store_fixture.fabric())
    sim.unlink("host4")
    cluster = make_cluster(sim, 1).start()  # for active ports: one that was reset leaves its groups
    node, = cluster.nodes
    node.kill()
    shutil.copy(VERSION_1 / "store.mdb", node.state_dir)
    cluster.start()

    assert node.status()["policy"]["generation"] == 2
    assert "sweep_interval 20" in node.smctl("config", "show").stdout
    absent, = node.json("lids", "present=false")["lids"]
    assert int(absent["guid"], 16) == sim.fabric["host4"].port_guid()
    assert groups(node)["ff12:401b:ffff::1"] == ("0xc001", 1)
    assert [(row["name"], row["owner"]) for row in node.json("services")["services"]] == [
        ("storage", "host3")]
    assert "symbol errors" in node.smctl("explain", "left/4").stdout
    assert node.json("events", "sm2 is drained")["events"]
    host = Host(sim)
    assert len(host.table(store_fixture.INFORM_INFO_RECORD)) == 1
    # ibsim refuses every Set of GUIDInfo, so the stored alias shows as one that its port refused.
    refusal, = wait_until(lambda: [alarm["text"] for alarm in node.status()["alarms"]
                                   if alarm["kind"] == "sets-refused"], "the alias to be tried")
    assert "host3" in refusal and "alias" in refusal
    assert not any(struct.pack(">Q", store_fixture.ALIAS) in record
                   for record in host.table(store_fixture.GUID_INFO_RECORD))


def test_a_damaged_store_is_set_aside_and_refilled_from_a_peer(cluster, host):
    host.join(mad.ipoib_group(1))
    master, victim = cluster.master(), cluster.standbys()[0]
    victim.kill()
    store = victim.state_dir / "store.mdb"
    damaged = store.read_bytes().replace(b"leaf3", b"leaf9")
    store.write_bytes(damaged)

    victim.start()
    assert cluster.wait_settled() is master
    assert "set aside" in victim.log()
    assert (victim.state_dir / "store.mdb.damaged-1").read_bytes() == damaged
    assert groups(victim) == groups(master)


def test_a_backup_of_a_live_node_restores_a_cluster_that_lost_every_store(sim, make_cluster, host):
    cluster = make_cluster(sim, 2).start()
    host.join(mad.ipoib_group(1))
    absent = sim.fabric["host16"].port_guid()
    sim.unlink("host16")
    node = cluster.standbys()[0]
    wait_until(lambda: node.json("lids", "present=false")["lids"], "the host to leave")
    before = groups(node), lids(node), tables.lids(sim)
    saved = node.json("backup", "saved.smd")["records"]

    restore = ("restore", "saved.smd", "--state-dir", node.state_dir)
    assert "in use" in node.smctl(*restore, "--force", check=False).stderr
    for each in cluster.nodes:
        each.kill()
    assert "--force" in node.smctl(*restore, check=False).stderr
    for each in cluster.nodes:
        shutil.rmtree(each.state_dir)
    assert saved > 0 and node.json(*restore) == {
        "file": "saved.smd", "state_dir": str(node.state_dir), "records": saved}

    master = cluster.start().master()
    assert master is node  # its store is the fresher
    assert (groups(master), lids(master), tables.lids(sim)) == before
    assert int(master.json("lids", "present=false")["lids"][0]["guid"], 16) == absent
