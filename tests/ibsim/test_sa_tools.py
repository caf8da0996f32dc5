"""OpenSM's own osmtest, and saquery, against the master and against a standby."""

import contextlib
import re

import pytest

from harness import Host, mad, tables

RECORD_TYPES = {
    "CPI": "SA ClassPortInfo", "NR": "NodeRecord dump", "PIR": "PortInfoRecord dump",
    "SL2VL": "SL2VLTableRecord dump", "PKTR": "PKeyTableRecord dump",
    "VLAR": "VLArbTableRecord dump", "IIR": "InformInfoRecord dump", "LR": "LinkRecord dump",
    "SR": "ServiceRecord dump", "PR": "PathRecord dump", "MCMR": "MCMember Record dump",
    "LFTR": "LFT Record dump", "MFTR": "MFT Record dump", "GIR": "GUIDInfo Record dump",
    "SWIR": "SwitchInfoRecord dump", "SMIR": "SMInfoRecord dump"}


def long(value):
    return pytest.param(value, marks=pytest.mark.long)


@pytest.fixture(scope="module")
def cluster(make_module_sim, make_cluster):
    return make_cluster(make_module_sim(), 2, "sweep_interval 0").start()


@contextlib.contextmanager
def asking(cluster, node):
    """The stock tools ask whoever their port's MasterSMLID names."""
    def point_at(manager):
        cluster.sim.tool("ibportstate", "-D", 0, 1, "smlid", manager.lid())

    point_at(node)
    try:
        yield
        with Host(cluster.sim) as host:
            assert host.sm_lid() == node.lid()
    finally:
        point_at(cluster.master())


def node_in_role(cluster, role):
    return cluster.master() if role == "master" else cluster.standbys()[0]


def osmtest(cluster, flow, *flags):
    sim = cluster.sim
    guid = sim.fabric[sim.default_host].port_guid()
    output = sim.run("osmtest", "-g", hex(guid), "-t", 10000, "-f", flow, *flags,
                     check=False).stdout
    assert output.rstrip().endswith("PASS"), output[-4000:]


def test_saquery_gets_every_record_type_alike_from_both(cluster):
    sim = cluster.sim
    with Host(sim, "host7") as one, Host(sim, "host10") as other:
        service = bytes(7) + b"\1" + one.gid + b"\xff\xff"
        subscription = bytes(16) + bytes.fromhex("ffff00000000 0101 ffff 0042 0000000000ffffff")
        assert one.ask(mad.sa_request(mad.SET, 0x31, 7, service)).status == 0
        assert one.ask(mad.sa_request(mad.SET, 0x03, 0, subscription)).status == 0
        one.join_broadcast()
        tables.wait_for_tree(sim, other.join_broadcast().mlid, ["host7", "host10"])

    answers = []
    for role in ("master", "standby"):
        with asking(cluster, node_in_role(cluster, role)):
            answers.append({name: sim.tool("saquery", "--smkey", 1, name) for name in RECORD_TYPES})
    for name, heading in RECORD_TYPES.items():
        assert heading in answers[0][name]
        assert answers[0][name] == answers[1][name], name


def test_saquery_prints_and_selects_the_blocks_of_a_pkey_table(cluster):
    def blocks(selector):
        output = cluster.sim.tool("saquery", "--smkey", 1, "PKTR", selector)
        return [int(number) for number in re.findall(r"Block\.+(\d+)", output)]

    lid = cluster.master().lid()
    assert blocks(lid) == [0, 1]
    assert [blocks(f"{lid}/1/{block}") for block in (0, 1, 2, 256)] == [[0], [1], [], []]


@pytest.mark.parametrize("role", [long("master"), "standby"])
def test_osmtest_takes_and_validates_an_inventory(cluster, role):
    with asking(cluster, node_in_role(cluster, role)):
        for flow in "cvq":
            osmtest(cluster, flow)


@pytest.mark.parametrize("role", ["master", "standby"])
@pytest.mark.parametrize("mode", [1, long(2), long(3), long(4)])
def test_osmtest_multicast(cluster, role, mode):
    with asking(cluster, node_in_role(cluster, role)):
        osmtest(cluster, "m", "-M", mode)


# Both flows sleep while leases run out.
@pytest.mark.long
@pytest.mark.parametrize("role", ["master", "standby"])
@pytest.mark.parametrize("flow", "as")
def test_osmtest_services_and_all_flows(cluster, flow, role):
    with asking(cluster, node_in_role(cluster, role)):
        osmtest(cluster, "c")
        osmtest(cluster, flow)
