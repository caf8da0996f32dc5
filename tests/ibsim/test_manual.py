"""The procedures of install.md, operations.md and maintenance.md, followed line by line."""

import re
import shutil

import pytest

from harness import SOURCE, Host, mad, tables, wait_until
from harness.console import Console, sections

PROCEDURES = sections("install.md") | sections("operations.md") | sections("maintenance.md")


def follow(console, steps):
    """Runs a procedure, given by its heading or its steps, and returns what it printed.

    As an operator would, it lets the cluster settle before smctl, and waits for a healthy status.
    """
    cluster, printed = console.nodes["mgmt1"].cluster, ""
    for name, line in PROCEDURES[steps] if isinstance(steps, str) else steps:
        for command in line.split(" && "):
            if command.startswith("smctl") and cluster.live:
                cluster.wait_settled()
            if command == "smctl status":
                wait_until(lambda: not console.run(name, command, check=False).returncode, "health")
            elif command.startswith("smctl restore"):  # the default is outside the node's folder
                command += " --state-dir /var/lib/smd"
            printed += console.run(name, command).stdout
    return printed


def split_after(heading, word):
    """A procedure's steps up to the first that holds the word, and the rest."""
    steps = PROCEDURES[heading]
    end = next(index for index, (_, command) in enumerate(steps, 1) if word in command)
    return steps[:end], steps[end:]


@pytest.fixture
def installed(sim, make_cluster):
    """Three nodes on which smd is only installed."""
    console = Console(make_cluster(sim, 3))
    for node in console.nodes.values():
        shutil.copy(SOURCE / "packaging/smd.conf", node.config_file)
    return console


@pytest.fixture
def console(installed):
    """The same, with a cluster of the first two."""
    follow(installed, "Set up a cluster")
    return installed


def roles(node):
    return {row["name"]: row["role"] for row in node.status()["nodes"]}


def drift(console):
    return [node.status()["policy"]["drift"] for node in console.nodes.values() if node.running]


def test_every_procedure_with_commands_is_followed_here():
    with open(__file__, encoding="utf-8") as tests:
        text = tests.read()
    assert [heading for heading in PROCEDURES if f'"{heading}"' not in text] == []


def test_no_node_is_given_the_lines_that_are_anothers_own(installed):
    def own_lines(node):
        return re.findall(r"^(?:guid|metrics_listen) .*", node.config_file.read_text(), re.M)

    def give_own_lines(node):
        lines = [f"guid {node.guid:#x}", f"metrics_listen {node.address.split(':')[0]}:19471"]
        node.config_file.write_text(node.config_file.read_text() + "\n".join([*lines, ""]))
        return lines

    mgmt1, mgmt2, mgmt3 = installed.nodes.values()
    first = give_own_lines(mgmt1)
    follow(installed, "Set up a cluster")
    assert own_lines(mgmt2) == []
    second = give_own_lines(mgmt2)
    follow(installed, "Add a node")
    assert [own_lines(node) for node in (mgmt1, mgmt2, mgmt3)] == [first, second, []]
    assert roles(mgmt1) == {"mgmt1": "master", "mgmt2": "standby", "mgmt3": "standby"}


def test_a_node_comes_and_goes_and_undoes_no_change_of_another(console):
    mgmt1, mgmt2, _ = console.nodes.values()
    follow(console, [("mgmt2", "echo 'sweep_interval 7' >> /etc/smd/smd.conf"),
                     ("mgmt2", "smctl config apply")])
    follow(console, "Add a node")
    assert drift(console) == [[], [], []]
    assert "sweep_interval 7" in mgmt1.smctl("config", "show", "settings").stdout
    follow(console, "Remove a node")
    assert roles(mgmt2) == {"mgmt1": "master", "mgmt2": "standby"}


def test_partitions_are_changed_and_the_change_is_undone(sim, console):
    mgmt1 = console.nodes["mgmt1"]
    assert "Generation 2 is in force" in follow(console, "Change settings or partitions")
    assert "storage" in mgmt1.smctl("partitions").stdout and drift(console) == [[], []]
    assert Host(sim).join_broadcast().pkey == 0xffff

    assert "Generation 3 is in force" in follow(console, "Undo a change")
    follow(console, [("mgmt1", "smctl config apply"), ("mgmt2", "smctl config apply")])
    assert "storage" not in mgmt1.smctl("partitions").stdout


def test_a_conflict_is_settled_with_both_changes_kept(console):
    edit = [("mgmt2", "echo 'subnet_timeout 17' >> /etc/smd/smd.conf")]
    follow(console, [*edit, ("mgmt1", "echo 'sweep_interval 7' >> /etc/smd/smd.conf"),
                     ("mgmt1", "smctl config apply")])
    assert console.run("mgmt2", "smctl config apply", check=False).returncode == 1
    assert "before-pull-1" in follow(console, "Settle a conflict")
    shown = follow(console, [*edit, ("mgmt2", "smctl config apply"),
                             ("mgmt2", "smctl config show settings")])
    assert "sweep_interval 7" in shown and "subnet_timeout 17" in shown


def test_maintenance_a_restart_and_a_drill_lose_nothing(sim, console):
    mgmt1, host = console.nodes["mgmt1"], Host(sim)
    group = host.join(mad.ipoib_group(1))
    assert "The master is mgmt2" in follow(console, "Take a node down for maintenance")
    assert roles(mgmt1) == {"mgmt1": "standby", "mgmt2": "master"}
    assert "Failover  safe now" in follow(console, "Upgrade smd")
    assert "Passed." in follow(console, "Run a drill")
    mgmt1.cluster.wait_pointed_at(mgmt1.cluster.master())
    assert group in host.members()


def test_the_cluster_key_is_changed(console):
    key = console.root("mgmt2") / "etc/smd/cluster.key"
    old, nodes = key.read_text(), console.nodes["mgmt1"].cluster.live
    rounds = 0
    for step in PROCEDURES["Change the cluster key"]:
        follow(console, [step])
        if step == ("mgmt2", "systemctl reload smd"):
            rounds += 1
            wait_until(lambda: all(node.log().count("the cluster key has changed") == rounds
                                   for node in nodes), "both nodes to take the key")
    assert rounds == 3 and old.strip() not in key.read_text()
    assert not any("out of sync" in node.log() for node in nodes)


def test_the_m_key_is_set_and_changed(console):
    keys = set()
    for _ in range(2):
        assert "Changed: settings" in follow(console, "Change the M_Key")
        found = {int(key, 0) for node in console.nodes.values()
                 for key in re.findall(r"^m_key (\w+)", node.config_file.read_text(), re.M)}
        assert len(found) == 1 and drift(console) == [[], []]
        keys |= found
    assert len(keys) == 2


def test_a_backup_takes_the_cluster_back(sim, console):
    mgmt1, lids = console.nodes["mgmt1"], tables.lids(sim)
    follow(console, "Make a backup")
    follow(console, "Change settings or partitions")
    *restore, status = PROCEDURES["Restore a backup"]
    follow(console, restore)
    mgmt1.cluster.wait_settled()
    shown = console.run(*status, check=False).stdout
    assert "partitions: stale" in shown and "partitions-inherited" in shown
    assert "storage" not in mgmt1.smctl("partitions").stdout
    assert tables.lids(sim) == lids
    follow(console, [("mgmt1", "smctl config apply --force"), status])
    assert "storage" in mgmt1.smctl("partitions").stdout


def test_a_link_that_flaps_is_kept_out_and_put_back(sim, console):
    mgmt1 = console.nodes["mgmt1"]

    def state():
        return mgmt1.json("explain", "leaf1/5")["state"]

    def quarantined_by():
        return [row["set_by"] for row in mgmt1.json("quarantine", "list")["quarantines"]]

    for _ in range(4):
        wait_until(lambda: state() == "active", "the link to come up")
        sim.unlink("leaf1", 5)
        wait_until(lambda: state() == "down", "the link to fall")
        sim.relink("leaf1", 5)
    wait_until(lambda: quarantined_by() == ["smd"], "smd to notice")
    before_repair, after_repair = split_after("Deal with a flapping link", "quarantine set")
    printed = follow(console, before_repair)
    assert '"leaf1" port 5' in printed and "is in quarantine" in printed
    assert quarantined_by() == ["operator"]
    follow(console, after_repair)
    assert quarantined_by() == []
    wait_until(lambda: state() == "active", "the link to be used again")


def test_a_pulled_cable_is_explained_as_the_manual_shows(sim, console):
    mgmt1 = console.nodes["mgmt1"]
    sim.unlink("host7")
    wait_until(lambda: not all(row["present"] for row in mgmt1.json("lids")["lids"]), "its loss")
    finding, = re.findall(".*no signal.*", follow(console, "Find out why a port is down"))
    assert finding in (SOURCE / "docs/operators/operations.md").read_text()


def swap(sim, node, device):
    """Puts another device of the same name in its place, as far as ibsim can."""
    def listed():
        return [row["guid"] for row in node.json("nodes", f"name={device}")["nodes"]]

    old = sim.fabric[device]
    sim.unlink(device)
    wait_until(lambda: not listed(), f"{device} to leave")
    sim.console(f'Guid "{device}" {old.guid + 0x80:#x}')
    sim.console(f'Guid "{device}"[{int(not old.is_switch)}] {old.port_guid() + 0x80:#x}')
    sim.relink(device)
    wait_until(lambda: listed() == [f"{old.guid + 0x80:#018x}"], f"the new {device}")


def test_a_switch_is_drained_and_parts_are_replaced(sim, console):
    mgmt1 = console.nodes["mgmt1"]

    def sent_to_spine1():
        """The LIDs that the leaves send there, by their own tables."""
        held = tables.unicast(sim)
        return {lid for link in sim.fabric["spine1"].links.values()
                for lid, port in held[sim.fabric[link.peer].guid].items() if port == link.port}

    drain, undrain = split_after("Drain a switch", "switch drain")
    assert "no route or multicast tree crosses it" in follow(console, drain)
    (spine1,) = mgmt1.json("nodes", "drained=true")["nodes"]
    assert sent_to_spine1() == {spine1["lid"]}
    assert 'switch "spine1" is drained: new firmware' in console.nodes["mgmt2"].smctl(
        "status", check=False).stdout
    assert "spine1 is back in use" in follow(console, undrain)
    assert len(sent_to_spine1()) > 1

    declined = console.run("mgmt2", "echo n | smctl switch drain leaf3", check=False)
    assert declined.returncode == 1
    assert "cut off 4 adapter ports:\n  host3\n  host7\n" in declined.stderr
    assert mgmt1.status()["drained_switches"] == []

    before, after = split_after("Replace a cable", "quarantine set")
    follow(console, before)
    sim.unlink("leaf1", 5)
    sim.relink("leaf1", 5)
    assert "is in state active" in follow(console, after)

    old = f"{sim.fabric['host7'].port_guid():#018x}"
    mgmt1.smctl("partition", "create", "blue", "0x10")
    mgmt1.smctl("partition", "add", "blue", "host7")
    before, after = split_after("Replace an adapter", "explain")
    assert old in follow(console, before)
    swap(sim, mgmt1, "host7")
    wait_until(lambda: "took the place" in follow(console, after[:1]), "smd to notice", 30)
    new, advice = mgmt1.json("explain", "host7")["guid"], follow(console, after[:1])
    after = [(name, line.replace("0x0002c90300000071", old).replace("0x0002c90300000081", new))
             for name, line in after]
    assert all(f"'{line}'" in advice for _, line in after if "partition" in line)
    follow(console, after)
    assert [(row["name"], row["state"]) for row in mgmt1.json(
        "partitions", "partition=blue", "--members")["members"]] == [("host7", "held")]

    before, after = split_after("Replace a switch", "switch drain")
    follow(console, before)
    swap(sim, mgmt1, "spine2")
    follow(console, after)
    assert mgmt1.status()["drained_switches"] == []
