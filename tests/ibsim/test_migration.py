"""docs/operators/migration.md, followed line by line against two running OpenSMs."""

import re

import grants
from harness import Host, mad, tables, wait_until
from harness.console import Console, sections

# What a site has changed in the file that `opensm -c` wrote.
EDITS = """
sm_priority {priority}
sm_key 0x1234
subnet_prefix 0xfe80000000000009
node_name_map_name /etc/opensm/ib-node-name-map
partition_config_file /etc/opensm/partitions.conf
sminfo_polling_timeout 200
polling_retry_number 2
"""


def install_opensm(console, name, priority):
    sim, folder = console.sim, console.root(name) / "etc/opensm"
    sim.run("opensm", "-F", "/dev/null", "-c", sim.dir / "stock.conf")
    (folder / "opensm.conf").write_text(console.localise(
        name, (sim.dir / "stock.conf").read_text() + EDITS.format(priority=priority)))
    (folder / "ib-node-name-map").write_text(f'{sim.fabric["leaf1"].guid:#x} "rack 1"\n')
    (folder / "partitions.conf").write_text(
        "Default=0x7fff, ipoib : ALL=full ;\n"
        f"storage=0x11, ipoib : {sim.fabric['host9'].port_guid():#x}=full, ALL_SWITCHES ;\n")
    console.run(name, "systemctl start opensm")


def test_the_guide_moves_a_live_fabric_to_smd_and_back(sim, make_cluster):
    cluster = make_cluster(sim, 2)
    console, guide = Console(cluster), iter(sections("migration.md").values())
    mgmt1, mgmt2 = cluster.nodes

    def leads(node):
        wait_until(lambda: node.lid() and tables.sm_state(sim, node.lid()) == "master",
                   f"{node} to lead", 60)
        cluster.wait_pointed_at(node)
        wait_until(lambda: tables.all_active(sim), "every link")

    def switch_off(host):
        """A host that has lost power has no LID."""
        sim.console(f'Clear "{host}"')

    def switch_on(host):
        sim.relink(host)
        wait_until(lambda: len(tables.lids(sim)) == len(lids) and tables.all_active(sim), host)

    install_opensm(console, "mgmt1", 5)
    leads(mgmt1)
    install_opensm(console, "mgmt2", 4)
    wait_until(lambda: tables.sm_state(sim, mgmt2.lid()) == "standby", "a standby OpenSM")
    lids, pkeys = tables.lids(sim), grants.pkeys(sim)
    switch_off("host6")

    (name, command), = next(guide)
    assert "Verdict: no hazard" in console.run(name, command).stdout

    for name, command in next(guide):
        done = console.run(name, command)
        if "config check" in command:
            assert "partitions" in done.stdout and "not supported" not in done.stdout + done.stderr

    for name, command in next(guide):
        if "status" in command:
            cluster.wait_settled()
            assert re.search("mgmt1 +unreachable", console.run(name, command, check=False).stdout)
        else:
            console.run(name, command)
    leads(mgmt2)

    for name, command in next(guide):
        if "status" in command:
            cluster.wait_settled()
            wait_until(lambda: console.run(name, command, check=False).returncode == 0, "health")
        else:
            console.run(name, command)
    absent, = [row for row in mgmt1.json("lids")["lids"] if not row["present"]]
    assert absent["lid"] == lids[sim.fabric["host6"].guid, 1]
    switch_on("host6")
    assert (tables.lids(sim), grants.pkeys(sim)) == (lids, pkeys)
    assert '"rack 1"' in mgmt1.smctl("topology").stdout
    assert "/etc/opensm/" not in mgmt1.config_file.read_text()
    assert [node.status()["policy"]["drift"] for node in cluster.nodes] == [[], []]
    with Host(sim, "host9") as host:
        host.gid = mad.gid(host.guid, 0xfe80000000000009)
        assert host.join_broadcast(0x8011).pkey == 0x8011

    switch_off("host7")
    wait_until(lambda: not all(row["present"] for row in mgmt1.json("lids")["lids"]), "its loss")
    cluster.wait_settled()
    (console.root("mgmt1") / "var/cache/opensm/guid2lid").unlink()
    for name, command in next(guide):
        if "status" in command:
            wait_until(lambda: re.search(f"{mgmt1.guid:#018x}.*standby",
                                         console.run(name, command, check=False).stdout), command)
        else:
            console.run(name, command)
    leads(mgmt1)
    switch_on("host7")
    assert (tables.lids(sim), grants.pkeys(sim)) == (lids, pkeys)
    assert next(guide, None) is None
