"""The manual's way from OpenSM and back, under live hosts."""

import json

from bed import Host, OpenSM, Pair, Smd, Witness
from bed.managers import PARTITIONS, SMD_CONF, configure


def ports(site):
    """What no change of manager may alter, at all but the managers' own ports."""
    seen = {name: site.look(name) for name in site.fabric.devices if name not in Pair.HOSTS}
    return {name: (port["lid"], port["pkeys"], port["link_downs"]) for name, port in seen.items()}


def test_the_trial_the_takeover_and_the_way_back(site):
    guest = site.guest
    hosts = [Host(site, name) for name in Pair.HOSTS]
    first, second = (Smd(host) for host in hosts)
    configure([second, first])
    witness = Witness(site)
    tenants = [interface.host.add_child(0x10) for interface in witness.interfaces[:2]]
    guest.write(PARTITIONS, guest.read(PARTITIONS) + "\ntenant=0x10, ipoib : "
                + ", ".join(f"{tenant.host.guid:#x}=full" for tenant in tenants) + " ;")
    opensm = OpenSM(hosts[0], f"partition_config_file {PARTITIONS}")
    opensm.start()
    opensm.wait_leading()
    witness.check_served()
    assert tenants[0].reaches_afresh(tenants[1])

    before = ports(site)
    trial = json.loads(guest.run(f"smd --trial --json -F {SMD_CONF} --device host1 --node host1"))
    assert trial["safe"] and trial["paths"]["same"] and not trial["paths"]["different"]["count"]

    watch = witness.watch("true")
    second.start()
    second.wait_leading()
    assert watch.finish().lost_pings == 0
    opensm.end("TERM")
    first.start()
    assert Pair(first, second).wait_settled() is second
    witness.check_served()
    assert tenants[0].reaches_afresh(tenants[1])
    assert ports(site) == before

    assert first.end("TERM") == 0
    opensm.start()
    guest.wait_until(lambda: "standby" in [sm["role"] for sm in second.status()["other_sms"]],
                     "OpenSM to stand by")
    second.json(f"handover --to {hosts[0].guid:#x}")
    opensm.wait_leading()
    assert second.end("TERM") == 0
    witness.check_served()
    assert tenants[0].reaches_afresh(tenants[1])
    assert ports(site) == before


def test_the_trial_sets_nothing(site):
    """With the manager frozen, any Set would be the trial's."""
    opensm = OpenSM(Host(site, "host1"))
    Host(site, "host2")
    opensm.start()
    opensm.wait_leading()
    site.guest.run(f"kill -STOP {opensm.pid}")
    sets = site.look("host1")["all_sets"]
    trial = json.loads(site.guest.attempt("smd --trial --json --device host2").output)
    assert trial["examined"] and site.look("host1")["all_sets"] == sets
