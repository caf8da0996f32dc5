"""smd as a process: flags, signals, logs, systemd and metrics."""

import os
import re
import signal
import socket
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from harness import BIN, mad, process, tables, wait_until


@pytest.fixture
def node(sim, make_cluster):
    return make_cluster(sim, 1).nodes[0]


def written_config(tmp_path, *flags):
    path = tmp_path / "written.conf"
    process.run([BIN / "smd", "-F", "/dev/null", "-c", path, *flags])
    assert path.stat().st_mode & 0o777 == 0o600
    return dict(line.split(None, 1) for line in path.read_text().splitlines()
                if line and not line.startswith("#"))


def test_short_and_long_flags_set_the_same_keys(tmp_path):
    short = written_config(tmp_path, *"-p 3 -p 7 -l 2 -s 30 -t 150 -r -Q -x -R updn".split())
    assert short == written_config(
        tmp_path, *"--priority=7 --lmc 2 --sweep 30 --timeout 150 --reassign_lids --qos "
                   "--honor_guid2lid --routing_engine updn".split())
    assert {key: short[key] for key in ("sm_priority", "lmc", "sweep_interval", "qos")} == {
        "sm_priority": "7", "lmc": "2", "sweep_interval": "30", "qos": "TRUE"}


@pytest.mark.parametrize("flags, complaint", [
    ("-p 16", "--priority"), ("-p", "needs a value"), ("-jQ", "-j"), ("-Qj", "-j"),
    ("--bogus=secret", "--bogus;"), ("--qos=1", "--qos"), ("stray", "stray"),
    ("-F /dev/null -c /nonexistent/x", "/nonexistent/x"),
])
def test_a_bad_flag_gets_one_line(tmp_path, flags, complaint):
    # If a flag were taken after all, smd must not start on this machine's own port and store.
    done = process.run([BIN / "smd", "-c", tmp_path / "out", *flags.split()], check=False)
    line, = done.stderr.splitlines()
    assert done.returncode == 1 and complaint in line


def test_once_brings_the_subnet_up_and_exits(sim, node):
    assert node.start("-o").process.popen.wait(30) == 0
    assert tables.all_active(sim) and not node.socket.exists()


def test_in_the_background_it_reports_errors_and_keeps_a_pid_file(sim, node):
    pid_file, log = sim.dir / "smd.pid", sim.dir / "background.log"
    assert node.start("-B", "-g", "0x1234").process.popen.wait(30) == 1
    assert "1234" in node.log()

    assert node.start("-B", "-J", pid_file, "-f", log).process.popen.wait(30) == 0
    pid = int(pid_file.read_text())
    try:
        wait_until(lambda: "SUBNET UP" in log.read_text(), "the subnet")
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not pid_file.exists() and not node.socket.exists(), "a clean exit")


def test_the_log_is_reopened_and_repeats_are_folded(sim, node):
    log = sim.dir / "own.log"
    node.start("-f", log)
    wait_until(lambda: log.exists() and "verified" in log.read_text(), "the subnet")
    wait_until(lambda: node.status()["health"] == "healthy", "calm")
    for _ in range(6):
        log.unlink()
        node.process.signal(signal.SIGUSR1)
        wait_until(log.exists, "a new log")
    node.stop()
    assert re.match(r"[-\d]{10} [:.\d]{12} the last line came 3 more times\n", log.read_text())


def test_a_reload_with_a_mistake_changes_nothing(node):
    node.start().cluster.wait_settled()
    node.config = "lmc many"
    node.reload()
    node.wait_for_log(f"error: config apply: {node.config_file}:")
    node.config = "sm_priority 9\nlog_file elsewhere.log"
    node.reload()
    node.wait_for_log("log_file takes effect at the next start")
    wait_until(lambda: node.view()["priority"] == 9, "the new priority")


def test_systemd_hears_of_readiness_life_and_stopping(sim, node):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(sim.dir / "notify"))
        systemd.settimeout(30)
        node.env = {"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "200000"}
        node.start()
        assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        node.process.signal(signal.SIGTERM)
        while (message := systemd.recv(100)) == b"WATCHDOG=1":
            pass
        assert message == b"STOPPING=1"
    assert node.process.popen.wait(30) == 0


def test_lines_for_the_journal_carry_a_priority_and_no_time(sim, node):
    log = Path(sim.dir / f"{node.name}.log")
    log.touch()
    node.env = {"JOURNAL_STREAM": f"{log.stat().st_dev}:{log.stat().st_ino}"}
    node.start().wait_for_log("\n<5>SUBNET UP\n")


def test_metrics_follow_the_fabric_and_a_takeover(sim, make_cluster, host):
    cluster = make_cluster(sim, 2)
    addresses = {node: node.address.split(":")[0] + ":19315" for node in cluster.nodes}
    for node, address in addresses.items():
        node.config = f"metrics_listen {address}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape(node, page="metrics"):
        with direct.open(f"http://{addresses[node]}/{page}", timeout=30) as reply:
            return {name: float(value) for name, value in
                    re.findall(r"^smd_(\S+) (\S+)$", reply.read().decode(), re.M)}

    old, (new,) = cluster.start().master(), cluster.standbys()
    host.join(mad.ipoib_group(1))
    wait_until(lambda: scrape(old)["sa_latency_seconds_count"] >= 1, "the join to be counted")
    first = scrape(new)
    assert {'role{role="standby"}': 1, "takeovers_total": 0, "in_sync": 1,
            'ports{state="active",speed="HDR"}': 22, 'ports{state="down",speed="none"}': 40,
            'links{speed="EDR",width="4x"}': 5}.items() <= first.items()
    assert {"lag_deltas", "sweeps_total", "smps_sent_total", "smps_lost_total", "mlids_capacity",
            "sa_requests_total"} <= first.keys()
    assert scrape(old)["sweeps_total"] >= 1 and scrape(old)["smps_sent_total"] > 22
    assert scrape(old)["routings_total"] >= 1 and scrape(old)["table_writes_total"] >= 6
    assert first["table_writes_total"] == scrape(old)["table_mismatches_total"] == 0
    with pytest.raises(urllib.error.HTTPError, match="404"):
        scrape(new, "other")

    old.kill()
    wait_until(lambda: "last_takeover_duration_seconds" in scrape(new), "a takeover")
    assert {'role{role="master"}': 1, "takeovers_total": 1, "epoch": first["epoch"] + 1,
            "mlids_used": 2, "failover_safe": 0}.items() <= scrape(new).items()
