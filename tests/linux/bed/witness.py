"""What programs on four hosts see across a fault. Times are the guest's."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from harness.process import Failure

from .guest import Timeout
from .host import Host, Interface
from .site import FOLDER, Site


class Unserved(Failure):
    """Hosts were not served again after a fault. Any other failure may be the bed's own."""


@contextmanager
def _for_service() -> Iterator[None]:
    try:
        yield
    except Timeout as timeout:
        raise Unserved(timeout) from timeout


class Report(NamedTuple):
    time: float
    what: str
    number: int
    status: int


class Probe:
    """A running bed_probe."""

    _numbers = itertools.count()

    def __init__(self, host: Host, arguments: str):
        self.guest = host.guest
        self._name = f"{arguments} on {host}"
        self._file = f"{FOLDER}/probe{next(self._numbers)}"
        self.guest.write(self._file, "")
        self.pid = host.site.spawn(f"{host.enter} bed_probe {arguments} &>{self._file}")

    def reports(self, *kinds: str) -> list[Report]:
        lines = (line.split() for line in self.guest.read(self._file).splitlines())
        return [Report(float(time), what, int(number), int(status))
                for time, what, number, status in lines if what in kinds]

    def wait_for(self, kind: str, timeout: float = 30) -> Report:
        return self.guest.wait_until(lambda: self.reports(kind), f"{self._name} to be {kind}",
                                     timeout)[0]


class Outage(NamedTuple):
    pings: int
    lost_pings: int
    new_neighbour: float  # seconds from the fault to its first answer
    routes: int
    failed_routes: int
    longest_gap: float  # seconds between two routes that rdma_cm resolved
    kept_membership: bool  # of rdma_cm's multicast


class Witness:
    """Two hosts that talk all the time, and two that first meet just after each fault.

    They are on the last two leaves of the mixed fabric.
    """

    HOSTS = "host3", "host4", "host7", "host8"

    def __init__(self, site: Site):
        self.site = site
        self.guest = site.guest
        self.interfaces = [Host(site, name).add_ipoib() for name in self.HOSTS]
        self._groups = itertools.count(1)

    def _estrange(self) -> list[Interface]:
        strangers = self.interfaces[2:]
        for interface in strangers:
            interface.restart()
        for interface in self.interfaces:
            interface.wait_carrier()
        return strangers

    def check_served(self) -> None:
        """Hosts can join and find paths now, which shows that their kernels know the master."""
        one, other = self._estrange()
        assert one.reaches_afresh(other)

    def watch(self, fault: str, delay_ms: int = 10, timeout: float = 30,
              window: float = 1) -> "Watch":
        """Runs the script `fault`, and returns when the strangers, `delay_ms` later, have met.

        For `window` seconds it starts nothing else, which would slow the takeover.
        """
        asker, peer = self.interfaces[:2]
        stranger, neighbour = self._estrange()
        ping = Probe(asker.host, f"ping {peer.ipv4}")
        routes = Probe(asker.host, f"routes {asker.ipv4} {peer.ipv4}")
        member = Probe(asker.host, f"multicast {asker.ipv4} 239.1.0.{next(self._groups)}")
        meeting = Probe(stranger.host, f"meet {neighbour.ipv4} {delay_ms}")
        for probe in ping, routes, member:
            probe.wait_for("answered")
        meeting.wait_for("ready")
        start = float(self.guest.run(f"""start=$EPOCHREALTIME; kill -USR1 {meeting.pid}
            {{ {fault}; }} >/dev/null && echo $start"""))
        self.guest.wait_for(f"(( ${{EPOCHREALTIME/.}} > {(start + window) * 1e6:.0f} ))",
                            timeout=window + 1)
        with _for_service():
            met = meeting.wait_for("answered", timeout).time
        return Watch(self.site, start, met, ping, routes, member, meeting)


class Watch(NamedTuple):
    site: Site
    start: float
    met: float
    ping: Probe
    routes: Probe
    member: Probe
    meeting: Probe

    def finish(self, timeout: float = 30) -> Outage:
        """Waits for the fate of all that was asked until now, and ends the probes."""
        guest = self.site.guest
        end = guest.now

        def asked(probe: Probe) -> set[int]:
            return {number for time, _, number, _ in probe.reports("asked")
                    if self.start <= time <= end}

        def numbers(probe: Probe, *kinds: str) -> set[int]:
            return {seen.number for seen in probe.reports(*kinds)}

        pings, routes = asked(self.ping), asked(self.routes)
        with _for_service():
            guest.wait_until(lambda: max(numbers(self.ping, "answered")) > max(pings),
                             "a later ping", timeout)
            guest.wait_until(lambda: max(numbers(self.routes, "answered")) > max(routes)
                             and routes <= numbers(self.routes, "answered", "failed"),
                             "the routes' end", timeout)
        self.site.end(self.ping.pid, self.routes.pid, self.member.pid, self.meeting.pid)
        times = [seen.time for seen in self.routes.reports("answered")]
        return Outage(
            pings=len(pings), lost_pings=len(pings - numbers(self.ping, "answered")),
            new_neighbour=self.met - self.start,
            routes=len(routes), failed_routes=len(routes & numbers(self.routes, "failed")),
            longest_gap=max(later - earlier for earlier, later in itertools.pairwise(times)
                            if later >= self.start and earlier <= end),
            kept_membership=not self.member.reports("failed"))
