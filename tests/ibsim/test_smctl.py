"""smctl's commands against a running cluster, compared with what the fabric itself says."""

import json
import os
import pty
import re
import socket
import struct
import subprocess

import pytest

from harness import BIN, SOURCE, Host, OpenSM, Refused, generate, mad, process, tables, wait_until

MANUAL = (SOURCE / "docs/operators/smctl.md").read_text()


@pytest.fixture
def standby(shared_cluster):
    return shared_cluster.standbys()[0]


def smctl(*words, **options):
    return process.run([BIN / "smctl", *words], check=False, **options)


def fields(value):
    if isinstance(value, dict):
        return set(value).union(*map(fields, value.values()))
    return set().union(*map(fields, value)) if isinstance(value, list) else set()


def commands():
    return re.findall(r"^  ([a-z][a-z-]*(?: [a-z]+)?)  ", smctl("--help").stdout, re.M)


def on_a_terminal(node, *words, env={}):
    """All that the command writes."""
    ours, theirs = pty.openpty()
    subprocess.run([BIN / "smctl", "--socket", node.socket, *words], stdout=theirs, stderr=theirs,
                   env=env, check=True)
    os.write(theirs, b"END")
    text = b""
    while not text.endswith(b"END"):
        text += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return text.decode()


def findings(node, port):
    return {finding["kind"]: finding["text"] for finding in node.json("explain", port)["findings"]}


def test_every_command_has_help_with_an_example():
    assert {"status", "quarantine set", "config check"} <= set(commands())
    for command in commands():
        done = smctl(*command.split(), "--help")
        assert done.returncode == 0 and done.stdout.startswith(f"Usage: smctl {command}")
        assert re.search(rf"^  .*smctl .*{command}", done.stdout, re.M), command
        assert re.search(rf"`{command}[ `]", MANUAL)


@pytest.mark.parametrize("words, complaint", [
    ("bogus", "unknown command bogus"),
    ("stauts", "did you mean status?"),
    ("confg apply", "did you mean config?"),
    ("-j status", "unknown option -j"),
    ("quarantine", "quarantine lift"),
    ("path host1", "DST is missing"),
    ("path a b c", "unexpected argument c"),
    ("links --degarded", "unknown option --degarded"),
    ("links --degraded=yes", "takes no value"),
    ("drill crash --repeat", "needs a value"),
    ("drill crash --repeat 0", "whole number"),
    ("status --socket", "needs a value"),
])
def test_a_bad_command_line_is_explained(words, complaint):
    done = smctl(*words.split())
    assert done.returncode == 64 and complaint in done.stderr and not done.stdout


def test_without_a_daemon_json_carries_the_error(tmp_path):
    done = smctl("--socket", tmp_path / "absent", "--json", "nodes")
    assert done.returncode == 3 and "not running" in json.loads(done.stdout)["error"]


def test_colour_and_progress_are_only_for_a_terminal(standby):
    assert "\033" not in standby.smctl("status").stdout
    assert "\033[32mhealthy" in on_a_terminal(standby, "status")
    assert "\033" not in on_a_terminal(standby, "status", env={"NO_COLOR": "1"})
    assert "\033" not in on_a_terminal(standby, "--json", "status")
    assert standby.smctl("sweep").stderr == ""
    assert on_a_terminal(standby, "sweep").startswith("... ")


@pytest.mark.parametrize("words", [
    "status", "events", "handover --dry-run", "drill freeze --dry-run", "safe-to-stop", "undrain",
    "path host1 host2", "explain host1", "links", "nodes", "ports", "lids", "groups", "services",
    "vports",
    "partitions", "quarantine list", "log-level", "backup any.smd", "--version",
])
def test_on_any_node_as_text_and_as_json(shared_cluster, words):
    master = shared_cluster.wait_settled()
    for node in (master, shared_cluster.standbys()[0]):
        assert set() < fields(node.json(*words.split())) <= set(re.findall(r"`(\w+)[`[]", MANUAL))
    text = master.smctl(*words.split()).stdout
    assert text.endswith("\n") and " \n" not in text and not text.startswith("{")


def test_status_shows_the_lead_the_lag_and_both_heartbeats(shared_cluster, standby):
    master = shared_cluster.wait_settled()
    text = standby.smctl("status", master.name).stdout
    assert f"healthy, as seen from {master.name}\nMaster    {master.name}, for " in text
    assert "the fabric had no master" in text and "Failover  safe now" in text
    assert re.search(rf"^{standby.name} +standby +yes +0 +0 +{standby.lid()}( +[.\d]+ m?s){{2}}$",
                     text, re.M)
    assert "has no node sm9" in standby.smctl("status", "sm9", check=False).stderr


def test_a_path_names_the_hop_that_limits_it(standby):
    path = standby.json("path", "HOST1", hex(standby.sim.fabric["host16"].port_guid()))
    assert [(hop["to"]["name"], hop["rate_gbps"]) for hop in path["hops"] if hop["limits_rate"]] \
        == [("host16", 2.5)]
    assert re.search(r"host16 port 1 +1x SDR +2.5 +2048 +rate$",
                     standby.smctl("path", path["source"]["lid"], "host16").stdout, re.M)
    assert "No link limits the MTU" in standby.smctl("path", "leaf1", "spine1").stdout


@pytest.mark.parametrize("words, count", [
    ("type=switch", 6), ("TYPE!=Switch", 16), ("leaf", 4), ("leaf, linked=6", 4), ("host1", 8),
    ("name=host1", 1), ("guid=0x200000000000100", 1), ("ports=12,name!=spine1", 5),
])
def test_filters(standby, words, count):
    assert len(standby.json("nodes", words)["nodes"]) == count


@pytest.mark.parametrize("command, words, count", [
    ("ports", "link=1xSDR", 2), ("ports", "name = host1, port != 2", 1),
    ("partitions", "pkey=0xffff", 1), ("groups", "pkey=0x7fff,permanent=yes", 1),
])
def test_filters_take_values_as_other_tools_write_them(standby, command, words, count):
    assert len(standby.json(command, words)[command]) == count


@pytest.mark.parametrize("name", [
    "0200000000000b01", "H-0200000000000b00", "0200:0000:0000:0b01", "fe80::200:0:0:b01",
    "fe80:0000:0000:0000:0200:0000:0000:0b01", "host5 port 1"])
def test_a_port_may_be_named_as_tools_and_logs_print_it(standby, name):
    assert standby.json("explain", name)["name"] == "host5"


def test_a_gid_is_never_taken_for_a_lid(standby):
    assert standby.smctl("explain", "fe80::1", check=False).returncode == 1


def test_restore_does_not_guess_the_store_behind_a_socket(standby):
    done = standby.smctl("restore", "absent.smd", check=False)
    assert done.returncode == 1 and "add --state-dir" in done.stderr


def test_a_mistaken_filter_is_refused(standby):
    done = standby.smctl("ports", "absent,stat=down", check=False)
    assert done.returncode == 1 and not done.stdout
    assert 'no field "stat"; the fields are name, guid, port, lid, state' in done.stderr
    assert "over 1023" in standby.smctl("ports", "x" * 2000, check=False).stderr


@pytest.mark.parametrize("command", ["services", "quarantine list", "lids forget"])
def test_a_mistaken_filter_is_refused_though_there_is_no_row(standby, command):
    assert not any(standby.json(*command.split()).values())
    done = standby.smctl(*command.split(), "nmae=x", check=False)
    assert done.returncode == 1 and 'no field "nmae"' in done.stderr


def test_names_come_from_the_map_or_the_description_and_stay_text(make_sim, make_cluster):
    fabric = generate.mixed()
    for host, description in {"host5": "gpu7 mlx5_0", "host6": "gpu7 mlx5_1", "host7": "a/1",
                              "leaf2": "MF0;sw-2:MQM8700/U1",
                              "host8": "\x1b[2J%s%n\\\x07\u202e"}.items():
        fabric[host].description = description
    sim = make_sim(fabric)
    (sim.dir / "names").write_text(f'{fabric["leaf1"].guid:#x} "rack 4, top"\n'
                                   f'{fabric["host2"].guid:#x} "Köln"\n'
                                   f'{fabric["host3"].guid:#x} "Käln"\n', encoding="utf-8")
    node, = make_cluster(sim, 1, f"node_name_map_name {sim.dir}/names").start().nodes

    assert node.json("explain", "gpu7 mlx5_0")["peer"] == "rack 4, top"
    assert node.json("explain", "rack 4, top/2")["peer"] == "gpu7 mlx5_0"
    assert node.json("explain", "a/1")["name"] == "a/1"
    assert node.json("explain", "SW-2/2")["peer"] == "gpu7 mlx5_1"
    assert re.findall(r"^(.*) port 1 \(", node.smctl("explain", "gpu7").stdout, re.M) == [
        "gpu7 mlx5_0", "gpu7 mlx5_1"]
    assert re.findall(r"^(.*) \(LID \d+\) to", node.smctl("path", "gpu7", "host1").stdout,
                      re.M) == ["gpu7 mlx5_0", "gpu7 mlx5_1"]
    assert "ambiguous" in node.smctl("quarantine", "set", "gpu7", check=False).stderr
    assert [node.json("explain", name)["peer"] for name in ("Köln", "Käln")] == [
        "MF0;sw-2:MQM8700/U1", "leaf3"]
    assert node.json("nodes", "name=Köln")["nodes"]
    assert len(node.json("nodes", "name=gpu7")["nodes"]) == 2
    guid = hex(fabric["host8"].guid)
    for words in (["nodes"], ["ports"], ["lids"], ["links", "--degraded"], ["explain", guid],
                  ["path", guid, "host1"]):
        text = node.smctl(*words).stdout
        assert "?[2J%s%n\\????" in text and re.fullmatch("[ -~\n]*", text)
    sim.unlink("host8")
    node.wait_for_log("?[2J%s%n")


def test_nodes_with_a_factory_name_are_told_apart_by_guid(make_sim, make_cluster):
    fabric, factory = generate.mixed(), "Quantum Mellanox Technologies"
    fabric["leaf3"].description = fabric["leaf4"].description = factory
    fabric["host8"].description = "gpu8.example.org HCA-1"
    fabric["host12"].description = "localhost mlx5_0"
    sim = make_sim(fabric)
    node, = make_cluster(sim, 1).start().nodes

    label = f"{factory} {fabric['leaf4'].guid:#018x}"
    for words in (["links", "--degraded"], ["path", "host1", "gpu8"], ["explain", "gpu8"],
                  ["ports", "name=gpu8"], ["topology", "--format", "dot"]):
        assert label in node.smctl(*words).stdout, words
    assert node.json("explain", "gpu8")["peer"] == factory
    assert not re.search("Nodes=.*localhost", node.smctl("topology", "--format", "slurm").stdout)

    sim.unlink("host4")
    sim.unlink("leaf4", 5)
    event, = wait_until(lambda: node.json("events", "link down")["events"], "the cable's event")
    assert f'"{label}" port 5' in event["text"]


def test_lists_agree_with_the_fabric(standby):
    sim = standby.sim
    assert ({row["name"] for row in standby.json("nodes", "type=switch")["nodes"]}
            == {"spine1", "spine2", "leaf1", "leaf2", "leaf3", "leaf4"})
    assert (sorted(row["lid"] for row in standby.json("lids")["lids"])
            == sorted(tables.lids(sim).values()))
    port, = standby.json("ports", "name=LEAF4,host16")["ports"]
    assert (port["port"], port["link"], port["state"]) == (4, "1x SDR", "active")
    assert len(standby.json("ports", "leaf1,state=down")["ports"]) == 6
    assert standby.smctl("nodes", "nothing-like-it").stdout == "No nodes.\n"
    default, = standby.json("partitions")["partitions"]
    assert (default["pkey"], default["full"], default["limited"]) == ("0x7fff", 22, 0)

    links = standby.json("links")
    assert {(mode["lanes"], mode["speed"]): mode["links"] for mode in links["modes"]} == {
        (4, "HDR"): 10, (2, "HDR"): 1, (4, "EDR"): 5, (4, "FDR"): 5, (4, "QDR"): 1, (4, "DDR"): 1,
        (1, "SDR"): 1}


def test_degraded_links_are_those_below_what_both_ends_support(standby):
    """In ibsim every port supports 12x, and QDR or, if it runs faster than that, HDR."""
    report = standby.json("links", "--degraded")
    hosts = {link["to"]["name"]: (link["active"], link["supported"])
             for link in report["degraded_links"]}
    assert hosts["host13"] == ("2x HDR", "4x HDR") and hosts["host16"] == ("1x SDR", "4x QDR")
    assert not {"host1", "host14", "leaf1"} & hosts.keys()
    assert report["degraded"] == len(report["degraded_links"]) == 13
    assert re.search(r"leaf4 port 4 +host16 port 1 +1x SDR +4x QDR",
                     standby.smctl("links", "--degraded").stdout)


def test_groups_and_services_show_what_hosts_registered(standby):
    with Host(standby.sim) as host:
        member = host.join(mad.ipoib_group(7))
        record = struct.pack(">Q16sH2xI16s64s64x", 0x42, host.gid_of(host.name), 0xffff, 600,
                             b"secret", b"disk\x1b[2J\xff")
        assert host.ask(mad.sa_request(mad.SET, 0x31, 0x77, record)).status == 0
    group, = standby.json("groups", "mgid=ff12:401b:ffff::7")["groups"]
    assert (int(group["mlid"], 16), group["members"]) == (member.mlid, 1)
    row, = standby.json("groups", "--members", f"{host.name},mlid={group['mlid']}")["members"]
    assert (row["mgid"], row["join"]) == (group["mgid"], "full")
    service, = standby.json("services")["services"]
    assert (service["name"], service["owner"]) == ("disk?[2J?", host.name)
    assert 0 < service["lease_ms"] <= 600_000
    assert "secret" not in standby.smctl("services").stdout


def test_explain_tells_a_standby_why_the_master_refused_a_join(standby):
    with Host(standby.sim, "host16") as host, pytest.raises(Refused):
        host.join_broadcast()
    assert list(findings(standby, "host16")) == ["degraded", "join-refused"]
    assert "rate" in findings(standby, "host16")["join-refused"]


def test_explain_tells_slow_from_degraded_and_why_a_port_is_down(standby):
    assert "lanes were lost" in findings(standby, "host13")["degraded"]
    assert "lower grade" in findings(standby, "host15")["degraded"]
    assert "Nothing is wrong" in standby.smctl("explain", "host1").stdout
    finding, = standby.json("explain", "leaf1")["findings"]
    assert finding["text"].startswith("Port 4: Its link runs at 2x HDR")
    assert "Nothing is wrong" in standby.smctl("explain", "leaf2").stdout
    assert "no signal" in findings(standby, "leaf1/9")["down"]
    assert "has no port 13" in standby.smctl("explain", "leaf1/13", check=False).stderr


def test_explain_follows_hosts_that_leave_fall_silent_or_are_disabled(sim, make_cluster):
    cluster = make_cluster(sim, 2).start()
    master, (standby,) = cluster.master(), cluster.standbys()

    def wait_for(port, kind):
        return wait_until(lambda: findings(standby, port).get(kind), f"{port} to be {kind}")

    sim.unlink("host16")
    assert "host16 has left" in wait_for("host16", "departed")
    assert standby.smctl("explain", "host16").stdout.startswith("leaf4 port 4 ")
    assert "cabled to leaf4 port 4" in master.smctl("path", "host1", "host16", check=False).stderr
    assert [row["name"] for row in master.json("lids", "present=no")["lids"]] == ["host16"]

    sim.console('Error "host16" 100')
    sim.relink("host16")
    assert "peer-silent" in wait_for("leaf4/4", "alarm") and wait_for("leaf4/4", "silent")
    wait_until(lambda: f"on {master.name}: " in standby.smctl("status", check=False).stdout,
               "the master's alarm")

    sim.tool("ibportstate", master.json("explain", "leaf3")["lid"], 9, "disable")
    master.smctl("sweep")
    assert "was disabled" in findings(standby, "leaf3/9")["down"]

    sim.unlink("leaf4")
    wait_until(lambda: "leaf4 port 1, and that switch has left too"
               in standby.smctl("explain", "host4", check=False).stderr, "the switch to leave")


def test_sweep_and_reroute_run_on_the_master(standby):
    for command in ("sweep", "reroute"):
        before = standby.sim.traffic()
        sent = standby.json(command)["smps_sent"]
        seen = standby.sim.traffic() - before
        assert 22 < sent <= seen.gets.total() + seen.sets.total()
    tables.check_routes(standby.sim)


def test_the_log_level_changes_at_once(standby):
    assert standby.json("log-level") == {"level": "info"}
    assert standby.json("log-level", "ERROR") == standby.json("log-level") == {"level": "error"}
    assert "must be" in standby.smctl("log-level", "loud", check=False).stderr
    standby.smctl("log-level", "info")


def test_careless_clients_do_not_lock_others_out(standby):
    clients = [socket.socket(socket.AF_UNIX) for _ in range(80)]
    for client in clients:
        client.connect(str(standby.socket))
    clients[-1].sendall(struct.pack(">I", 1 << 30))
    assert clients[-1].recv(100) == b""
    clients[-2].sendall(struct.pack(">I", 3) + b"\xff\xff\xff")
    assert b"malformed" in clients[-2].recv(100)
    assert standby.role() == "standby"
    assert standby.socket.stat().st_mode & 0o777 == 0o660
    for client in clients:
        client.close()


def test_a_quarantine_moves_routes_and_survives_a_failover(sim, cluster):
    def exits():
        return set(tables.unicast(sim)[sim.fabric["leaf1"].guid].values())

    old, standby = cluster.master(), cluster.standbys()[0]
    standby.smctl("quarantine", "set", "leaf1/5", "--reason", "symbol errors")
    assert 5 not in exits()
    standby.smctl("handover", standby.name)
    standby.smctl("handover", old.name)
    assert not standby.json("events", "quarantine is over")["events"]
    old.kill()
    cluster.wait_settled()
    row, = standby.json("quarantine", "list")["quarantines"]
    assert (row["name"], row["port"], row["reason"]) == ("leaf1", 5, "symbol errors")
    assert "symbol errors" in findings(standby, "leaf1/5")["quarantined"]
    assert standby.smctl("quarantine", "set", standby.host, check=False).returncode == 1

    standby.smctl("quarantine", "lift", f"{row['guid']}/5")
    assert 5 in exits()
    assert "not in quarantine" in standby.smctl("quarantine", "lift", "leaf1/5", check=False).stderr
    standby.smctl("quarantine", "set", "host16")
    assert list(findings(standby, "host16")) == ["departed", "quarantined"]
    standby.smctl("quarantine", "lift", "host16")
    wait_until(lambda: standby.json("ports", "name=host16,state=active")["ports"], "its return")


def test_a_node_that_is_behind_says_so(sim, make_cluster):
    cluster = make_cluster(sim, 2).start()
    master, (standby,) = cluster.master(), cluster.standbys()
    assert standby.smctl("nodes").stderr == ""
    standby.stop()
    standby.key_file = sim.dir / "other.key"
    smctl("keygen", standby.key_file)
    wait_until(standby.start().status, "the node to start")
    stale = standby.smctl("--json", "nodes")
    assert "may be out of date" in stale.stderr and len(json.loads(stale.stdout)["nodes"]) == 22
    wait_until(lambda: standby.status()["master"] == master.name, "the master to be found")
    assert (f"Master    {master.name}, which only the fabric reaches\nSubnet    as last known: 6 "
            in standby.smctl("status", check=False).stdout)
    assert "out of reach" in standby.smctl("sweep", check=False).stderr


def test_under_another_manager_it_is_safe_to_stop(sim, make_cluster):
    cluster = make_cluster(sim, 1)
    node, = cluster.nodes
    OpenSM(sim, "host8", "", "-p", 15).wait_up()
    node.start()
    wait_until(lambda: node.role() == "standby", "the node to stand by")
    text = node.smctl("status", check=False).stdout
    assert "Master    another subnet manager" in text and ": master, priority 15" in text
    assert node.json("safe-to-stop")["safe"]


def test_a_drained_node_hands_over_and_stays_drained_through_a_restart(sim, make_cluster):
    cluster = make_cluster(sim, 2).start()
    old, (other,) = cluster.master(), cluster.standbys()
    assert old.json("safe-to-stop") == {"node": old.name, "safe": True, "why_not": None,
                                        "standbys_left": 0}
    assert old.json("drain")["master"] == other.name
    assert tables.sm_lids(sim) == {other.lid()}
    old.kill()
    old.start()
    cluster.wait_settled()
    assert old.view()["drained"]
    for words in (["safe-to-stop"], ["drain"], ["handover"], ["drill", "crash", "--yes"]):
        assert other.smctl(*words, check=False).returncode == 1

    other.smctl("undrain", old.name)
    wait_until(lambda: other.smctl("safe-to-stop", check=False).returncode == 0, "a ready standby")
    assert other.json("handover")["to"] == old.name


def test_follow_and_watch_go_on_through_a_failover(cluster):
    old, watcher = cluster.master(), cluster.standbys()[0]
    follower, watch = (
        subprocess.Popen([BIN / "smctl", "--socket", watcher.socket, "--json", *words],
                         stdout=subprocess.PIPE, text=True)
        for words in (["events", "is now master", "--follow"], ["status", "--watch"]))
    try:
        assert json.loads(follower.stdout.readline())["node"] == old.name
        assert json.loads(watch.stdout.readline())["master"] == old.name
        old.kill()
        new = cluster.master()
        assert json.loads(follower.stdout.readline())["node"] == new.name
        wait_until(lambda: json.loads(watch.stdout.readline())["master"] == new.name, "the news")
    finally:
        for client in (follower, watch):
            client.kill()
            client.communicate()
    assert f"{old.name}  SUBNET UP" in watcher.smctl("events").stdout


@pytest.mark.long
def test_a_frozen_daemon_counts_as_absent(sim, make_cluster):
    node, = make_cluster(sim, 1).start().nodes
    node.freeze()
    done = node.smctl("status", check=False)
    assert done.returncode == 3 and "has not answered for 5 s" in done.stderr


@pytest.mark.long
def test_long_lists_arrive_whole(make_sim, make_cluster):
    node, = make_cluster(make_sim(generate.fat_tree(20, 3)), 1).start().nodes
    assert len(node.json("nodes")["nodes"]) == len(node.json("lids")["lids"]) == 2500
    assert len(node.json("ports")["ports"]) == 2 * node.json("links")["links"] == 12000
