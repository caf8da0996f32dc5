"""Linux's own clients and the stock tools, on one cluster."""

import pytest

from bed import Host, Pair
from bed.witness import Probe
from harness import generate
from test_sa_tools import RECORD_TYPES


@pytest.fixture(scope="module")
def site(guest, open_site):
    fabric = generate.mixed()
    fabric.connect("host6", "leaf3")  # its second port
    with open_site(guest, fabric) as opened:
        yield opened


@pytest.fixture(scope="module")
def started(site):
    """One interface is up before the managers, and one comes later."""
    early = Host(site, "host3").add_ipoib()
    pair = Pair.of_smd(site, "virt_enabled 2")
    late = Host(site, "host4").add_ipoib()
    early.wait_carrier()
    late.wait_carrier()
    return pair, early, late


@pytest.fixture(scope="module")
def idle(site):
    """A host with no IPoIB, whose groups osmtest would leave."""
    return Host(site, "host8")


@pytest.fixture
def master(started):
    return started[0].wait_settled()


@pytest.fixture
def one(started):
    return started[1]


@pytest.fixture
def other(started):
    return started[2]


def test_the_kernel_sees_its_port_as_smd_does(master, one):
    def seen(name):
        return one.host.guest.read(f"/sys/class/infiniband/host3/ports/1/{name}")

    lids = {row["name"]: row["lid"] for row in master.json("lids")["lids"]}
    assert seen("state") == "4: ACTIVE"
    assert (int(seen("lid"), 16), int(seen("sm_lid"), 16)) == (lids["host3"], lids[master.name])
    assert seen("rate") == "100 Gb/sec (4X EDR)"
    assert master.ask("verify").status == 0


def test_ipv4_and_ipv6_work(one, other):
    assert one.reaches_afresh(other)
    assert other.reaches(one.ipv4, "-s 8000")
    assert one.reaches("ff02::1", "-L")  # without looping back, so that another host must answer


def test_saquery_gets_whole_tables(site, master, one):
    tables = {name: one.host.tool("saquery", f"--smkey 1 {name}").output for name in RECORD_TYPES}
    counts = {name: tables[name].count(heading) for name, heading in RECORD_TYPES.items()}
    fabric = site.fabric
    end_ports = len(fabric.switches) + sum(len(host.links) for host in fabric.adapters)
    assert counts["NR"] == end_ports
    assert counts["LR"] == sum(len(device.links) for device in fabric.devices.values())
    assert counts["SWIR"] == counts["LFTR"] == len(fabric.switches)
    assert counts["SMIR"] == 2
    assert counts["MCMR"] >= len(master.json("groups")["groups"]) > 1
    assert counts["PR"] == end_ports ** 2
    assert [name for name, count in counts.items() if not count] == ["IIR", "SR"]


def test_long_answers_are_whole_also_at_once_and_after_a_client_dies(guest, one, other):
    def digest(host):
        return f"saquery -C {host} SL2VL | md5sum"

    alone = guest.run(digest(one.host))
    guest.attempt(f"saquery -C {one.host} SL2VL & sleep 0.01; kill -KILL $!; wait $!")
    together = guest.run(f"({digest(one.host)} & {digest(one.host)} & {digest(other.host)}; wait)")
    assert together == alone * 3
    assert one.host.tool("saquery", "SL2VL").output.count("SL2VLTableRecord dump") > 100


@pytest.mark.parametrize("flows", ["cv", "m", pytest.param("cqsea", marks=pytest.mark.long)])
def test_osmtest_passes(guest, master, idle, flows):
    for flow in flows:
        output = guest.attempt(f"(cd /tmp && osmtest -g {idle.guid:#x} -f {flow})").output
        assert output.rstrip().endswith("PASS"), output[-4000:]


def test_rdma_cm_resolves_routes_and_joins_and_leaves(site, master, one, other):
    def members():
        return [row["name"] for row in master.json("groups --members")["members"]
                if row["mgid"].endswith("f01:203")]

    probes = []
    # A new group has the rate of its first member, so the slower host goes first.
    for end, work in ((one, f"routes {one.ipv4} {other.ipv4}"),
                      *((end, f"multicast {end.ipv4} 239.1.2.3") for end in (other, one))):
        probes.append(Probe(end.host, work))
        probes[-1].wait_for("answered")
    assert not any(probe.reports("failed") for probe in probes)
    assert sorted(members()) == ["host3", "host4"]
    site.end(*(probe.pid for probe in probes))
    site.guest.wait_until(lambda: not members(), "the group to end")


def test_a_host_returns_with_its_cable(site, one, other):
    lid = site.look("host3")["lid"]
    site.command("cut", "host3")
    site.guest.wait_until(lambda: not one.has_carrier(), "the carrier to go")
    site.command("mend", "host3")
    one.wait_carrier()
    assert other.reaches_afresh(one)
    assert site.look("host3")["lid"] == lid


def test_both_ports_of_an_adapter_work(site, one):
    host = Host(site, "host6")
    first, second = host.add_ipoib(1), host.add_ipoib(2)
    second.wait_carrier()
    assert first.reaches_afresh(one)
    site.command("cut", "host6:1")
    assert second.reaches(f"fe80::200:0:0:{one.host.guid & 0xffff:x}")
    assert site.look("host6:1")["lid"] != site.look("host6:2")["lid"]


def test_a_virtual_port_is_served_with_a_grh_also_by_the_next_master(site, started, master, one):
    """Its kernel addresses the SA by a well-known GID, and it drops any packet with no GRH."""
    guest = Host(site, "host7", virtual=True).add_ipoib()
    guest.wait_carrier()
    assert guest.reaches_afresh(one)  # the host sends a GRH only for the path's HopLimit
    for work in f"routes {guest.ipv4} {one.ipv4}", f"multicast {guest.ipv4} 239.1.2.7":
        probe = Probe(guest.host, work)
        probe.wait_for("answered")
        assert not probe.reports("failed")
    assert [int(row["guid"], 16) for row in master.json("groups --members")["members"]
            if row["mgid"].endswith("f01:207")] == [guest.host.guid]

    master.end("KILL")
    started[0].other(master).wait_leading()
    guest.restart()
    guest.wait_carrier()
    assert guest.reaches_afresh(one)
    master.start()
