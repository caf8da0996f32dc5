"""A tenant's life under live IPoIB, led through the HTTP API as an orchestrator would."""

import json
import shlex

from bed import Host, Pair

RED, BLUE = 0x10, 0x20
API = "127.0.0.1:8080"  # each node has a network namespace of its own


def test_a_tenant_made_through_a_standby_is_isolated_across_a_failover(site):
    pair = Pair.of_smd(site, f"api_listen {API}")
    a, b, c, d = hosts = [Host(site, name) for name in ("host3", "host4", "host7", "host8")]
    for host in hosts:
        host.add_ipoib().wait_carrier()
    red = {host: host.add_child(RED) for host in (a, b, c)}
    blue = {host: host.add_child(BLUE) for host in (c, d)}
    a.ip(f"address add 10.{BLUE}.0.99/24 dev {red[a].name}")
    master = pair.wait_settled()
    standby = pair.other(master)
    token = standby.json("token create cloud")["token"]

    def post(path, pkey, *members):
        body = json.dumps({"pkey": hex(pkey), "guids": [f"{host.guid:016x}" for host in members]})
        assert standby.host.run(f"curl -sS -m 10 -u cloud:{token} -d {shlex.quote(body)} "
                                f"http://{API}/ufmRest/{path}") == "{}"

    def check_isolation():
        assert red[a].reaches_afresh(red[b]) and blue[c].reaches_afresh(blue[d])
        assert not red[c].has_carrier()
        assert not red[a].reaches(red[c].ipv4, seconds=1)
        assert not red[a].reaches(blue[c].ipv4, seconds=1)

    assert not red[a].has_carrier()
    post("resources/pkeys", RED, a, b)
    post("resources/pkeys", BLUE, c, d)
    check_isolation()

    master.end("KILL")
    standby.wait_leading()
    check_isolation()

    post("actions/remove_guids_from_pkey", RED, a, b)
    assert not red[a].reaches(red[b].ipv4, seconds=1)
    assert blue[c].reaches_afresh(blue[d])
