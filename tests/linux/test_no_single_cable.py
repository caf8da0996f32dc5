"""A spare port, and replication over IPoIB, on Linux's own stack."""

import pytest

from bed import Host, Pair, Smd
from bed.managers import configure
from harness import generate

IS_SM = 0x2


def shows_is_sm(guest, device, port):
    mask = guest.read(f"/sys/class/infiniband/{device}/ports/{port}/cap_mask")
    return bool(int(mask, 16) & IS_SM)


def row(node, of=None):
    return next((row for row in node.status().get("nodes", []) if row["name"] == (of or node).name),
                {})


def wait_for_spare(node, guid, state):
    wanted = {"guid": f"{guid:#018x}", "state": state}
    node.guest.wait_until(lambda: row(node).get("spare") == wanted, f"the spare to be {state}")


def lone_node(site, first, spare):
    node = Smd(Host(site, "host1"))
    node.port_flags = f"--guid {first:#x},{spare:#x}"
    configure([node])
    node.start()
    node.wait_leading()
    wait_for_spare(node, spare, "ready")
    return node


@pytest.mark.long
def test_a_lone_master_outlives_its_cable(guest, open_site):
    fabric = generate.mixed()
    fabric.connect("host1", "leaf2")
    first, spare = (fabric["host1"].port_guid(port) for port in (1, 2))
    with open_site(guest, fabric) as site:
        node = lone_node(site, first, spare)
        one, other = (Host(site, name).add_ipoib() for name in ("host3", "host4"))
        assert shows_is_sm(guest, node, 1) and not shows_is_sm(guest, node, 2)

        # Another subnet manager holds the spare, so the move must wait for it to end.
        issm = guest.run(f"""cd /sys/class/infiniband_mad; for each in issm*; do
            [ $(cat $each/ibdev):$(cat $each/port) != {node}:2 ] || echo $each; done""").strip()
        other_manager = site.spawn(f"sleep 600 <>/dev/infiniband/{issm} &>/dev/null")
        guest.wait_until(lambda: shows_is_sm(guest, node, 2), "the spare to be taken")
        site.command("cut", "host1:1")
        guest.wait_until(lambda: "service-failed" in node.alarms(), "the move to fail")
        assert "another subnet manager is running" in guest.read(f"{node.folder}.log")
        site.end(other_manager)
        site.wait_sound("host1:2")
        one.restart()
        assert one.reaches_afresh(other)
        wait_for_spare(node, first, "down")
        guest.wait_until(lambda: node.alarms() == {"spare-port"}, "the alarm")

        site.command("mend", "host1:1")
        wait_for_spare(node, first, "ready")
        assert shows_is_sm(guest, node, 2) and not shows_is_sm(guest, node, 1)
        assert node.end("TERM") == 0
        node.start()
        wait_for_spare(node, first, "ready")


@pytest.mark.long
def test_a_drill_moves_the_master_to_its_spare_if_its_link_stays_down(guest, open_site):
    fabric = generate.mixed()
    fabric.connect("host1", "leaf2")
    first, spare = (fabric["host1"].port_guid(port) for port in (1, 2))
    with open_site(guest, fabric) as site:
        master, standby = members = [Smd(Host(site, name)) for name in Pair.HOSTS]
        master.port_flags = f"--guid {first:#x},{spare:#x}"
        configure(members)
        assert Pair(*members).start().wait_settled() is master
        wait_for_spare(master, spare, "ready")

        assert standby.ask("drill cable --yes").status == 1
        assert "did not stay down" in guest.read(f"{standby.folder}.log") and master.leads()

        site.command("train-slowly", master)
        report, = standby.json("drill cable --yes")["drills"]
        assert report["passed"] and report["moved_to_spare"] and standby.leads()
        assert shows_is_sm(guest, master, 2) and not shows_is_sm(guest, master, 1)


@pytest.mark.long
def test_a_lone_master_outlives_its_adapter_and_starts_without_one(site):
    first, spare = (site.fabric[name].port_guid() for name in ("host1", "host2"))
    site.plug("host2")
    node = lone_node(site, first, spare)

    site.unplug("host1")
    site.wait_sound("host2")
    wait_for_spare(node, first, "absent")
    site.plug("host1")
    wait_for_spare(node, first, "ready")

    node.end()
    site.unplug("host2")
    node.start()
    site.wait_sound("host1")
    wait_for_spare(node, spare, "absent")


@pytest.mark.long
@pytest.mark.parametrize("config", ["", "master_sm_lid 100"])
def test_a_standby_stays_in_sync_over_ipoib(site, config):
    members = [Smd(Host(site, name)) for name in Pair.HOSTS]
    for member in members:
        member.addresses.append(member.host.add_ipoib().ipv4)
    configure(members, config)
    pair = Pair(*members).start()
    master = pair.wait_settled()
    standby = pair.other(master)

    def wait_for_paths(node, first):
        wanted = [{"name": "first", "up": first, "over_fabric": False},
                  {"name": "second", "up": True, "over_fabric": True}]
        site.guest.wait_until(lambda: row(node, pair.other(node))["paths"] == wanted, "the paths")

    for member in members:
        wait_for_paths(member, True)
    site.guest.run(f"ip link set {master} nomaster")
    Host(site, "host3").add_ipoib().wait_carrier()
    site.guest.wait_until(lambda: master.alarms() == {"path-down"}, "the alarm")
    assert master.status()["failover_safe"]
    assert "out of sync" not in site.guest.read(f"{master.folder}.log")

    assert master.json("handover")["to"] == standby.name
    standby.wait_leading()
    wait_for_paths(standby, False)
    site.guest.wait_until(lambda: standby.status()["failover_safe"], "the old master to follow")
    assert "in doubt" not in site.guest.read(f"{standby.folder}.log")

    standby.end()
    master.wait_leading()
    assert site.guest.read(f"{master.folder}.log").count("in doubt, because") == 1  # its first
