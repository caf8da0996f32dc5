"""docs/deployment.md and docs/operations.md, followed line by line."""

import shutil

import pytest

from harness import SOURCE, Host, mad, tables, wait_until
from harness.console import Console, sections

DEPLOYMENT, OPERATIONS = sections("deployment.md"), sections("operations.md")


def follow(console, steps):
    """As an operator would, it gives the cluster time to settle before each smctl."""
    cluster = console.nodes["mgmt1"].cluster
    for name, command in steps:
        if command.startswith("smctl") and cluster.live:
            cluster.wait_settled()
        if command == "smctl status":
            wait_until(lambda: console.run(name, command, check=False).returncode == 0, "health")
        elif command.startswith("smctl restore"):  # the default is outside the node's folder
            console.run(name, f"{command} --state-dir /var/lib/smd")
        else:
            console.run(name, command)


@pytest.fixture
def console(sim, make_cluster):
    """Two nodes deployed by the manual, and a third with smd only installed."""
    console = Console(make_cluster(sim, 3))
    for node in console.nodes.values():
        shutil.copy(SOURCE / "packaging/smd.conf", node.config_file)
    follow(console, DEPLOYMENT["2. Configure"] + DEPLOYMENT["3. Start"])
    return console


def roles(node):
    return {row["name"]: row["role"] for row in node.status()["nodes"]}


def test_two_nodes_are_deployed_drilled_and_joined_by_a_third(console):
    mgmt1 = console.nodes["mgmt1"]
    assert roles(mgmt1) == {"mgmt1": "master", "mgmt2": "standby"}
    follow(console, DEPLOYMENT["4. Prove it"])
    assert mgmt1.smctl("events", "drill").stdout.count("drill passed") == 2
    follow(console, DEPLOYMENT["A third node"])
    assert roles(mgmt1) == {"mgmt1": "master", "mgmt2": "standby", "mgmt3": "standby"}
    assert len(DEPLOYMENT) == 4


def test_maintenance_and_a_restore_lose_nothing(sim, console):
    mgmt1 = console.nodes["mgmt1"]
    host = Host(sim)
    group, lids = host.join(mad.ipoib_group(1)), tables.lids(sim)
    follow(console, OPERATIONS["Maintenance on a management node"])
    assert roles(mgmt1) == {"mgmt1": "standby", "mgmt2": "master"}
    assert group in host.members()

    backup, *restore = OPERATIONS["Recovery"]
    mgmt1.smctl("quarantine", "set", "leaf1/5", "--reason", "before the backup")
    follow(console, [backup])
    mgmt1.smctl("quarantine", "lift", "leaf1/5")
    follow(console, restore[:-1])
    mgmt1.cluster.wait_settled()
    assert "before the backup" in mgmt1.smctl("quarantine", "list").stdout
    mgmt1.smctl("quarantine", "lift", "leaf1/5")
    follow(console, restore[-1:])
    assert tables.lids(sim) == lids
    assert len(OPERATIONS) == 3  # the change of key is followed in test_staying_up.py
