"""Linux hosts: each is an adapter and a network namespace."""

import json
from ipaddress import IPv6Address
from typing import Any

from .guest import Done
from .site import Site


class Host:
    """Plugs the adapter in. Its device, and the namespace, have the adapter's name.

    With `virtual`, Linux runs on a virtual port of it, whose GUID differs in the highest bit.
    """

    def __init__(self, site: Site, name: str, virtual: bool = False):
        self.site = site
        self.guest = site.guest
        self.name = name
        self.device = site.fabric[name]
        self._guid_bit = virtual << 63
        self.guid = self.device.port_guid() ^ self._guid_bit
        self.number = site.fabric.adapters.index(self.device) + 1
        self.enter = f"nsenter --net=/run/netns/{name}"
        site.plug(name, virtual)
        self.guest.run(f"""ip netns add {name} &&
            {self.enter} tee /proc/sys/net/ipv4/ping_group_range <<<'0 0'""")
        site.at_close(f"ip netns delete {name}")

    def __repr__(self) -> str:
        return self.name

    def run(self, command: str) -> str:
        return self.guest.run(f"{self.enter} {command}")

    def ip(self, *commands: str) -> None:
        self.run("ip -batch - <<END\n" + "\n".join(commands) + "\nEND")

    def tool(self, name: str, arguments: str = "") -> Done:
        """One of infiniband-diags, on this host's adapter."""
        return self.guest.attempt(f"{name} -C {self.name} {arguments}")

    def add_ipoib(self, port: int = 1) -> "Interface":
        """The port's interface, ib0 or ib1, in the default partition."""
        suffix = (self.device.port_guid(port) ^ self._guid_bit).to_bytes(8, "big").hex(":")
        name = f"ib{port - 1}"
        self.guest.run(f"""for link in /sys/class/net/ib*; do
                [[ $(<$link/address) != *{suffix} ]] ||
                    ip link set ${{link##*/}} netns {self.name} name {name}
            done""")
        return Interface(self, name, network=port - 1)

    def add_child(self, pkey: int) -> "Interface":
        """An interface in a tenant's partition, above ib0."""
        name = f"ib0.{pkey:x}"
        self.ip(f"link add link ib0 name {name} type ipoib pkey {pkey | 0x8000:#x}")
        return Interface(self, name, network=pkey)


class Interface:
    """Comes up at once, as 10.NETWORK.0.N, where N is the host's number."""

    def __init__(self, host: Host, name: str, network: int):
        self.host = host
        self.name = name
        self.ipv4 = f"10.{network}.0.{host.number}"
        self.ipv6 = IPv6Address(0xfd00 << 112 | network << 64 | host.number)
        host.ip(f"address add {self.ipv4}/24 dev {name}", *self._coming_up())

    def __repr__(self) -> str:
        return f"{self.host}'s {self.name}"

    def _coming_up(self) -> list[str]:
        return [f"link set {self.name} up", f"address add {self.ipv6}/64 dev {self.name} nodad"]

    def link(self) -> Any:
        return json.loads(self.host.run(f"ip -json link show {self.name}"))[0]

    def has_carrier(self) -> bool:
        """It has that once it has joined the broadcast group."""
        return "LOWER_UP" in self.link()["flags"]

    def wait_carrier(self) -> None:
        self.host.guest.wait_until(self.has_carrier, f"a carrier on {self}")

    def restart(self) -> None:
        """Unlike a flush of the neighbours, this makes IPoIB forget its paths too."""
        self.host.ip(f"link set {self.name} down", *self._coming_up())

    def reaches(self, address: object, options: str = "", seconds: int = 10) -> bool:
        ping = f"ping -nq -c 1 -i 0.2 -w {seconds} -I {self.name} {options} {address}"
        return self.host.guest.holds(f"{self.host.enter} {ping}")

    def reaches_afresh(self, other: "Interface") -> bool:
        """By IPv4 and IPv6, each through its multicast groups, as if they had never met."""
        for end in self, other:
            end.host.ip(f"neighbour flush dev {end.name}")
        return self.reaches(other.ipv4) and self.reaches(other.ipv6)
