"""The trial, and the takeover that it forecasts, on fabrics that OpenSM runs."""

import json
import re

import pytest

import grants
import live_site
from harness import BIN, OpenSM, dump, generate, mad, tables, wait_until
from live_site import changes, hazards, trial

QUIET = "sweep_interval 0"  # so that every Set that is counted is smd's
FABRICS = ["ufm-lab-mixed", "loginoff-qdr-fdr10", "plafrim-ddr-qdr",
           pytest.param("topograph-ndr", marks=pytest.mark.long),
           pytest.param("selene-compute-hdr", marks=pytest.mark.long)]
OPEN = "Default=0x7fff, ipoib : ALL=full ;"


def partitions(sim, text, name="partitions"):
    (sim.dir / name).write_text(text + "\n")
    return f"partition_config_file {sim.dir / name}"


def tenants(sim):
    """Three, with every third adapter in each, and a storage partition that all may reach."""
    guids = [f"{device.port_guid(port):#x}" for device in sim.fabric.adapters
             for port in device.links]
    lists = [",\n".join(guids[index::3]) for index in range(3)]
    return partitions(sim, "\n".join([
        "Default=0x7fff, ipoib : ALL, ALL_SWITCHES=full, SELF=full ;",
        *(f"tenant{index}={0x21 + index:#x}, ipoib, defmember=full : {members} ;"
          for index, members in enumerate(lists)),
        f"storage=0x10, ipoib : ALL_CAS, {guids[-1]}=full ;"]))


def nvidias(shared, _):
    text = (shared / "configs/opensm-mlnx-fasrc-2024.conf").read_text()
    return re.sub(r"(?m)^(guid|log_file|daemon|dump_files_dir|event_plugin_\w+)\s.*$", "", text)


def alarms(node):
    return {alarm["kind"]: alarm["text"] for alarm in node.status().get("alarms", [])}


@pytest.mark.parametrize("settings", [nvidias, lambda _, sim: tenants(sim)],
                         ids=["nvidia", "tenants"])
@pytest.mark.parametrize("name", FABRICS)
def test_a_takeover_writes_what_the_trial_forecast(make_sim, make_cluster, shared, name, settings):
    sim = make_sim(dump.load(shared / "fabrics" / f"{name}.topo"))
    config = settings(shared, sim)
    cluster = make_cluster(sim, 1)
    node, = cluster.nodes
    opensm = OpenSM(sim, node.host, f"{config}\n{QUIET}").wait_up(900)
    before = live_site.state(sim)

    report = trial(sim, node.host, config)
    assert set(hazards(report)) <= {"route-change"}
    assert report["safe"] != report["routes"]["host_credit_loop"]
    assert report["paths"]["same"] > 0 and report["paths"]["different"]["examples"] == []
    assert all(kind["compared"] == kind["routed"] for kind in report["paths"]["link_kinds"])

    opensm.kill()
    cluster.config = f"{config}\n{cluster.config}\nstate_dir {node.state_dir}"
    traffic = sim.traffic()
    cluster.start(timeout=600)
    assert (sim.traffic() - traffic).sets == live_site.forecast_sets(report)
    assert (sim.traffic() - traffic).reregistrations == changes(report)["reregistrations"]

    after, exits = live_site.state(sim), tables.unicast(sim)
    assert (after.lids, after.links, after.pkeys) == (before.lids, before.links, before.pkeys)
    moved = sum(exits[guid][lid] != port for (guid, lid), port in before.routes.items())
    assert moved == hazards(report).get("route-change", 0)
    tables.walk_routes(sim)


def test_the_trial_names_what_other_partitions_would_change(sim):
    OpenSM(sim, "host8", f"{tenants(sim)}\n{QUIET}").wait_up()
    report = trial(sim, "host1", partitions(sim, OPEN, "open"))
    assert hazards(report) == {"pkey-gain": 14, "pkey-loss": 15}
    assert changes(report)["pkeys-lost"] == 2 * 16
    assert "gains full membership of partition 0x7fff" in report["hazards"][0]["examples"][0]

    accepted = f"{partitions(sim, OPEN, 'open')}\naccept_hazards PKEY-GAIN, pkey_loss"
    assert trial(sim, "host1", accepted)["safe"]


@pytest.mark.parametrize("theirs, ours, hazard", [
    ("lmc 2", "", "lid-change"), ("", "reassign_lids TRUE", "lid-change"),
    ("subnet_prefix 0xfe80000000000009", "", "prefix-change"),
    ("sm_key 0x1234", "", "two-masters")])
def test_settings_that_differ_are_hazards(sim, theirs, ours, hazard):
    OpenSM(sim, "host8", f"{theirs}\n{QUIET}").wait_up()
    assert list(hazards(trial(sim, "host1", ours))) == [hazard]
    assert trial(sim, "host1", theirs)["safe"]


def test_routes_that_can_deadlock_are_a_hazard(make_sim):
    sim = make_sim(generate.ring(7, 2))
    OpenSM(sim, "host1", QUIET).wait_up()
    report = trial(sim, "host1")
    assert list(hazards(report)) == ["route-change"] and report["routes"]["host_credit_loop"]


def test_the_trial_notices_where_smd_would_answer_otherwise(sim):
    OpenSM(sim, "host8", f"subnet_timeout 17\n{QUIET}").wait_up()
    paths = trial(sim, "host1")["paths"]
    assert paths["same"] == 0 and "lifetime 0x91 now" in paths["different"]["examples"][0]


def test_the_trial_counts_what_a_device_loses(sim):
    OpenSM(sim, "host8", QUIET).wait_up()
    sim.console(f'Error "host3" 50 {mad.PORT_INFO}')
    sim.console(f'Error "host7" 50 {mad.PORT_INFO}')
    sim.console(f'Error "host11" 100 {mad.PKEY_TABLE}')
    lost = {kind["type"]: kind["lost"] for kind in trial(sim, "host1")["devices"]}
    assert lost["adapter"] > 0 == lost["switch"]


def test_the_report_holds_no_key_and_ends_with_a_short_verdict(sim):
    keys = {"m_key": 0x1122334455, "sm_key": 0x2233445566, "sa_key": 0x3344556677}
    config = "\n".join(f"{name} {key:#x}" for name, key in keys.items())
    OpenSM(sim, "host8", f"{config}\n{QUIET}").wait_up()
    report = json.dumps(trial(sim, "host1", config))
    text = sim.run(BIN / "smd", "--trial", "-F", sim.dir / "trial.conf", host="host1").stdout
    for key in keys.values():
        assert f"{key:x}" not in report + text and str(key) not in report + text
    assert 0 < len(text.partition("Verdict: no hazard")[2].splitlines()) < 24


def test_a_fabric_with_no_manager_would_be_brought_up(sim, make_cluster):
    cluster = make_cluster(sim, 1)
    report = trial(sim, cluster.nodes[0].host)
    assert report["safe"] and report["managers"] == [] and report["routes"] is None
    assert changes(report)["lids-given"] == 22
    assert not any(kind["compared"] for kind in report["paths"]["link_kinds"])
    cluster.start()
    assert sim.traffic().sets == live_site.forecast_sets(report)


def test_the_trial_takes_a_clusters_file_on_a_host_outside_it(sim):
    assert trial(sim, "host1", "cluster_node a 127.0.0.1:1\ncluster_node b 127.0.0.1:2")["safe"]


def test_a_port_with_no_link_examines_nothing(sim):
    sim.unlink("host1")
    report = trial(sim, "host1")
    assert not report["safe"] and not report["examined"]


def test_smd_leaves_the_fabric_to_opensm_until_its_hazards_are_mended(sim, make_cluster):
    config = tenants(sim)
    opensm = OpenSM(sim, "host8", f"{config}\n{QUIET}", "-p", 1).wait_up()
    before = live_site.state(sim)
    cluster = make_cluster(sim, 2, f"sm_priority 8\n{partitions(sim, OPEN, 'open')}")
    for node in cluster.nodes:
        node.start()
        wait_until(lambda: "takeover-blocked" in alarms(node), "the hazards to be found")
        assert "hazards keep smd from taking over" in node.smctl("status", check=False).stdout
        assert tables.sm_state(sim, node.lid()) == "inactive"
    assert tables.sm_state(sim, opensm.lid()) == "master" and live_site.state(sim) == before

    cluster.config += f"\n{config}"
    for node in cluster.nodes:
        node.reload()
    master = cluster.wait_settled()
    cluster.wait_pointed_at(master)
    assert "refused SMInfo" not in master.log()
    assert live_site.state(sim)._replace(pkeys={}) == before._replace(pkeys={})
    changed = {place for place, table in grants.pkey_tables(sim).items()
               if table != before.pkeys[place] and not sim.fabric[place[0]].is_switch}
    assert changed == {(name, 1) for name in ("host8", *(node.host for node in cluster.nodes))}


@pytest.mark.parametrize("line", ["", "partition_config_file /nonexistent/partitions.cfg"],
                         ids=["missing", "misnamed"])
def test_isolation_outlasts_a_takeover_without_the_partitions_file(sim, make_cluster, line):
    config, cluster = tenants(sim), make_cluster(sim, 1, line)
    node, = cluster.nodes
    opensm = OpenSM(sim, node.host, config).wait_up()
    queries = [(mad.IPOIB_PATH, mad.Path(reversible_and_paths=0x81, pkey=pkey))
               for pkey in (0xffff, 0x8010, 0x8021, 0x8022)]
    before, paths = grants.pkey_tables(sim), grants.paths(sim, ["host2"], queries)
    assert [alarm["kind"] for alarm in trial(sim, node.host, line)["alarms"]] == [
        "partitions-inherited"]
    opensm.kill()
    cluster.start()
    assert grants.pkey_tables(sim) == before and grants.paths(sim, ["host2"], queries) == paths
    assert list(alarms(node)) == ["partitions-inherited"]
    assert "0x0021" in node.smctl("config", "show", "partitions").stdout

    cluster.config += f"\n{config}"
    node.write_config()
    assert node.json("config", "diff")["ports"] == []
    node.smctl("config", "apply")
    assert not alarms(node) and grants.pkey_tables(sim) == before


def test_links_keep_their_vls_until_an_apply_that_config_diff_has_counted(sim, make_cluster):
    OpenSM(sim, "host8", "max_op_vls 2", "-p", 1).wait_up()
    cluster = make_cluster(sim, 1, "sm_priority 8").start()
    node, = cluster.nodes

    def vls():
        return sorted(port.vls for (_, number), port in tables.end_ports(sim).items() if number)
    assert vls() == [2] * 16

    cluster.config += "\nmax_op_vls 3"
    node.write_config()
    assert node.json("config", "diff")["links_reset"] == 15
    node.smctl("config", "apply")
    wait_until(lambda: vls() == [2] + [3] * 15 and tables.all_active(sim), "the links to return")


def test_status_says_what_a_reroute_would_gain(make_sim, make_cluster):
    sim = make_sim(generate.fat_tree(8, 3))
    OpenSM(sim, "host8", "", "-p", 1).wait_up()
    routes = live_site.host_routes(sim)
    node = make_cluster(sim, 1, "sm_priority 8").start().master()
    assert live_site.host_routes(sim) == routes
    inherited = node.status()["subnet"]["inherited_routes"]
    assert inherited["busiest"] > inherited["busiest_after_reroute"]
    assert "smctl reroute" in node.smctl("status", check=False).stdout
    node.smctl("reroute")
    assert node.status()["subnet"]["inherited_routes"] is None


@pytest.mark.parametrize("device, attribute", [
    ("host3", 0x15), ("host3", 0x16), ("leaf3", 0x12), ("leaf3", 0x19)])
def test_what_cannot_be_read_is_not_called_safe(sim, device, attribute):
    OpenSM(sim, "host8", QUIET).wait_up()
    sim.console(f'Error "{device}" 100 {attribute}')
    report = trial(sim, "host1")
    assert not report["safe"] and "unread" in hazards(report)
    assert device in json.dumps(report["hazards"])


@pytest.mark.parametrize("theirs, ours, words", [
    ("ipoib, mtu=3", "ipoib", "from mtu=3 to 4"), ("ipoib, rate=2", "ipoib", "from rate=2 to 3"),
    ("ipoib, Q_Key=0x1234", "ipoib", "another Q_Key"), ("ipoib", "defmember=full", "is lost")])
def test_another_broadcast_group_is_a_hazard(sim, make_cluster, theirs, ours, words):
    same = partitions(sim, f"Default=0x7fff, {theirs} : ALL=full ;", "theirs")
    other = partitions(sim, f"Default=0x7fff, {ours} : ALL=full ;", "ours")
    OpenSM(sim, "host8", f"{same}\n{QUIET}", "-p", 1).wait_up()
    report = trial(sim, "host1", same)
    assert report["safe"] and report["groups"]["compared"] == 1
    assert hazards(trial(sim, "host1", other)) == {"group-change": 1}

    node, = make_cluster(sim, 1, f"{other}\nsm_priority 8").nodes
    node.start()
    assert words in wait_until(lambda: alarms(node).get("takeover-blocked"), "the alarm")


def test_a_cluster_that_returns_keeps_the_isolation_that_came_meanwhile(sim, make_cluster):
    cluster = make_cluster(sim, 1).start()
    cluster.master().stop()
    OpenSM(sim, cluster.nodes[0].host, tenants(sim)).wait_up().kill()
    before = grants.pkey_tables(sim)
    assert list(alarms(cluster.start().master())) == ["partitions-inherited"]
    assert grants.pkey_tables(sim) == before


def test_a_stray_master_on_a_detached_leaf_does_not_win_the_fabric(sim, make_cluster):
    node = make_cluster(sim, 1, tenants(sim)).start().master()
    before = grants.pkey_tables(sim)
    uplinks = [port for port, link in sim.fabric["leaf3"].links.items()
               if sim.fabric[link.peer].is_switch]
    for port in uplinks:
        sim.unlink("leaf3", port)
    OpenSM(sim, "host3", "", "-p", 1).wait_up()
    for port in uplinks:
        sim.relink("leaf3", port)
    node.wait_for_log("is master too")
    wait_until(lambda: grants.pkey_tables(sim) == before, "the leaf to be isolated again")
    assert node.role() == "master" and "ranks higher" not in node.log()
