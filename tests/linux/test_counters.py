"""Counters are read through the kernel's MAD layer."""

import pytest

from bed import Pair
from bed.managers import PARTITIONS


@pytest.mark.long
def test_a_standby_reads_every_port_of_limited_members(site):
    pair = Pair.of_smd(site, "perfmgr_sweep_time_s 1")
    master = pair.wait_settled()
    site.guest.write(PARTITIONS, "Default=0x7fff: ALL=limited;\nblue=0x10, indx0: ALL_CAS=full;")
    master.json("config apply")
    standby = pair.other(pair.wait_settled())
    site.guest.wait_until(lambda: master.status()["counters"]["ports"], "a pass")

    def all_are_read():
        found = master.json("counters --all")
        return found["unread"] == 0 and found["reader"] == standby.status()["node"] and found

    rows = site.guest.wait_until(all_are_read, "every port to be read")["counters"]
    assert len(rows) == 2 * master.status()["subnet"]["links"]
    assert all("uncorrectable_blocks" in row["totals"] for row in rows if "EDR" in row["link"])
    hops = standby.json("path host3 host8")["hops"]
    assert {hop[end]["state"] for hop in hops for end in ("from_counters", "to_counters")} == {"ok"}
