"""Changes of the policy under live IPoIB."""

import pytest

from bed import Host, Pair
from bed.managers import DEFAULT_PARTITION, PARTITIONS, SMD_CONF
from bed.witness import Probe

RED, BLUE = 0x10, 0x20


class Cluster:
    """A pair of managers, and four hosts in the default partition."""

    def __init__(self, site):
        self.site = site
        self.pair = Pair.of_smd(site)
        self.config = site.guest.read(SMD_CONF)
        self.hosts = [Host(site, name) for name in ("host3", "host4", "host7", "host8")]
        self.interfaces = [host.add_ipoib() for host in self.hosts]
        for interface in self.interfaces:
            interface.wait_carrier()

    def edit(self, partitions=DEFAULT_PARTITION, config=""):
        self.site.guest.write(PARTITIONS, partitions)
        self.site.guest.write(SMD_CONF, f"{self.config}\n{config}")

    def apply(self, *files, **named):
        self.edit(*files, **named)
        for member in self.pair.members:
            member.json("config apply")
        return self.pair.wait_settled()

    def kill_master(self):
        old = self.pair.wait_settled()
        old.end()
        self.pair.other(old).wait_leading()
        old.start()
        return self.pair.wait_settled()


@pytest.fixture(scope="module")
def cluster(guest, open_site):
    with open_site(guest) as site:
        yield Cluster(site)


def tenant(pkey, *members):
    return f"\ntenant{pkey}={pkey:#x}, ipoib : {', '.join(members)} ;"


def full(host):
    return f"{host.guid:#x}=full"


def test_tenants_reach_their_own_and_no_other(cluster):
    """Each host has an interface in both partitions, and waits for its P_Key."""
    a, b, c, d = cluster.hosts
    red, blue = ({host: host.add_child(pkey) for host in cluster.hosts} for pkey in (RED, BLUE))
    logged = len(cluster.site.log())
    tenants = tenant(RED, full(a), full(b)) + tenant(BLUE, full(c), full(d))
    cluster.apply(DEFAULT_PARTITION + tenants)
    assert red[a].reaches_afresh(red[b]) and blue[c].reaches_afresh(blue[d])
    assert "refused" not in cluster.site.log()[logged:], "a first join must succeed"

    assert not red[c].has_carrier() and not blue[a].has_carrier()
    red[a].host.ip(f"address add 10.{BLUE}.0.99/24 dev {red[a].name}")
    assert not red[a].reaches(blue[c].ipv4, seconds=1)
    assert not red[a].reaches(red[c].ipv4, seconds=1)
    assert not blue[c].reaches(blue[a].ipv4, seconds=1)

    cluster.apply(DEFAULT_PARTITION + tenant(RED, full(a), f"{b.guid:#x}", f"{c.guid:#x}"))
    assert red[a].reaches_afresh(red[b]) and red[a].reaches_afresh(red[c])
    assert not red[b].reaches(red[c].ipv4, seconds=1), "both are limited members"
    assert not blue[c].reaches(blue[d].ipv4, seconds=1), "that partition is gone"

    for host in cluster.hosts:
        host.ip(*(f"link delete {child[host].name}" for child in (red, blue)))


@pytest.mark.parametrize("flags, mtu, values", [
    ("mtu=4096", 4092, {"mtu": 4096}),
    ("rate=40G", 2044, {"mtu": 2048, "rate_gbps": 40}),
    pytest.param("sl=1, Q_Key=0x1234", 2044, {"sl": 1}, marks=pytest.mark.long)])
def test_ip_follows_a_change_of_its_partition_and_survives_a_failover(cluster, flags, mtu, values):
    one, other = cluster.interfaces[:2]
    assert one.reaches_afresh(other)
    changed = DEFAULT_PARTITION.replace("ipoib", f"ipoib, {flags}")
    config = "qos TRUE" if "sl" in values else ""
    cluster.edit(changed, config)
    assert "would rejoin" in cluster.pair.leader().ask("config diff").output

    for step in (lambda: cluster.apply(changed, config)), cluster.kill_master:
        groups = [group for group in step().json("groups")["groups"] if group["pkey"] == "0xffff"]
        assert len(groups) > 3 and all(values.items() <= group.items() for group in groups)
        cluster.site.guest.wait_until(lambda: one.link()["mtu"] == other.link()["mtu"] == mtu,
                                      f"an MTU of {mtu}")
        assert one.reaches_afresh(other)
        assert one.reaches(other.ipv4, f"-M do -s {mtu - 28}")


def test_hosts_are_served_through_changes_of_the_m_key(cluster):
    one, other = cluster.interfaces[:2]
    for key in 0x1234, 0x5678, 0:
        cluster.apply(config=f"m_key {key:#x}\nm_key_protection_level 2")
        assert {cluster.site.look(name)["m_key"] for name in cluster.site.fabric.devices} == {key}
        assert bool(one.host.tool("smpquery", "-t 50 -D nodeinfo 0,1").status) == bool(key)
        if key == 0x5678:
            cluster.kill_master()
        one.restart()
        assert one.reaches_afresh(other)


def test_an_interface_that_comes_up_later_has_the_subnets_prefix(cluster):
    """IPoIB reads the port's GID as it loads, and again only at ClientReregister if it is down."""
    one, other = cluster.interfaces[:2]
    master = cluster.apply(config="subnet_prefix 0xfe80000000000007")
    booted = Host(cluster.site, "host11")
    cluster.site.guest.wait_for(f"grep ACTIVE /sys/class/infiniband/{booted}/ports/1/state")
    cluster.site.wait_sound(master.name)
    late = booted.add_ipoib()
    assert late.reaches_afresh(one)
    assert "fe:80:00:00:00:00:00:07" in late.link()["address"]

    other.host.ip("link set ib0 down")
    cluster.apply()
    other.restart()
    assert other.reaches_afresh(one)
    assert "fe:80:00:00:00:00:00:00" in other.link()["address"]


@pytest.mark.long
def test_a_membership_that_the_kernel_forgot_ends(cluster):
    def members():
        return {(row["mgid"], row["name"]) for row in master.json("groups --members")["members"]}

    one, other = cluster.interfaces[:2]
    holder = Probe(one.host, f"multicast {one.ipv4} 239.1.2.3")
    holder.wait_for("answered")
    master = cluster.kill_master()
    holder.wait_for("failed")
    cluster.site.end(holder.pid)
    forgotten = {member for member in members() if member[0].endswith("f01:203")}
    assert len(forgotten) == 1
    cluster.site.guest.wait_until(lambda: not forgotten & members(), "it to end", timeout=60)
    assert ("ff12:401b:ffff::ffff:ffff", "host3") in members()
    assert one.reaches_afresh(other)
