"""A policy at the limits, on real processes, whose threads parse it beside their owners."""

import grants
from harness.site import OPEN, file_of, give_partitions

TENANTS = 4095


def test_thousands_of_partitions_are_applied_inherited_and_rolled_back(sim, make_cluster):
    cluster = give_partitions(make_cluster(sim, 3), OPEN).start()
    first, standby = cluster.master(), cluster.standbys()[0]
    host = sim.fabric["host9"].port_guid()
    file_of(standby).write_text(OPEN + f"t1=1 : {host:#x}=full ;\n" + "".join(
        f"t{n}={n} : {n:#x}, {n << 16:#x} ;\n" for n in range(2, TENANTS + 1)))

    assert len(standby.json("config", "diff")["partitions"]) == TENANTS
    assert standby.json("config", "apply")["generation"] == 2
    assert grants.pkey_tables(sim)["host9", 1][:2] == [0xffff, 0x8001]

    cluster.wait_settled()
    first.kill()
    second = cluster.wait_settled()
    assert len(second.json("partitions")["partitions"]) == TENANTS + 1
    assert "+t1=0x0001" in second.json("config", "history")["generations"][0]["changes"]

    assert second.json("config", "rollback")["generation"] == 3
    assert grants.pkey_tables(sim)["host9", 1][:2] == [0xffff, 0]
