"""The same requests go to OpenSM and to smd. The answers may differ only as fabric.md says."""

import itertools
import struct
from pathlib import Path as FilePath
from typing import NamedTuple

import pytest

from harness import Fabric, Host, OpenSM, mad, tables
from harness.host import SA_KEY
from harness.mad import DELETE, EXACTLY, GET, GET_MULTI, GET_TABLE, SET, Member, Path

INFORM_INFO, SL_TO_VL, SWITCH_INFO, LFT, MFT, SM_INFO, LINK = 3, 0x13, 0x14, 0x15, 0x17, 0x18, 0x20
GUID_INFO, SERVICE, PKEY_TABLE, VL_ARBITRATION, MULTIPATH = 0x30, 0x31, 0x33, 0x36, 0x3a
INFORM_RECORD = 0xf3
SPEEDS = ["4xHDR", "2xHDR", "1xHDR", "4xEDR", "1xEDR", "4xFDR", "1xFDR", "12xQDR", "4xQDR",
          "12xDDR", "4xDDR", "12xSDR", "4xSDR", "1xSDR"]
RMPP_ACTIVE = b"\1\1\1"
CLIENT = "host1"
SELECTORS = [selector << 6 for selector in range(4)]
BEST = SELECTORS[3]
RATE_CODES = range(0, 23)  # those that OpenSM 3.3.23 knows, and two that are invalid


def tree():
    """With one way between any two ports, so that the two route alike."""
    fabric = Fabric()
    for name in ("root", "fast", "slow"):
        fabric.add_switch(name, 18)
    for index, speed in enumerate(SPEEDS):
        fabric.add_host(f"host{index + 1}", "fast" if index % 2 == 0 else "root", speed)
    for name in ("far", "manager", "spare"):
        fabric.add_host(name, "slow")
    fabric.connect("fast", "root", "4xHDR")
    fabric.connect("slow", "root", "4xFDR")
    return fabric


def ask(subject, method, attribute, mask=0, record=b"", key=0, modifier=0):
    return subject, mad.sa_request(method, attribute, mask, record, key, modifier)


def wishes(codes, valid):
    """Yields each selector with each code, and whether it is "the best" with an invalid one."""
    for selector, code in itertools.product(SELECTORS, codes):
        yield selector | code, selector == BEST and code not in valid


def rate_wishes():
    return wishes(RATE_CODES, mad.RATES)


def mtu_wishes():
    return wishes(range(7), range(1, 6))


def requests(host, lids):
    """Yields (subject, request), in the order in which they are sent."""
    yield ask("class port info", GET, mad.CLASS_PORT_INFO)
    yield from path_requests(host, lids)
    yield from member_requests(host)
    yield from promise_requests(host, lids)


def table_requests(lids):
    for subject, attribute in TABLES.items():
        for key in (0, SA_KEY):
            yield ask(subject, GET_TABLE, attribute, key=key)
        yield ask(subject, GET, attribute, key=SA_KEY)
        for lid in (lids["root"], lids["host4"], 999) * (attribute not in NOT_BY_LID):
            yield ask(subject, GET_TABLE, attribute, 1, struct.pack(">H", lid), SA_KEY)
    yield ask("ports", GET_TABLE, mad.PORT_INFO_RECORD, 4, b"\0\0\0\x80")
    yield ask("ports", GET_TABLE, mad.PORT_INFO_RECORD, 1 << 7, bytes(27) + b"\2", 0, 1 << 31)
    yield ask("nodes", GET_TABLE, mad.NODE_RECORD, 1 << 14, bytes(44) + b"host1")
    yield ask("nodes", GET_TABLE, mad.NODE_RECORD, 1 << 4, bytes(6) + b"\2")
    yield ask("links", GET_TABLE, LINK, 8, struct.pack(">4xH", lids["root"]))


def path_requests(host, lids):
    def path(subject, name, mask=0, **fields):
        record = Path(dgid=host.gid_of(name), sgid=host.gid, **fields)
        return ask(subject, GET, mad.PATH_RECORD, 0xc | mask, record.pack())

    for name in [f"host{index + 1}" for index in range(len(SPEEDS))] + ["far", "root"]:
        for rate, odd in rate_wishes():
            yield path("the best" if odd else "path rates", name, 3 << 18, rate=rate)
    for mtu, odd in mtu_wishes():
        yield path("the best" if odd else "path MTUs", "far", 3 << 16, mtu=mtu)
    for selector in SELECTORS:
        for code in (0, 2, 17, 18, 19):
            yield path("path lifetimes", "far", 3 << 20, lifetime=selector | code)
    for pkey in (0xffff, 0x7fff, 0x8001):
        yield path("paths", "far", 1 << 13, pkey=pkey)
    yield path("paths", "far", 1 << 15, qos_and_sl=3)
    yield path("paths", "far", 1)
    yield path("paths", "far", 1 << 4, dlid=lids["host2"])
    yield ask("paths", GET, mad.PATH_RECORD, 0xc, Path(0, mad.gid(5), host.gid).pack())
    yield ask("paths", GET_TABLE, mad.PATH_RECORD, 1 << 5, Path(slid=lids["host4"]).pack())
    yield ask("paths", GET_TABLE, mad.PATH_RECORD)
    for mask in (mad.IPOIB_PATH, mad.CM_PATH_IPV4, mad.CM_PATH_IPV6, mad.SRP_PATH):
        yield "paths of Linux", host.path_request("far", mask)

    gids = b"".join(host.gid_of(name) for name in ("host1", "host3", "far", "host4", "host6"))
    for rate, odd in rate_wishes():
        record = struct.pack(">11xB3xBB7x", rate, 2, 3) + gids
        request = mad.sa_request(GET_MULTI, MULTIPATH, 3 << 19 | 3 << 12, record)
        yield "the best" if odd else "multipaths", request[:24] + RMPP_ACTIVE + request[27:]


def member_requests(host):
    def member(subject, method, mask, mgid, **fields):
        record = Member(mgid, host.gid, **{"qkey": 7, "pkey": 0xffff, "scope_and_state": 0x21,
                                           "lifetime": EXACTLY | 18, **fields})
        return ask(subject, method, mad.MEMBER_RECORD, mask, record.pack())

    group = mad.mgid("ff12:a01c::1")
    yield member("joins", SET, mad.BROADCAST_JOIN, mad.BROADCAST)
    for mask, name, values in (3 << 8, "rate", rate_wishes()), (3 << 4, "mtu", mtu_wishes()):
        for value, odd in values:
            for subject, method, components, mgid in [
                    ("joins", SET, mad.BROADCAST_JOIN | mask, mad.BROADCAST),
                    ("group queries", GET, 1 | mask, mad.BROADCAST),
                    ("creations", SET, mad.CM_JOIN | mask, group),
                    ("leaves", DELETE, mad.LEAVE, group)]:
                yield member("the best" if odd else subject, method, components, mgid,
                             **{name: value})
    for state in range(16):
        yield member("creations", SET, mad.CM_JOIN, group, scope_and_state=0x20 | state)
        yield member("leaves", DELETE, mad.LEAVE, group, scope_and_state=0x20 | state)
    yield member("creations", SET, mad.BROADCAST_JOIN, group)
    yield member("creations", SET, mad.CM_JOIN, mad.ipoib_group(5))
    yield member("creations", SET, mad.CM_JOIN, group)
    yield member("joins", SET, mad.CM_JOIN, group, qkey=8)
    yield member("joins", SET, mad.CM_JOIN, group, scope_and_state=0x24)
    yield "proxy joins", host.join_request(mad.BROADCAST, port="far")
    yield ask("group paths", GET, mad.PATH_RECORD, 0xc, Path(0, group, host.gid).pack())


def promise_requests(host, lids):
    def service(number, name):
        return struct.pack(">Q16sH2xI16s64s", number, host.gid, 0xffff, 600, b"key", name)

    for number, name in enumerate([b"one", b"two", b"three"]):
        yield ask("services", SET, SERVICE, 0x77, service(number, name))
    yield ask("services", GET, SERVICE, 0x40, service(0, b"two"))
    yield ask("services", GET, SERVICE, 0x40, service(0, b"none"))
    for _ in range(2):
        yield ask("services", DELETE, SERVICE, 7, service(2, b""))
    yield ask("services", SET, SERVICE, 1, service(9, b""))

    for subscribes, trap in [(1, 145), (1, 256), (0, 130), (2, 145), (1, 131), (0, 131)]:
        record = struct.pack(">16xH4xBBHHII", 0xffff, 1, subscribes, 0xffff, trap, 0x112, 0xffffff)
        yield ask("subscribing", SET, INFORM_INFO, 0, record)

    aliases = struct.pack(">H6x8xQQ", lids[CLIENT], 0x1234, 0x5678)
    yield ask("aliases", SET, GUID_INFO, 0x63, aliases)
    yield ask("paths", GET, mad.PATH_RECORD, 0xc, Path(0, mad.gid(0x5678), host.gid).pack())
    yield ask("aliases", SET, GUID_INFO, 0x13, aliases)
    yield ask("aliases", DELETE, GUID_INFO, 0x63, aliases)


TABLES = {"nodes": mad.NODE_RECORD, "ports": mad.PORT_INFO_RECORD, "switches": SWITCH_INFO,
          "links": LINK, "managers": SM_INFO, "unicast": LFT, "multicast": MFT,
          "pkeys": PKEY_TABLE, "SL to VL": SL_TO_VL, "VL arbitration": VL_ARBITRATION,
          "GUIDs": GUID_INFO, "members": mad.MEMBER_RECORD, "services": SERVICE,
          "subscriptions": INFORM_RECORD}
NOT_BY_LID = {mad.MEMBER_RECORD, SERVICE, INFORM_RECORD}


class Answer(NamedTuple):
    status: int
    method: int
    attribute: bytes
    records: list


def answer_of(request, reply):
    if reply.status:
        records = []
    elif request[3] in (GET_TABLE, GET_MULTI):
        records = sorted(reply.records)
    else:
        records = [reply.record]
    return Answer(reply.status, reply.data[3], reply.data[16:18], records)


def interview(sim):
    """Every subject's requests, each with its answer."""
    answers = {}
    with Host(sim, CLIENT) as host:
        lids = {name: tables.own_lid(sim, name) for name in ("root", CLIENT, "host2", "host4")}
        lid = host.sm_lid()

        def send(batch):
            for subject, request in batch:
                answers.setdefault(subject, []).append(
                    (request, answer_of(request, host.ask(request, lid, 20000))))

        send(requests(host, lids))
        tables.wait_for_tree(sim, host.join_broadcast().mlid, [CLIENT, "far"])
        send(table_requests(lids))
    return answers


@pytest.fixture(scope="module")
def answers(make_module_sim, make_cluster):
    """OpenSM's and smd's."""
    sim = make_module_sim(tree())
    opensm = OpenSM(sim, "manager", "qos TRUE").wait_up()
    theirs = interview(sim)
    opensm.kill()
    cluster = make_cluster(sim, 0, "qos TRUE")
    cluster.free_hosts = ["manager"]
    cluster.add_node()
    cluster.start()
    return theirs, interview(sim)


def without(*spans):
    """Allows a difference in these (start, end) spans of each record."""
    def blank(record):
        for start, end in spans:
            record = record[:start] + bytes(end - start) + record[end:]
        return record

    def allow(*pair):
        return [answer._replace(records=[blank(row) for row in answer.records]) for answer in pair]
    return allow


def only_opensm_refuses(theirs, ours):
    return (theirs.status, 0), (0x200, ours.status)


def ports_that_are_down(theirs, ours):
    def trim(answer):
        return answer._replace(records=[row[:4] if row[36] & 0xf == 1 else row
                                        for row in answer.records])
    return trim(theirs), trim(ours)


def pkey_blocks(theirs, ours):
    between_switches = {(row[:2], row[4]) for row in theirs.records} - {
        (row[:2], row[4]) for row in ours.records}
    assert len(between_switches) in (0, 2, 4)  # of the two links
    rows = [row for row in theirs.records if (row[:2], row[4]) not in between_switches]
    return theirs._replace(records=sorted(rows)), ours


# By subject: how fabric.md names the difference, and what takes just that difference away.
DIFFERENCES = {
    "class port info": ("ClassPortInfo", without((2, 8))),
    "the best": ('"The best", with an invalid value', only_opensm_refuses),
    "paths of Linux": ("A path's ServiceID", without((0, 8))),
    "leaves": ("The answer to a leave", without((36, 39), (42, 43))),
    "ports": ("A switch port that is down", ports_that_are_down),
    "managers": ("ActCount", without((20, 24))),
    "proxy joins": ("ProxyJoin", without((49, 50))),
    "members": ("ProxyJoin", without((49, 50))),
    "multicast": ("A group with one member", without((10, 12))),
    "pkeys": ("PKeyTableRecord", pkey_blocks),
    "services": ("A ServiceKey, to the default SA_Key", without((28, 44))),
}
SUBJECTS = [*TABLES, "class port info", "the best", "paths", "path rates", "path MTUs",
            "path lifetimes", "paths of Linux", "multipaths", "group paths", "joins",
            "proxy joins", "group queries", "creations", "leaves", "subscribing", "aliases"]


@pytest.mark.parametrize("subject", SUBJECTS)
def test_answers_agree(answers, subject):
    assert set(answers[0]) == set(answers[1]) == set(SUBJECTS)
    _, allow = DIFFERENCES.get(subject, ("", lambda *pair: pair))
    for (request, theirs), (_, ours) in zip(answers[0][subject], answers[1][subject], strict=True):
        expected, found = allow(theirs, ours)
        assert found == expected, request.hex()
    assert any(answer.records for _, answer in answers[1][subject])


@pytest.mark.parametrize("subject", DIFFERENCES)
def test_each_difference_is_real_and_documented(answers, subject):
    assert answers[0][subject] != answers[1][subject]
    manual = FilePath(__file__).parents[2] / "docs/contributors/fabric.md"
    assert f"| {DIFFERENCES[subject][0]}" in manual.read_text()
