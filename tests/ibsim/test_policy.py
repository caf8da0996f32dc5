"""The policy as replicated state, through smctl and signals."""

import json

import pytest

import grants
from harness import BIN, Host, Refused, mad, process, tables, wait_until
from harness.site import OPEN, file_of, give_partitions, partition


def start(sim, make_cluster, size, partitions, config=""):
    return give_partitions(make_cluster(sim, size, config), partitions).start()


def test_a_damaged_file_changes_nothing(sim, make_cluster):
    good = OPEN + partition(sim, 1, "host9", "host10") + partition(sim, 2, "host11")
    node = start(sim, make_cluster, 1, good).master()
    before, traffic = grants.pkey_tables(sim), sim.traffic()

    for text, message in [(good.replace(";", "", 1), ":1: missing ';'"),
                          ("", ":1: the file defines"),
                          (good[:-8], ":3: "), (None, ": the file is missing")]:
        if text is None:
            file_of(node).unlink()
        else:
            file_of(node).write_text(text)
        refused = node.smctl("config", "apply", check=False)
        assert refused.returncode == 1 and f"{file_of(node)}{message}" in refused.stderr
        logged = node.log().count(message)
        node.reload()
        wait_until(lambda: node.log().count(message) > logged, "the reload to be refused")

    file_of(node).write_text(good)
    node.config_file.write_text("")
    assert "the file is empty" in node.smctl("config", "apply", check=False).stderr

    assert node.json("config", "show")["generation"] == 1
    assert (sim.traffic() - traffic).sets[mad.PKEY_TABLE] == 0
    assert grants.pkey_tables(sim) == before


@pytest.mark.parametrize("config", ["", "no_clients_rereg TRUE\n"])
def test_a_new_ipoib_mtu_is_previewed_and_reaches_every_ip_group(sim, make_cluster, config):
    node = start(sim, make_cluster, 1, OPEN, config).master()
    with Host(sim, "host9") as host:
        host.join_broadcast()
        host.join(mad.ipoib_group(1))
        assert node.json("config", "diff")["ports_rejoining"] == 0

        file_of(node).write_text(OPEN.replace("ipoib", "ipoib, mtu=1024"))
        assert node.json("config", "diff")["ports_rejoining"] == (0 if config else 1)
        shown = node.smctl("config", "diff")
        told = "IPoIB must be restarted" if config else "would rejoin all their groups"
        assert told in shown.stdout + shown.stderr

        node.json("config", "apply")
        wait_until(lambda: "groups have new values" in node.log(), "the groups to change")
        assert [row.mtu for row in host.members()] == [mad.EXACTLY | 3] * 2


def test_an_edit_is_previewed_written_as_a_difference_and_rolled_back(sim, make_cluster):
    kept = partition(sim, 2, "host9", "host10")
    cluster = start(sim, make_cluster, 2, OPEN + partition(sim, 1, "host9") + kept)
    standby, = cluster.standbys()
    before = grants.pkey_tables(sim)
    assert before["host9", 1][:4] == [0xffff, 0x8001, 0x8002, 0]

    file_of(standby).write_text(OPEN + partition(sim, 3, "host9", "host11") + kept)
    diff = standby.json("config", "diff")
    assert [(row["port"]["name"], row["gains"], row["loses"]) for row in diff["ports"]] == [
        ("host9", ["0x8003"], ["0x8001"]), ("host11", ["0x8003"], [])]
    assert [(row["name"], row["change"]) for row in diff["partitions"]] == [
        ("p3", "added"), ("p1", "removed")]
    assert "host11" in standby.smctl("config", "diff").stdout
    assert grants.pkey_tables(sim) == before

    traffic = sim.traffic()
    assert standby.json("config", "apply")["generation"] == 2
    sets = (sim.traffic() - traffic).sets
    assert sets[mad.PKEY_TABLE] == 4  # two hosts, and the switch ports that face them
    assert sets[mad.PORT_INFO] == sets[mad.LINEAR_FORWARDING] == 0
    assert grants.pkey_tables(sim)["host9", 1][:4] == [0xffff, 0, 0x8002, 0x8003]
    assert {group.pkey for group in grants.groups(sim, "host9")} == {0xffff, 0x8002, 0x8003}
    assert not standby.json("config", "apply")["changed"]

    assert standby.json("config", "rollback")["generation"] == 3
    assert grants.pkey_tables(sim)["host9", 1] == before["host9", 1]
    assert grants.pkeys(sim)["host11", 1] == {0xffff}
    assert "p1=0x0001" in standby.smctl("config", "show", "partitions").stdout


def test_the_preview_warns_of_ports_that_an_edit_would_fail(sim, make_cluster):
    node = start(sim, make_cluster, 1, OPEN).master()
    assert node.json("config", "diff")["warnings"] == []

    host = sim.fabric["host9"]
    file_of(node).write_text("Default=0x7fff, ipoib, rate=40G : ALL=full ;\n"
                             f"a=1 : {host.guid:#x}, {sim.fabric['leaf1'].guid:#x}, 0x77 ;\n"
                             f"b=2, ipoib, mtu=4096 : {sim.fabric['host10'].port_guid():#x} ;\n")
    unseen, misnamed, slow, narrow = node.json("config", "diff")["warnings"]
    assert unseen.endswith("never seen on this fabric, perhaps mistyped: 0x0000000000000077")
    assert misnamed.endswith(f'for 1 port: {host.guid:#018x} for "host9" port 1, '
                             f"which is {host.port_guid():#018x}")
    assert slow == ("IPoIB in partition Default needs 40 Gb/s and MTU 2048, which shuts out "
                    '2 ports, such as "host15" port 1, with 20 Gb/s and MTU 2048')
    assert 'MTU 4096, which shuts out 1 port: "host10"' in narrow

    node.smctl("config", "apply")
    with Host(sim, "host15") as slowest, pytest.raises(Refused):
        slowest.join_broadcast()


def test_a_standby_with_an_old_file_takes_over_with_the_clusters_policy(sim, make_cluster):
    cluster = start(sim, make_cluster, 2, OPEN + partition(sim, 1, "host9", "host10"))
    master, (standby,) = cluster.master(), cluster.standbys()
    with Host(sim, "host10") as host:
        host.join_broadcast(0x8001)
    standby.stop()

    file_of(master).write_text(OPEN + partition(sim, 1, "host9"))
    master.reload()
    wait_until(lambda: grants.pkeys(sim)["host10", 1] == {0xffff}, "host10 to leave")
    cluster.start()
    assert standby.status()["policy"] == {"generation": 2, "drift": ["partitions"]}
    assert master.status()["policy"] == {"generation": 2, "drift": []}
    assert "differ from policy generation 2" in standby.log() and "differ" not in master.log()

    cluster.time_takeover(master.kill)
    standby.smctl("sweep")
    assert grants.pkeys(sim)["host10", 1] == {0xffff}
    with Host(sim, "host10") as host:
        assert [member for member in host.members()
                if member.port_gid == host.gid and member.pkey == 0x8001] == []
        with pytest.raises(Refused):
            host.join_broadcast(0x8001)


def test_keys_are_neither_shown_nor_left_readable(sim, make_cluster):
    old, new = ([0xc0ffee00 + 16 * age + kind for kind in range(3)] for age in (1, 2))
    keys = "m_key {:#x}\nsm_key {:#x}\nsa_key {:#x}\nlog_flags 0xff".format
    cluster = start(sim, make_cluster, 2, OPEN, keys(*old))
    cluster.config = keys(*new)
    node, = cluster.standbys()
    node.write_config()

    commands = ("config diff", "config apply", "config show", f"config check {node.config_file}",
                "handover", "config rollback", "status", "events", "nodes", "ports", "services",
                "explain host9", "topology", "verify", "dump dumped", "backup saved")
    done = [node.smctl(*flags, *command.split(), check=False)
            for command in commands for flags in ([], ["--json"])]
    for mistake in ("m_key={:#x}", "m_key {:#x}x", "m_kye {:#x}", "sm_key\t{:#x} 1", "{:#x}",
                    "sa_key{:#x}", "cc_key {:#x}", "vendor_secret {:#x}"):
        node.config = mistake.format(new[0])
        node.write_config()
        done.append(node.smctl("config", "apply", check=False))
    shown = "".join([*(each.stdout + each.stderr for each in done),
                     *(each.log() for each in cluster.nodes),
                     *(path.read_text() for path in (sim.dir / "dumped").iterdir())])
    assert "m_key" in shown and "c0ffee" not in shown.lower()
    assert not [key for key in old + new if str(key) in shown]

    written = [sim.dir / "saved", *node.state_dir.rglob("*")]
    holders = [path for path in written if path.is_file() and b"c0ffee" in path.read_bytes()]
    assert len(holders) >= 2 and all(path.stat().st_mode & 0o077 == 0 for path in holders)


def test_the_import_keeps_absent_hosts_lids_and_changes_no_others(sim, make_cluster):
    sim.unlink("host11")
    cluster = make_cluster(sim, 2).start()
    standby, = cluster.standbys()
    before = tables.lids(sim)
    absent, present = (sim.fabric[name].port_guid() for name in ("host11", "host10"))
    (sim.dir / "guid2lid").write_text(f"{absent:#018x} 0x0200 0x0200\r\n\r\n"
                                      f"{present:#018x} 0x0300 0x0300\n0x77 0x0001 0x0001")
    result = standby.json("import-opensm", sim.dir)
    assert (result["imported"], [row["lid"] for row in result["skipped"]]) == (1, [0x300, 1])

    cluster.time_takeover(cluster.master().kill)
    sim.relink("host11")
    wait_until(lambda: tables.lids(sim) == {**before, (sim.fabric["host11"].guid, 1): 0x200},
               "host11 to get its old LID")


def test_check_needs_no_daemon(tmp_path):
    def check(text):
        (tmp_path / "smd.conf").write_text(text)
        return process.run([BIN / "smctl", "--json", "config", "check", tmp_path / "smd.conf"],
                           check=False)

    done = check("do_mesh_analysis TRUE\n")
    assert done.returncode == 0
    assert json.loads(done.stdout)["warnings"] == [
        f"{tmp_path}/smd.conf:1: do_mesh_analysis is not supported"]
    done = check("\nsm_priorty 1\n")
    assert done.returncode == 1 and "smd.conf:2: unknown key" in done.stdout + done.stderr
