"""sa_load_sharing under Linux's own SA client and IPoIB."""

import pytest

from bed import Host
from bed.managers import Smd, configure

HOSTS = "host3", "host4", "host5", "host6", "host7", "host8"
METRICS = "127.0.0.1:9471"  # each node has a network namespace of its own


def sm_lid(host):
    return int(host.guest.read(f"/sys/class/infiniband/{host}/ports/1/sm_lid"), 16)


def metric(node, name):
    lines = node.host.run(f"curl -sS http://{METRICS}/metrics").splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"smd_{name} "))


@pytest.mark.parametrize("signal", ["reregister", pytest.param("pkey", marks=pytest.mark.long)])
def test_hosts_use_a_standby_and_survive_its_death(site, signal):
    nodes = [Smd(Host(site, name)) for name in ("host1", "host2")]
    configure(nodes, f"sa_load_sharing TRUE\nfailover_signal {signal}\nmetrics_listen {METRICS}")
    for node in nodes:
        node.start()
    site.guest.wait_until(lambda: all(node.is_ready() for node in nodes), "a healthy cluster", 60)
    master, standby = sorted(nodes, key=Smd.leads, reverse=True)
    lids = {row["name"]: row["lid"] for row in master.status()["nodes"]}

    def its_hosts():
        rows = master.json(f"ports served_by={standby}")["ports"]
        return [row["name"] for row in rows if row["name"] in HOSTS]

    names = site.guest.wait_until(its_hosts, "the standby to have hosts", 60)
    one, other = (Host(site, name).add_ipoib() for name in names[:2])
    for end in one, other:
        end.wait_carrier()
        assert sm_lid(end.host) == lids[standby.name]

    # Relayed writes count at the master, so these are the hosts' queries.
    queries = metric(standby, "sa_requests_total")
    assert one.reaches_afresh(other)
    assert metric(standby, "sa_requests_total") > queries
    assert f"{metric(standby, 'hosts_served'):.0f} on {standby}" in master.ask("status").output

    standby.end("KILL")
    site.wait_sound(master.name)
    for end in one, other:
        assert sm_lid(end.host) == lids[master.name]
        end.restart()
        end.wait_carrier()
    assert one.reaches_afresh(other)
