"""smctl config pull renews a node's files, and loses nothing that they held."""

import os
from pathlib import Path

import pytest

from harness import BIN, process
from harness.site import (OPEN, file_of, file_states, files_alarm, generation, give_partitions,
                          keep_config, partition)


@pytest.fixture
def pair(sim, make_cluster):
    """A node that changes the policy, and one that pulls it."""
    cluster = give_partitions(make_cluster(sim, 2), OPEN + "# ours\n").start()
    keep_config(cluster.nodes[1])
    return cluster.nodes


def change(node, settings="", partitions=None):
    node.config += f"{settings}\n"
    node.write_config()
    if partitions:
        file_of(node).write_text(partitions)
    assert node.json("config", "apply")["changed"]


def append(path, text):
    path.write_bytes(path.read_bytes() + text.encode())


def assert_in_step(node):
    before = generation(node)
    assert file_states(node) == {} and not files_alarm(node)
    assert not node.json("config", "apply", "--force")["changed"] and generation(node) == before


def test_only_the_policys_keys_change_and_an_edit_can_follow(sim, pair):
    other, node = pair
    own = node.config_file.read_text().replace("\n", "\r\n") + "# why\r\n"
    node.config_file.write_bytes(f"{own}\tSWEEP_interval\t10 # ours\r\nsm_priority 3".encode())
    node.config_file.chmod(0o644)
    file_of(node).chmod(0o640)
    change(other, "sweep_interval 33\nm_key 0xc0ffee01\nm_key_protection_level 0",
           OPEN + partition(sim, 1, "host9"))

    done = node.smctl("config", "pull")
    assert "c0ffee" not in done.stdout + done.stderr
    assert node.config_file.read_bytes().decode() == (
        f"{own}sweep_interval 33 # ours\r\nsm_priority 3\r\nm_key 0x00000000c0ffee01\r\n"
        "m_key_protection_level 0\r\n")
    assert [path.stat().st_mode & 0o777 for path in (node.config_file, file_of(node))] == [
        0o640, 0o640]
    assert "# ours" in Path(f"{file_of(node)}.before-pull-1").read_text()
    assert node.json("config", "pull") == {"generation": 2, "edited": [], "files": []}
    assert node.view()["priority"] == 0  # a pull takes up nothing

    append(file_of(node), partition(sim, 2, "host10"))
    assert node.json("config", "apply")["parts"] == ["partitions"]
    assert_in_step(node)


def test_an_edit_that_was_never_applied_is_not_lost(sim, pair):
    other, node = pair
    edit = OPEN + partition(sim, 2, "host10")
    file_of(node).write_text(edit)
    change(other, "sweep_interval 33")
    result = node.json("config", "pull")
    assert (result["edited"], [row["part"] for row in result["files"]]) == (
        ["partitions"], ["settings"])
    assert generation(node) == 2 and file_states(node) == {"partitions": "edited"}

    change(other, partitions=OPEN + partition(sim, 1, "host9"))
    done = node.smctl("config", "pull", check=False)
    assert done.returncode == 1 and "never applied" in done.stderr
    assert file_of(node).read_text() == edit

    renewed, = node.json("config", "pull", "--force")["files"]
    assert Path(renewed["saved"]).read_text() == edit
    assert_in_step(node)


def test_files_that_the_node_lacks_are_made_and_later_retired(sim, pair):
    other, node = pair
    (sim.dir / "names").write_bytes(b'%#x "r\xe4ck 1"\n' % sim.fabric["leaf1"].guid)
    (sim.dir / "qos").write_text(
        "qos-levels\nqos-level\nname: default\nsl: 1\nend-qos-level\nend-qos-levels\n")
    settings = other.config
    change(other, f"node_name_map_name {sim.dir}/names\nqos TRUE\nqos_policy_file {sim.dir}/qos")
    assert [row["part"] for row in node.json("config", "pull")["files"]] == [
        "settings", "qos-policy", "node-names"]
    assert_in_step(node)

    other.config = settings
    change(other)
    node.smctl("config", "pull")
    assert b"r\xe4ck 1" in (sim.dir / "node-names.conf").read_bytes()
    assert_in_step(node)


def test_a_link_stays_a_link(sim, pair):
    other, node = pair
    file_of(node).rename(sim.dir / "real")
    file_of(node).symlink_to("real")
    change(other, partitions=OPEN + partition(sim, 1, "host9"))
    node.smctl("config", "pull")
    assert file_of(node).is_symlink() and "p1=" in (sim.dir / "real").read_text()


def test_it_mends_a_bad_push(sim, pair):
    other, node = pair
    change(other, "sweep_interval 33")
    file_of(node).unlink()
    node.smctl("config", "pull")
    assert_in_step(node)

    for damage in (lambda: append(node.config_file, "lmc many\n"),
                   lambda: append(node.config_file, "cluster_nod sm3\n"),
                   lambda: node.config_file.write_text(""),
                   node.config_file.unlink,
                   lambda: file_of(node).write_text("p1=")):
        damage()
        assert node.smctl("config", "apply", check=False).returncode == 1 and files_alarm(node)
        assert "--force" in node.smctl("config", "pull", check=False).stderr
        node.smctl("config", "pull", "--force")
        assert_in_step(node)
    assert len(node.status()["nodes"]) == 2


def test_one_file_that_cannot_be_written_leaves_all_as_they_were(sim, pair):
    other, node = pair
    change(other, "sweep_interval 33", OPEN + partition(sim, 1, "host9"))
    text = node.config_file.read_text().replace(str(file_of(node)), f"{sim.dir}/absent/partitions")
    node.config_file.write_text(text)
    before = set(sim.dir.iterdir())
    assert "cannot write" in node.smctl("config", "pull", check=False).stderr
    assert node.config_file.read_text() == text and set(sim.dir.iterdir()) == before


def test_a_flag_that_the_policy_contradicts_is_named(pair):
    other, node = pair
    node.stop()
    node.start("-s", "10").cluster.wait_settled()
    change(other, "sweep_interval 33")
    assert "started with --sweep" in node.smctl("config", "pull", check=False).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_member_of_the_group_is_recorded_but_gets_no_key(sim, pair):
    node = pair[0]
    change(node, "m_key 0xc0ffee01")
    sim.dir.chmod(0o750)

    def as_member(*words):
        return process.run(["setpriv", "--reuid", 54321, "--clear-groups", BIN / "smctl",
                            "--socket", node.socket.name, *words], cwd=sim.dir, check=False)

    assert "only root" in as_member("config", "pull").stderr
    assert as_member("config", "rollback").returncode == 0
    latest = node.json("config", "history")["generations"][0]
    assert (latest["uid"], latest["user"]) == (54321, "54321")
