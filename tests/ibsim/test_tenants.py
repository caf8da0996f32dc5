"""Partitions by command: smctl and real daemons, read back with the stock tools."""

import re
from concurrent.futures import ThreadPoolExecutor

from harness import wait_until

CLOSED = "Default=0x7fff, ipoib : ALL=limited ;\n"
ABSENT = "0x0200000000000001"


def guid_and_lid(node, host):
    row, = node.json("ports", f"name={host},state=active")["ports"]
    return row["guid"], row["lid"]


def holds(node, host, pkey):
    table = node.sim.tool("smpquery", "pkeys", guid_and_lid(node, host)[1])
    return f"{pkey:#06x}" in re.findall(r"0x[0-9a-f]{4}\b", table)


def apply(node, partitions, check=True):
    (node.config_file.parent / "partitions.conf").write_text(partitions)
    return node.smctl("config", "apply", check=check)


def test_a_tenant_from_its_creation_to_its_end(sim, make_cluster):
    cluster = make_cluster(sim, 2).start()
    master, (standby,) = cluster.master(), cluster.standbys()
    own = {node.host for node in cluster.nodes}
    one, two, other = [device.name for device in sim.fabric.adapters
                       if device.name not in own][:3]

    assert "is created" in standby.smctl("partition", "create", "blue", "0x10").stdout
    added = standby.smctl("partition", "add", "blue", one, ABSENT)
    assert "not isolated" in added.stdout + added.stderr
    assert re.search(f"{ABSENT}.*not on the fabric", added.stdout)
    assert re.search("Isolation +no", standby.smctl("verify").stdout)

    refused = apply(standby, CLOSED + "storage=0x10 : ALL ;", check=False)
    assert refused.returncode == 1 and "smctl partition delete blue" in refused.stderr
    apply(standby, CLOSED)
    added = standby.json("partition", "add", "blue", guid_and_lid(standby, two)[0], "--limited")
    assert (added["members"], added["unreachable"]) == (3, [])
    warning, = added["warnings"]
    assert "no switch enforces" in warning  # ibsim's cannot
    pkeys = standby.json("verify")["pkeys"]
    assert (pkeys["different"], pkeys["open"], pkeys["isolated"]) == (0, 0, False)

    master.kill()
    cluster.wait_pointed_at(cluster.master([standby]))
    assert holds(standby, one, 0x8010) and holds(standby, two, 0x10)
    assert not holds(standby, other, 0x8010)
    assert len(standby.json("ports", "pkey=0x10")["ports"]) == 2
    members = standby.json("partitions", "--members", "partition=blue")["members"]
    assert sorted(row["state"] for row in members) == ["absent", "held", "held"]
    assert re.search(f"blue .* added as {one} by uid", standby.smctl("explain", one).stdout)
    assert "blue (0x0010) created by uid" in standby.smctl("events", "partition").stdout

    standby.smctl("partition", "remove", "blue", one)
    assert not holds(standby, one, 0x8010)
    assert "is deleted" in standby.smctl("partition", "delete", "blue").stdout
    assert not holds(standby, two, 0x10)
    assert "Nothing changed" in standby.smctl("partition", "delete", "blue").stdout
    assert standby.smctl("partition", "add", "blue", one, check=False).returncode == 1
    assert standby.smctl("partition", "add", "blue", check=False).returncode == 64


def test_concurrent_changes_all_take_effect_and_leave_no_record_behind(sim, make_cluster):
    cluster = make_cluster(sim, 2).start()
    master = cluster.master()
    master.smctl("partition", "create", "blue", "0x10")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: cluster.nodes[n % 2].smctl("partition", "add", "blue", hex(n)),
                      range(1, 25)))
    assert len(master.json("partitions", "--members", "pkey=0x10")["members"]) == 24

    def stored_format():
        master.smctl("backup", sim.dir / "backup", "--state-dir", master.state_dir)
        header = (sim.dir / "backup").read_bytes()[11:19]
        (sim.dir / "backup").unlink()
        return int.from_bytes(header, "big")
    master.config = "record_format_max 1"
    master.write_config()
    master.smctl("config", "apply")
    assert stored_format() == 2
    master.smctl("partition", "delete", "blue")
    wait_until(lambda: stored_format() == 1, "the store to suit the first release again")
