"""A driver that is unloaded, or firmware that is reset, takes the device from under smd."""

from bed import Pair, Witness


def test_the_master_hands_over_and_returns_with_its_adapter(site):
    pair = Pair.of_smd(site)
    witness = Witness(site)
    master = pair.wait_settled()
    standby = pair.other(master)

    site.unplug(master.name)
    assert not site.guest.holds(f"test -e /sys/class/infiniband/{master}")
    standby.wait_leading()
    witness.check_served()
    site.guest.wait_until(lambda: "no-port" in master.alarms(), "the alarm")

    site.plug(master.name)
    assert pair.wait_settled() is standby
    assert standby.json("handover")["to"] == master.name
    master.wait_leading()
    witness.check_served()
