"""failover_signal, and the drills that take a link down, under Linux's own stack."""

import pytest

from bed import FAULTS, Host, Pair
from bed.witness import Probe


@pytest.fixture(scope="module", params=["pkey", pytest.param("reregister", marks=pytest.mark.long)])
def cluster(request, guest, open_site):
    with open_site(guest) as site:
        pair = Pair.of_smd(site, f"failover_signal {request.param}")
        yield pair, [Host(site, name).add_ipoib() for name in ("host3", "host4")], request.param


def memberships(node):
    """Those of IPv4: the broadcast group, all hosts, and rdma_cm's."""
    return {(row["mgid"], row["mlid"]) for row in node.json("groups --members")["members"]
            if row["name"] == "host3" and ":401b:" in row["mgid"]}


def test_only_the_pkey_signal_leaves_paths_and_memberships_alone(cluster):
    pair, (one, other), signal = cluster
    site, master = pair.site, pair.wait_settled()
    standby = pair.other(master)
    for interface in one, other:
        interface.wait_carrier()
    assert one.reaches(other.ipv4)
    member = Probe(one.host, f"multicast {one.ipv4} 239.1.1.1")
    member.wait_for("answered")
    joined = memberships(master)

    with FAULTS["power"](master, standby) as script:
        site.guest.run(script)
        standby.wait_leading()
        # With no SA at all, only a path that was kept can carry the ping.
        site.guest.run(f"kill -STOP {standby.pid}")
        kept_path = one.reaches(other.ipv4, seconds=1)
        site.guest.run(f"kill -CONT {standby.pid}")
        standby.wait_leading()
        assert kept_path == (not member.reports("failed")) == (signal == "pkey")
        assert signal != "pkey" or (memberships(standby) == joined and len(joined) >= 2)
        assert "lost its link" in site.guest.read(f"{standby.folder}.log")

        # New joins and paths show that the kernels have found the new master.
        for interface in one, other:
            interface.restart()
            interface.wait_carrier()
        assert one.reaches_afresh(other)
    site.end(member.pid)


@pytest.mark.long
@pytest.mark.parametrize("fault", ["power", "cable"])
def test_a_drill_takes_the_link_down_and_tells_what_hosts_noticed(cluster, fault):
    pair, _, signal = cluster
    site, master = pair.site, pair.wait_settled()
    site.command("train-slowly", master)
    before, falls = site.look("host3"), site.look(master.name)["link_downs"]

    report, = pair.other(master).json(f"drill {fault} --yes")["drills"]

    assert report["passed"] and pair.wait_settled() is not master
    assert site.look(master.name)["link_downs"] == falls + 1
    rejoins = site.look("host3")["reregistrations"] - before["reregistrations"]
    assert (rejoins > 0) == (report["hosts"]["reregistrations"] > 0) == (signal == "reregister")
    assert (report["hosts"]["pkey_signals"] > 0) == (signal == "pkey")
