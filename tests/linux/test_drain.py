"""Work on a drained switch, under live IPoIB."""

import re

from bed import Host, Pair
from bed.site import FOLDER


def test_no_ping_is_lost_while_a_spine_is_drained_and_switched_off(site):
    pair = Pair.of_smd(site)
    one, other = (Host(site, name).add_ipoib() for name in ("host3", "host4"))
    master = pair.wait_settled()
    assert one.reaches(other.ipv4)
    spine = master.json("path host3 host4")["hops"][1]["to"]["name"]

    def answered():
        printed = site.guest.read(f"{FOLDER}/ping")
        return [int(number) for number in re.findall(r"icmp_seq=(\d+) ttl", printed)]

    def wait_for_more():
        before = len(answered())
        site.guest.wait_until(lambda: len(answered()) > before + 10, "more answers")

    site.guest.write(f"{FOLDER}/ping", "")
    ping = site.spawn(f"{one.host.enter} ping -n -i 0.002 {other.ipv4} &>{FOLDER}/ping")
    wait_for_more()
    for verb in "drain", "undrain", "drain":
        master.json(f"switch {verb} {spine}")

    # With no manager left to mend them, any route that still crossed the spine would stay broken.
    pair.other(master).end("KILL")
    master.end("KILL")
    site.command("off", spine)
    wait_for_more()
    site.end(ping)
    numbers = sorted(answered())
    print(f"{len(numbers)} pings")
    assert numbers == list(range(1, len(numbers) + 1))
