"""The bed itself, judged with stock OpenSM and without smd."""

import pytest

from bed import Host, OpenSM, Pair, Site, Witness
from harness import generate
from harness.process import Failure


@pytest.mark.parametrize("fabric", [
    pytest.param(generate.mixed(), id="mixed"),
    pytest.param(generate.fat_tree(6, 3, "4xNDR"), id="fat-tree", marks=pytest.mark.long),
    pytest.param(generate.ring(6), id="ring", marks=pytest.mark.long)])
def test_opensm_brings_the_fabric_up(guest, open_site, fabric):
    with open_site(guest, fabric) as site:
        opensm = OpenSM(Host(site, "host1"))
        one, other = (Host(site, name).add_ipoib() for name in ("host2", "host5"))
        assert not one.has_carrier()
        opensm.start()
        guest.wait_until(opensm.leads, "OpenSM to lead")
        one.wait_carrier()
        other.wait_carrier()
        assert one.reaches_afresh(other)
        found = one.host.tool("ibnetdiscover", "-l").output
        assert len(found.splitlines()) == len(fabric.devices)
        assert {site.look(host.name)["state"] for host in fabric.adapters} == {4}


def test_a_set_that_real_devices_refuse_is_a_violation(guest):
    with Site(guest) as site:
        host = Host(site, "host1")
        site.check_no_violation()
        host.tool("ibportstate", "-D 0 1 vls 5")  # 15 of them, on a port that has 8
        with pytest.raises(Failure, match="host1: port 1 was given an invalid OperationalVLs"):
            site.check_no_violation()


def manuals_check(interface, address):
    """As in "Confirming takeover on your hardware"."""
    return interface.host.guest.holds(f"""{interface.host.enter} sh -ec '
        ip link set ib0 down
        ip link set ib0 up
        sleep 5
        ping -I ib0 -c 1 -w 5 {address}'""")


@pytest.mark.parametrize("told", [False, pytest.param(True, marks=pytest.mark.long)])
def test_the_manuals_check_passes_only_if_hosts_were_told_of_the_takeover(site, told):
    """As on mlx5, a new MasterSMLID alone leaves the kernel asking the old master."""
    pair = Pair.of_opensm(site, OpenSM.TUNED + ("" if told else "\nno_clients_rereg TRUE"))
    one, other = (Host(site, name).add_ipoib() for name in Witness.HOSTS[:2])
    old = pair.wait_settled()
    assert one.reaches(other.ipv4)
    old.end()
    pair.other(old).wait_leading()

    assert "SMINFO_MASTER" in one.host.tool("sminfo").output  # which therefore proves nothing
    assert manuals_check(one, other.ipv4) == told
