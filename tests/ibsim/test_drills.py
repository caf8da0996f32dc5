"""A drill really causes its fault, and leaves the cluster whole."""

import json
import os
import signal
import socket
import subprocess

import pytest

from harness import BIN, mad, tables, wait_until

QUICK = "failover_timeout_ms 500"  # a crash or a freeze lasts four of these


@pytest.mark.parametrize("fault, size, evidence", [
    ("handover", 3, "handed over"),
    pytest.param("crash", 2, "died", marks=pytest.mark.long),
    ("freeze", 3, "fell silent"),
    pytest.param("freeze", 2, "fell silent", marks=pytest.mark.long),
])
def test_a_drill_asked_of_the_master_moves_the_role_and_nothing_else(
        sim, make_cluster, host, fault, size, evidence):
    cluster = make_cluster(sim, size, QUICK).start()
    old = cluster.master()
    host.join(mad.ipoib_group(1))
    before = tables.lids(sim), tables.unicast(sim), host.members()

    report, = old.json("drill", fault, "--yes")["drills"]

    new = cluster.master()
    assert report["passed"] and (report["old_master"], report["new_master"]) == (old.name, new.name)
    assert new is not old and evidence in new.view()["why"]
    assert old.view()["in_sync"] and tables.sm_lids(sim) == {new.lid()}
    assert (tables.lids(sim), tables.unicast(sim), host.members()) == before
    assert report["comparison"]["lids"] == {"before": 22, "after": 22, "changed": 0}
    assert report["comparison"]["memberships"] == {"before": 2, "after": 2, "changed": 0}
    assert report["comparison"]["tables"] == {"before": 6, "after": 6, "changed": 0}
    hosts = report["hosts"]
    assert hosts["before"][old.name] == hosts["after"][new.name] == 16
    assert hosts["reregistrations"] >= 16 and hosts["pkey_signals"] == hosts["left_behind"] == 0
    assert report["witness"] != old.name and (size == 2 or report["witness"] != new.name)
    assert list(report["timeline"].values()) == sorted(report["timeline"].values())
    assert old.log().count(f"is node {old.name}") == 1 + (fault == "crash")
    if fault == "freeze":
        assert "this node stalled" in old.log() and report["longest_gap_ms"] > 250
        assert report["queries_answered"] < report["queries_sent"]
    wait_until(lambda: f"drill passed: {fault}" in old.smctl("events").stdout, "the drill's event")


def test_a_drill_tells_the_signals_apart(sim, make_cluster):
    node = make_cluster(sim, 2, f"{QUICK}\nfailover_signal pkey").start().nodes[0]
    text = node.smctl("drill", "handover", "--yes").stdout
    assert "P_Key signals: 16." in text and "Reregistrations" not in text and "Passed." in text


def test_a_drill_counts_the_hosts_of_a_standby_as_served(sim, make_cluster):
    cluster = make_cluster(sim, 3, f"{QUICK}\nsa_load_sharing TRUE").start()
    old = cluster.master()
    wait_until(lambda: len(tables.sm_lids(sim)) == 3 and not old.status()["subnet"]["busy"],
               "the standbys to have their hosts")
    report, = old.json("drill", "handover", "--yes")["drills"]
    hosts = report["hosts"]
    assert report["passed"] and sum(hosts["before"].values()) == sum(hosts["after"].values()) == 16
    assert hosts["after"][report["witness"]] >= hosts["before"][report["witness"]] > 0
    assert hosts["reregistrations"] < 16


@pytest.mark.long
@pytest.mark.parametrize("fault, finding", [("cable", "did not stay down"),
                                            ("power", "did not show its link down")])
def test_a_link_that_does_not_fall_fails_the_drill_and_still_works(
        sim, make_cluster, host, fault, finding):
    cluster = make_cluster(sim, 2, QUICK).start()
    old = cluster.master()
    done = old.smctl("drill", fault, "--yes", check=False)
    assert done.returncode == 1 and finding in done.stderr
    cluster.wait_settled()
    assert host.path(host.name, to=old.lid()) == host.path(host.name)


def test_nothing_happens_without_consent_or_with_bad_files(shared_cluster):
    master = shared_cluster.master()
    epoch = master.status()["epoch"]
    assert master.json("drill", "crash", "--dry-run")["master"] == master.name
    for answer in ("", "no\n", "yesterday\n"):
        declined = master.smctl("drill", "crash", check=False, stdin=answer)
        assert declined.returncode == 1
        assert f"real crash of the master, {master.name}. Go on?" in declined.stderr
    for fault in "power", "cable":
        declined = master.smctl("drill", fault, check=False, stdin="")
        assert declined.returncode == 1 and "stops all traffic on that port" in declined.stderr
    assert "FAULT is missing" in master.smctl("drill", "--yes", check=False).stderr
    assert "must be" in master.smctl("drill", "flood", "--yes", check=False).stderr

    master.config_file.write_text("sm_priority high\n")
    refusal = master.smctl("drill", "crash", "--yes", check=False)
    master.write_config()
    assert refusal.returncode == 1 and f"{master.config_file}:1" in refusal.stderr

    aside = master.key_file.rename(master.sim.dir / "aside.key")
    refusal = master.smctl("drill", "crash", "--yes", check=False)
    aside.rename(master.key_file)
    assert refusal.returncode == 1 and str(master.key_file) in refusal.stderr
    assert master.status()["epoch"] == epoch


def test_repeats_stop_at_a_gap_over_the_budget(shared_cluster):
    node = shared_cluster.nodes[0]
    text = node.smctl("drill", "handover", "--repeat", 2, "--budget", 60000, stdin="Y\n").stdout
    for phrase in ("starts to hand over", "sees it step down", "is master", "last host has moved",
                   "Longest gap in SA service", "LOST OR CHANGED", "Passed."):
        assert text.count(phrase) == 2
    done = node.smctl("--json", "drill", "handover", "--yes", "--repeat", 3, "--budget", 1,
                      check=False)
    report, = json.loads(done.stdout)["drills"]
    assert done.returncode == 1 and "over the budget" in report["findings"][0]
    assert done.stderr == f"smctl: the drill failed: {report['findings'][0]}\n"


def test_a_drill_is_refused_without_a_standby_in_sync(sim, make_cluster):
    cluster = make_cluster(sim, 2).start()
    master, (standby,) = cluster.master(), cluster.standbys()
    standby.kill()
    wait_until(lambda: not master.status()["failover_safe"], "the loss to be noticed")
    for words in (["crash", "--yes"], ["freeze", "--dry-run"], ["handover"]):
        refusal = master.smctl("drill", *words, check=False)
        assert refusal.returncode == 1 and "no standby is in sync" in refusal.stderr
        assert "Go on?" not in refusal.stderr
    assert master.role() == "master" and "drill:" not in master.log()


def test_a_crash_outlives_smctl_keeps_systemd_content_and_a_change_is_noticed(sim, make_cluster):
    cluster = make_cluster(sim, 3, QUICK)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(sim.dir / "notify"))
        systemd.settimeout(30)
        old = cluster.nodes[0]
        old.priority, old.env = 1, {"NOTIFY_SOCKET": systemd.getsockname()}
        assert cluster.start().master() is old and systemd.recv(100) == b"READY=1"
        other = cluster.standbys()[0]
        client = subprocess.Popen([BIN / "smctl", "--socket", other.socket, "drill", "crash",
                                   "--yes"])
        old.wait_for_log("drill: crash")
        client.kill()
        client.wait()
        sim.unlink("host16")
        assert systemd.recv(100) == b"READY=1" and old.running  # no STOPPING, and the same process
    verdict, = wait_until(lambda: other.json("events", "drill failed")["events"], "the verdict")
    assert verdict["level"] == "warning" and "LIDs lost or changed: 1" in verdict["text"]
    new = cluster.wait_settled()
    assert new is not old and new.view()["why"] == f"{old.name} died"


@pytest.mark.long
def test_a_daemon_in_the_background_comes_back_from_a_crash(sim, make_cluster):
    cluster = make_cluster(sim, 2, QUICK)
    old, other = cluster.nodes
    old.priority, pid_file = 1, sim.dir / "smd.pid"
    other.start()
    assert old.start("-B", "-J", pid_file, "-f", sim.dir / "own.log").process.popen.wait(30) == 0
    try:
        wait_until(lambda: other.smctl("drill", "crash", "--dry-run", check=False).returncode == 0,
                   "a standby in sync")
        report, = old.json("drill", "crash", "--yes")["drills"]
        assert report["passed"] and report["old_master"] == old.name and old.view()["in_sync"]
    finally:
        os.kill(int(pid_file.read_text()), signal.SIGTERM)
    wait_until(lambda: not pid_file.exists(), "a clean exit")


@pytest.mark.long
@pytest.mark.parametrize("fault", ["handover", "crash", "freeze"])
def test_a_drill_passes_with_a_moving_lid(sim, make_cluster, fault):
    cluster = make_cluster(sim, 3, f"{QUICK}\nmaster_sm_lid 100").start()
    assert cluster.nodes[0].json("drill", fault, "--yes")["passed"]
    assert tables.sm_lids(sim) == {100} == {cluster.wait_settled().lid()}
