"""A start, a reload and an apply each apply what was edited on the node, and nothing else."""

import getpass
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import grants
from harness import OpenSM, tables, wait_until
from harness.site import (OPEN, file_of, file_states, files_alarm, generation, give_partitions,
                          keep_config, partition, wait_for_generation)


@pytest.fixture
def first(sim):
    return OPEN + partition(sim, 1, "host9", "host10")


@pytest.fixture
def pair(sim, make_cluster, first):
    """The master, and the standby."""
    cluster = give_partitions(make_cluster(sim, 2, "m_key 0xc0ffee01"), first).start()
    return cluster.master(), *cluster.standbys()


@pytest.fixture
def lone(sim, make_cluster, first):
    return give_partitions(make_cluster(sim, 1), first).start().master()


def apply(node, text, *flags):
    file_of(node).write_text(text)
    return node.json("config", "apply", *flags)


def pkeys(node):
    return {int(row["pkey"], 16) for row in node.json("partitions")["partitions"]} - {0x7fff}


def refusal(node, *words):
    done = node.smctl("config", *words, check=False)
    assert done.returncode == 1
    return done.stderr


def restart(node):
    node.stop()
    node.cluster.start()


def test_older_files_undo_nothing_at_a_reload_a_start_or_an_apply(sim, pair, first):
    fresh, stale = pair
    fresh.config += "m_key 0xc0ffee02"
    fresh.write_config()
    assert apply(fresh, first + partition(sim, 2, "host11"))["parts"] == ["settings", "partitions"]

    stale.reload()
    stale.wait_for_log(f"{file_of(stale)}: the file is stale")
    restart(stale)
    stale.wait_for_log(f"{file_of(stale)}: the file is stale")
    result = stale.json("config", "apply")
    assert not result["changed"] and "config pull" in result["warnings"][-1]
    assert stale.json("config", "diff")["parts"] == []
    assert stale.json("config", "diff", "--force")["parts"] == ["settings", "partitions"]

    assert file_states(stale) == {"settings": "stale", "partitions": "stale"}
    assert "partitions: stale" in stale.smctl("status").stdout and file_states(fresh) == {}
    assert generation(fresh) == 2 and 0x8002 in grants.pkeys(sim)["host11", 1]


def test_an_edit_of_one_file_leaves_a_stale_one_out(sim, pair, first):
    master, standby = pair
    apply(master, first + partition(sim, 2, "host11"))
    standby.config += "sweep_interval 33"
    standby.reload()
    wait_for_generation(master.cluster, 3)
    assert pkeys(master) == {1, 2} and "sweep_interval 33" in master.smctl("config", "show").stdout
    assert file_states(master) == {"settings": "stale"}


@pytest.mark.parametrize("who", ["the master", "a standby", "every node"])
def test_a_restart_applies_an_edit(sim, pair, who):
    nodes = {"the master": pair[:1], "a standby": pair[1:], "every node": pair}[who]
    for node in nodes:
        node.stop()
        file_of(node).write_text(OPEN + partition(sim, 1, "host9"))
    wait_for_generation(pair[0].cluster.start(), 2)
    wait_until(lambda: grants.pkeys(sim)["host10", 1] == {0xffff}, "host10 to leave")
    assert pair[0].json("config", "history")["generations"][0]["cause"] == "start"
    assert [files_alarm(node) for node in pair] == ["", ""]


def test_once_applies_an_edit_before_it_exits(sim, lone):
    lone.stop()
    file_of(lone).write_text(OPEN + partition(sim, 1, "host9"))
    assert lone.start("-o").process.popen.wait(30) == 0
    assert grants.pkeys(sim)["host10", 1] == {0xffff}


def test_an_edit_over_anothers_is_refused_with_both_changes_and_no_key(sim, pair, first):
    master, standby = pair
    master.config += "m_key 0xc0ffee02"
    master.write_config()
    apply(master, OPEN + partition(sim, 1, "host9"))
    standby.config += "m_key 0xc0ffee03\nsweep_interval 33"
    standby.write_config()
    file_of(standby).write_text(first + partition(sim, 3, "host12"))

    said = refusal(standby, "apply")
    host10, host12 = (f"{sim.fabric[name].port_guid():#018x}" for name in ("host10", "host12"))
    for change in (f"-{host10}=full in p1", f"+{host12}=full in p3", "sweep_interval 10 -> 33",
                   "m_key (hidden)", f"generation 2 from {master.name}"):
        assert change in said
    assert "would be refused" in standby.json("config", "diff")["warnings"][-1]

    standby.reload()
    wait_until(lambda: "was edited here" in files_alarm(standby), "an alarm")
    restart(standby)
    wait_until(lambda: "was edited here" in files_alarm(standby), "the alarm after a start")
    assert file_states(standby) == {"settings": "conflict", "partitions": "conflict"}
    assert generation(master) == 2

    assert standby.json("config", "apply", "--force")["generation"] == 3
    assert pkeys(master) == {1, 3} and not files_alarm(standby)
    shown = said + master.log() + standby.log() + master.smctl("config", "history").stdout
    assert "c0ffee" not in shown.lower()


def test_of_two_applies_at_once_none_is_lost(sim, make_cluster, first):
    cluster = give_partitions(make_cluster(sim, 3), first).start()
    for number, node in enumerate(cluster.nodes[:2], 2):
        file_of(node).write_text(first + partition(sim, number, "host11"))
    cluster.nodes[2].config += "sweep_interval 33"
    cluster.nodes[2].write_config()
    with ThreadPoolExecutor() as pool:
        codes = list(pool.map(lambda node: node.smctl("config", "apply", check=False).returncode,
                              cluster.nodes))
    assert sorted(codes[:2]) == [0, 1] and codes[2] == 0
    wait_for_generation(cluster, 3)
    assert pkeys(cluster.nodes[0]) == {1, 2 + codes.index(0)}
    assert "sweep_interval 33" in cluster.nodes[0].smctl("config", "show").stdout


def test_a_reload_that_its_master_never_answers_is_applied_by_the_next(sim, pair, first):
    master, standby = pair
    master.freeze()
    file_of(standby).write_text(first + partition(sim, 2, "host11"))
    standby.reload()
    wait_until(lambda: 2 in pkeys(standby), "the edit")
    assert standby.role() == "master"


def test_a_refused_apply_changes_neither_members_nor_the_log(sim, pair, first):
    master, standby = pair
    apply(master, first + partition(sim, 2, "host11"))
    master.cluster.add_node()
    standby.config += "log_flags 0xff\nsm_priority 9"
    standby.write_config()

    def own_settings():
        return (standby.json("log-level"), standby.view()["priority"],
                len(standby.status()["nodes"]))

    before = own_settings()
    file_of(standby).write_text(first + partition(sim, 3, "host12"))
    assert "edited here" in refusal(standby, "apply")
    standby.reload()
    wait_until(lambda: files_alarm(standby), "the reload to be refused")
    file_of(standby).unlink()
    assert "missing" in refusal(standby, "apply")
    assert own_settings() == before

    apply(standby, first)
    assert own_settings() == ({"level": "debug"}, 9, 3) and not files_alarm(standby)


def test_a_node_without_a_base_applies_only_when_told_to(sim, pair, first):
    master, standby = pair
    standby.stop()
    (standby.state_dir / "base").unlink()
    file_of(standby).write_text(OPEN + partition(sim, 2, "host11"))
    master.cluster.start()
    standby.reload()
    wait_until(lambda: standby.log().count("never agreed") == 2, "the start and the reload")
    assert generation(master) == 1 and file_states(standby) == {"partitions": "no base"}
    assert standby.json("config", "apply")["parts"] == ["partitions"]


def test_an_emptied_side_file_is_applied_only_by_force(sim, make_cluster):
    names = sim.dir / "names"
    names.write_text(f'{sim.fabric["leaf1"].guid:#x} "rack 1"\n')
    node = make_cluster(sim, 1, f"node_name_map_name {names}").start().master()
    names.write_text("\r\n")
    assert "has become empty" in refusal(node, "apply")
    restart(node)
    wait_until(lambda: "has become empty" in files_alarm(node), "an alarm")
    assert "rack 1" in node.smctl("nodes").stdout
    assert node.json("config", "apply", "--force")["parts"] == ["node-names"]


def test_the_history_says_who_changed_what_and_any_generation_comes_back(sim, pair, first):
    master, standby = pair
    apply(standby, first + partition(sim, 2, "host11"))
    file_of(standby).write_text(first + partition(sim, 3, "host11"))
    standby.reload()
    wait_for_generation(master.cluster, 3)
    assert standby.json("config", "rollback", 1)["generation"] == 4 and pkeys(master) == {1}

    master.kill()
    standby.cluster.wait_settled()
    rows = standby.json("config", "history")["generations"]
    assert [(row["generation"], row["node"], row["user"], row["cause"]) for row in rows] == [
        (4, standby.name, getpass.getuser(), "config rollback"),
        (3, standby.name, getpass.getuser(), "reload"),
        (2, standby.name, getpass.getuser(), "config apply"),
        (1, master.name, None, "first start")]
    assert rows[0]["restored"] == 1 and rows[2]["changes"].startswith("partitions: +p2=0x0002")
    assert all(abs(row["time_ms"] / 1000 - time.time()) < 600 for row in rows)
    assert "config rollback 1" in standby.smctl("config", "history").stdout

    standby.smctl("config", "rollback", 2)
    assert pkeys(standby) == {1, 2}
    assert "not kept" in refusal(standby, "rollback", 77)
    assert standby.smctl("config", "rollback", "last", check=False).returncode == 64


def test_only_an_apply_brings_back_what_a_rollback_undid(sim, pair, first):
    master, standby = pair
    standby.stop()
    apply(master, first + partition(sim, 2, "host11"))
    apply(master, first + partition(sim, 3, "host11"))
    master.smctl("config", "rollback")
    restart(master)
    master.wait_for_log("the file is stale")
    assert not standby.json("config", "apply")["changed"]  # older than what came back
    assert pkeys(master) == {1, 2}

    assert master.json("config", "apply")["changed"] and pkeys(master) == {1, 3}
    master.smctl("config", "rollback")
    assert apply(master, first + partition(sim, 4, "host11"))["changed"]


def test_a_restored_backup_outlasts_the_start_and_holds_no_base_or_port(sim, pair, first):
    master, standby = pair
    master.smctl("backup", "saved.smd")
    apply(master, first + partition(sim, 2, "host11"))
    for node in pair:
        node.kill()
    shutil.rmtree(standby.state_dir)
    file_of(standby).write_text(OPEN)
    for node in pair:
        node.smctl("restore", "saved.smd", "--force", "--state-dir", node.state_dir)
    master.cluster.start()
    standby.wait_for_log("never agreed")
    master.wait_for_log("the file is stale")
    assert pkeys(master) == {1} and int(standby.view()["guid"], 16) == standby.guid
    assert master.json("config", "apply", "--force")["changed"]


def test_lowering_the_masters_priority_points_to_handover(pair):
    master, standby = pair
    steps = (master, 5, 0), (standby, 2, 0), (master, 1, 1), (standby, 9, 1)
    for node, priority, pointers in steps:
        node.config += f"sm_priority {priority}\n"
        node.write_config()
        node.smctl("config", "apply")
        wait_until(lambda: all(each.view(node)["priority"] == priority for each in pair), "word")
        assert node.log().count("'smctl handover' does") == pointers
    assert master.role() == "master"


def stand_by_under_opensm(sim, node):
    OpenSM(sim, node.cluster.free_hosts[0], "sm_priority 15").wait_up()
    node.start()
    wait_until(lambda: node.role() == "standby", "smd to stand by")


def test_before_any_policy_is_stored_a_reload_takes_up_the_files(sim, make_cluster, first):
    node, = give_partitions(make_cluster(sim, 1), OPEN).nodes
    stand_by_under_opensm(sim, node)
    file_of(node).write_text(first)
    node.reload()
    wait_until(lambda: pkeys(node) == {1}, "the reload")
    assert apply(node, first + partition(sim, 2, "host11"))["generation"] == 0
    assert pkeys(node) == {1, 2} and "error" not in node.log()


def test_with_no_master_a_reload_takes_up_the_nodes_keys_and_its_edit_waits(sim, lone, first):
    lone.stop()
    rival = OpenSM(sim, lone.cluster.free_hosts[0], "sm_priority 15").wait_up()
    lone.start()
    wait_until(lambda: lone.role() == "standby", "smd to stand by")
    lone.config += "sm_priority 3\n"
    lone.write_config()
    file_of(lone).write_text(first + partition(sim, 2, "host11"))
    assert "no node of the cluster is master" in refusal(lone, "apply")
    assert lone.view()["priority"] == 0

    lone.reload()
    wait_until(lambda: lone.view()["priority"] == 3, "the node's own keys")
    assert file_states(lone) == {"partitions": "edited"}
    rival.kill()
    wait_until(lambda: pkeys(lone) == {1, 2}, "the edit", 60)


DAMAGE = {
    "wrong partitions": lambda node: file_of(node).write_text("p1=1 : nonsense"),
    "empty partitions": lambda node: file_of(node).write_text(""),
    "no partitions": lambda node: file_of(node).unlink(),
    "binary partitions": lambda node: file_of(node).write_bytes(bytes(100)),
    "a wrong key of the policy": lambda node: node.config_file.write_text(
        node.config_file.read_text() + "lmc many\n"),
    "a misspelt member": lambda node: node.config_file.write_text(
        node.config_file.read_text().replace("cluster_node", "cluster_nod")),
    "half a configuration": lambda node: node.config_file.write_text(
        node.config_file.read_text().partition("cluster_node")[0] + "cluster_node sm"),
    "an empty configuration": lambda node: node.config_file.write_text(" \r\n"),
    "no configuration": lambda node: node.config_file.unlink(),
    "an empty cluster key": lambda node: node.key_file.write_text(""),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_after_a_bad_push_every_node_starts_on_the_stored_policy(sim, pair, damage):
    before = grants.pkeys(sim)
    good = {path: path.read_bytes()
            for node in pair for path in (node.config_file, file_of(node), node.key_file)}
    for node in pair:
        node.kill()
        keep_config(node)
        DAMAGE[damage](node)
    for node in pair:
        node.start("--state_dir", node.state_dir)
    master = pair[0].cluster.master()
    for node in pair:
        wait_until(lambda: files_alarm(node), "an alarm")
        assert len(node.status()["nodes"]) == 2 and generation(node) == 1
    master.smctl("sweep")
    assert grants.pkeys(sim) == before and tables.all_active(sim)

    for path, content in good.items():
        path.write_bytes(content)
    for node in pair:
        node.reload()
    for node in pair:
        wait_until(lambda: node.status()["health"] == "healthy", "health")
    assert generation(master) == 1


def test_a_wrong_configuration_still_tells_where_the_store_is(lone):
    lone.stop()
    lone.config += "sm_priority high"
    lone.cluster.start()
    assert "sm_priority" in files_alarm(lone) and pkeys(lone) == {1}


@pytest.mark.parametrize("damage", ["a misspelt member", "an empty configuration",
                                    "no configuration"])
def test_a_member_that_cannot_recall_the_others_does_not_start(pair, damage):
    node = pair[1]
    node.stop()
    keep_config(node)
    os.remove(node.state_dir / "last-good.conf")
    DAMAGE[damage](node)
    node.start("--state_dir", node.state_dir, "--control_socket", node.socket)
    assert node.process.popen.wait(30) == 1 and str(node.config_file) in node.log()


def test_the_first_start_after_an_upgrade_survives_a_wrong_key(pair):
    master, node = pair
    node.stop()
    for memo in "last-good.conf", "base", "port":
        os.remove(node.state_dir / memo)
    node.config += "lmc many"
    assert node.cluster.start().master() is master and "lmc" in files_alarm(node)
