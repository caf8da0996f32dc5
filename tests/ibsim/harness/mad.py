"""MADs as hosts send them. Written apart from the daemon's own, so that each checks the other."""

import ipaddress
import struct
from typing import NamedTuple

GET, SET, REPORT, GET_TABLE, GET_MULTI, DELETE = 0x01, 0x02, 0x06, 0x12, 0x14, 0x15

# SMP attributes
NODE_INFO, SWITCH_INFO, PORT_INFO, PKEY_TABLE, SL_TO_VL, VL_ARBITRATION = (
    0x11, 0x12, 0x15, 0x16, 0x17, 0x18)
LINEAR_FORWARDING, MULTICAST_FORWARDING, SM_INFO = 0x19, 0x1b, 0x20

# SA attributes
CLASS_PORT_INFO, NODE_RECORD, PORT_INFO_RECORD, PATH_RECORD, MEMBER_RECORD = (
    0x01, 0x11, 0x12, 0x35, 0x38)

SA_HEADER_SIZE = 56
EXACTLY = 0x80  # a selector, above a rate, MTU or lifetime
DEFAULT_PREFIX = 0xfe80_0000_0000_0000

# Gb/s of each rate code, as the tools print it
RATES = {2: 2.5, 3: 10, 4: 30, 5: 5, 6: 20, 7: 40, 8: 60, 9: 80, 10: 120, 11: 14, 12: 56, 13: 112,
         14: 168, 15: 25, 16: 100, 17: 200, 18: 300, 19: 28, 20: 50, 21: 400, 22: 600, 23: 800,
         24: 1200}

# The component masks of Linux's requests
IPOIB_PATH, CM_PATH_IPV4, CM_PATH_IPV6, SRP_PATH = 0x340c, 0x780f, 0x3c0f, 0x300f
BROADCAST_JOIN, IPOIB_JOIN, CM_JOIN, LEAVE = 0x10083, 0x173f7, 0x130c7, 0x10003


def gid(guid: int, prefix: int = DEFAULT_PREFIX) -> bytes:
    return struct.pack(">QQ", prefix, guid)


def mgid(text: str) -> bytes:
    return ipaddress.IPv6Address(text).packed


def gid_text(value: bytes) -> str:
    return str(ipaddress.IPv6Address(value))


def ipoib_group(number: int, pkey: int = 0xffff) -> bytes:
    """The MGID of an IPv4 multicast group."""
    return struct.pack(">HHH6xI", 0xff12, 0x401b, pkey, number)


BROADCAST = ipoib_group(0xffffffff)


class Path(NamedTuple):
    """A PathRecord. The last three bytes hold a selector above their value."""

    service_id: int = 0
    dgid: bytes = bytes(16)
    sgid: bytes = bytes(16)
    dlid: int = 0
    slid: int = 0
    flow_and_hops: int = 0
    tclass: int = 0
    reversible_and_paths: int = 0
    pkey: int = 0
    qos_and_sl: int = 0
    mtu: int = 0
    rate: int = 0
    lifetime: int = 0

    def pack(self) -> bytes:
        return PATH_LAYOUT.pack(*self)

    @staticmethod
    def unpack(data: bytes) -> "Path":
        return Path(*PATH_LAYOUT.unpack_from(data))

    @property
    def gbps(self) -> float:
        return RATES[self.rate & 0x3f]


class Member(NamedTuple):
    """An MCMemberRecord. `mtu`, `rate` and `lifetime` hold a selector above their value."""

    mgid: bytes = bytes(16)
    port_gid: bytes = bytes(16)
    qkey: int = 0
    mlid: int = 0
    mtu: int = 0
    tclass: int = 0
    pkey: int = 0
    rate: int = 0
    lifetime: int = 0
    sl_flow_and_hops: int = 0
    scope_and_state: int = 0
    proxy: int = 0

    def pack(self) -> bytes:
        return MEMBER_LAYOUT.pack(*self)

    @staticmethod
    def unpack(data: bytes) -> "Member":
        return Member(*MEMBER_LAYOUT.unpack_from(data))

    @property
    def join_state(self) -> int:
        return self.scope_and_state & 0xf


PATH_LAYOUT = struct.Struct(">Q16s16sHHIBBHHBBB7x")
MEMBER_LAYOUT = struct.Struct(">16s16sIHBBHBBIBB2x")


def sa_request(method: int, attribute: int, mask: int = 0, record: bytes = b"", key: int = 0,
               modifier: int = 0) -> bytes:
    """With a TID of 0, which Host fills in."""
    header = struct.pack(">BBBB12xH2xI12xQ4xQ", 1, 3, 2, method, attribute, modifier, key, mask)
    return (header + record).ljust(256, b"\0")


def as_if_from(lid: int, request: bytes) -> bytes:
    """ibsim_preload delivers such an SA request as that host's."""
    return request[:20] + struct.pack(">HH", 0x7a5f, lid) + request[24:]


def directed_get(attribute: int, modifier: int = 0, path: bytes = b"") -> bytes:
    """`path` is the exit port of each hop."""
    header = struct.pack(">BBBB3xB8xH2xI8xHH", 1, 0x81, 1, GET, len(path), attribute, modifier,
                         0xffff, 0xffff)
    return (header.ljust(129, b"\0") + path).ljust(256, b"\0")


class Reply(NamedTuple):
    """A MAD that a host received, and the LID that it came from."""

    data: bytes
    lid: int

    @property
    def status(self) -> int:
        return int.from_bytes(self.data[4:6], "big") & 0x7fff

    @property
    def record(self) -> bytes:
        return self.data[SA_HEADER_SIZE:]

    @property
    def records(self) -> list[bytes]:
        """The rows of a table."""
        size = 8 * int.from_bytes(self.data[44:46], "big")
        rows = self.record
        return [rows[at:at + size] for at in range(0, len(rows) - size + 1, size)] if size else []
