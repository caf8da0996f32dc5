"""Only the InfiniBand port is needed: all else that fails costs an alarm and a retry."""

import contextlib
import os
import re
import select
import shutil
import signal
import socket
import struct
import tempfile
import urllib.request
from pathlib import Path

import pytest

from harness import BIN, generate, mad, process, wait_until

METRICS_PORT = 19316


@pytest.fixture
def lone(sim, make_cluster):
    return make_cluster(sim, 1).nodes[0]


def alarm(node, kind):
    return " ".join(row["text"] for row in node.status().get("alarms", []) if row["kind"] == kind)


def wait_healthy(node):
    wait_until(lambda: node.status().get("health") == "healthy", f"{node} to be healthy")


def endpoint(node, port=None):
    host, _, own = node.address.partition(":")
    return host, port or int(own)


def serve_metrics(node):
    node.config += "metrics_listen {}:{}\n".format(*endpoint(node, METRICS_PORT))


def metric(node, name):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open("http://{}:{}/metrics".format(*endpoint(node, METRICS_PORT)),
                     timeout=5) as reply:
        return float(re.search(rf"^smd_{re.escape(name)} (\S+)$", reply.read().decode(), re.M)[1])


def descriptors(node):
    return len(os.listdir(f"/proc/{node.process.pid}/fd"))


def connect(stack, address, source=None):
    return stack.enter_context(socket.create_connection(address, 30, source and (source, 0)))


def has_ended(connection):
    poller = select.poll()
    poller.register(connection, select.POLLRDHUP)
    return bool(poller.poll(0))


def test_a_stalled_log_is_noticed_when_quiet_and_stops_no_takeover(sim, make_cluster, host):
    cluster = make_cluster(sim, 2)
    for node in cluster.nodes:
        node.pipe_log()
    master, (standby,) = cluster.start().master(), cluster.standbys()
    with standby.log_stalled():
        wait_until(lambda: not master.status()["failover_safe"], "failover to be unsafe", 10)
        assert alarm(standby, "log-stalled") and "log" in master.view(standby)["unfit"]
        master.kill()
        cluster.wait_pointed_at(standby)
        host.join(mad.ipoib_group(1))
    standby.wait_for_log("SUBNET UP")
    wait_until(lambda: not alarm(standby, "log-stalled"), "the alarm to end")


def test_a_node_starts_and_stops_with_a_stalled_log(lone):
    lone.pipe_log()
    with lone.log_stalled():
        lone.start("-f", lone.sim.dir / f"{lone.name}.pipe", "-V")
        lone.cluster.wait_settled(timeout=10)
        lone.process.signal(signal.SIGUSR1)
        lone.stop()


def test_lines_that_the_log_refuses_are_counted(lone):
    log = lone.sim.dir / "own.txt"  # a failure shows every *.log, and /dev/full has no end
    log.symlink_to("/dev/full")
    serve_metrics(lone)
    lone.start("-f", log).cluster.wait_settled()
    wait_until(lambda: "No space" in alarm(lone, "log-stalled"), "an alarm", 10)
    assert metric(lone, "log_lines_dropped_total") > 0
    assert 0 < metric(lone, "longest_turn_seconds")
    log.unlink()
    lone.process.signal(signal.SIGUSR1)
    wait_healthy(lone)
    assert re.search(r"\d+ lines of the log were dropped", log.read_text())


def test_a_deaf_systemd_does_not_hold_the_node(sim, lone):
    with contextlib.ExitStack() as stack:
        systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(str(sim.dir / "notify"))
        with pytest.raises(BlockingIOError):
            while True:  # one sender's buffer may fill before the receiver's queue does
                sender = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
                sender.sendto(b"x", socket.MSG_DONTWAIT, systemd.getsockname())
        lone.env = {"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "200000"}
        lone.start().cluster.wait_settled(timeout=10)


@pytest.mark.long
def test_a_node_leads_without_its_addresses_and_files_and_takes_them_up_later(sim, make_cluster):
    cluster = make_cluster(sim, 2, "failover_timeout_ms 100")
    node, other = cluster.nodes
    late = sim.dir / "late"
    node.state_dir, node.key_file = late / "state", late / "cluster.key"
    node.socket = late / "run/smd.sock"
    serve_metrics(node)
    with socket.create_server(endpoint(node)), socket.create_server(endpoint(node, METRICS_PORT)):
        node.start("-f", late / "smd.log", "-J", late / "smd.pid").wait_for_log("SUBNET UP")
        for missed in "cluster key", "serve metrics", "control socket", "pid file", "state dir":
            assert re.search(f"alarm .*{missed}", node.log())
        late.mkdir()
        shutil.copy(other.key_file, node.key_file)
        wait_until(lambda: "listen for the cluster" in alarm(node, "service-failed"), "the key")
    assert cluster.start().master()
    wait_until(lambda: set(node.status()["alarm_counts"]) <= {"store-lost"}, "the rest to end")
    assert metric(node, "in_sync") == 1 and (late / "smd.log").read_text()
    assert int((late / "smd.pid").read_text()) == node.process.pid
    assert (node.state_dir / "store.mdb").exists()
    wait_until((node.state_dir / "last-good.conf").exists, "the memos")


def test_a_node_leads_though_its_address_is_on_no_interface(sim, make_cluster):
    node, _ = make_cluster(sim, 2, "failover_timeout_ms 200").nodes
    node.address = "192.0.2.1:7471"  # reserved for documentation; binding it sends nothing
    serve_metrics(node)
    assert node.start("-J", sim.dir / "absent/pid").cluster.wait_settled(timeout=10) is node
    assert node.status()["alarm_counts"]["service-failed"] == 3
    assert "192.0.2.1:7471" in alarm(node, "service-failed")


def test_a_node_whose_syncs_hang_starts_on_its_store(lone):
    lone.start().cluster.wait_settled()
    lone.stop()
    flag = lone.sim.dir / "hanging"
    flag.touch()
    lone.env = {"LD_PRELOAD": f"{BIN}/libsync_preload.so:{lone.sim.environment()['LD_PRELOAD']}",
                "SYNCS_HANG_WHILE": str(flag)}
    lone.start().cluster.master(timeout=10)
    assert lone.status()["policy"]["generation"] == 1


def test_strangers_at_the_replication_port_cost_little(sim, make_cluster):
    cluster = make_cluster(sim, 2)
    master, (standby,) = cluster.start().master(), cluster.standbys()
    before, member = descriptors(master), endpoint(standby)[0]
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"CURVE".ljust(52, b"\0")
    with contextlib.ExitStack() as stack:
        assert connect(stack, endpoint(master), "127.0.0.1").recv(1) == b""
        large = connect(stack, endpoint(master), member)
        with pytest.raises(ConnectionError):
            large.sendall(greeting + struct.pack(">BQ", 6, 16 << 20) + bytes(15 << 20))
        for _ in range(300):
            connect(stack, endpoint(master), member)
        assert descriptors(master) < before + 200
        standby.kill()
        assert cluster.start().master() is master
    master.wait_for_log("which is no member's address")


def test_metrics_are_served_beside_idle_connections(lone):
    serve_metrics(lone)
    lone.start().cluster.wait_settled()
    before = descriptors(lone)
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            connect(stack, endpoint(lone, METRICS_PORT)).sendall(b"GET /met")
        assert metric(lone, "subnet_up") == 1
        assert descriptors(lone) < before + 70
    assert metric(lone, "subnet_up") == 1


def stalled_reader(stack, node):
    """Asks for more than a socket holds, and reads none of it."""
    reader = stack.enter_context(socket.socket(socket.AF_UNIX))
    reader.connect(str(node.socket))
    request = b"\x0a\x05ports"  # a Request with only its command
    reader.sendall(struct.pack(">I", len(request)) + request)
    assert reader.recv(1, socket.MSG_PEEK)
    return reader


@pytest.fixture
def large(make_sim, make_cluster):
    node, = make_cluster(make_sim(generate.fat_tree(24)), 1).nodes
    serve_metrics(node)
    node.start().cluster.wait_settled()
    return node


def test_smctl_is_served_beside_stalled_readers(large):
    with contextlib.ExitStack() as stack:
        readers = [stalled_reader(stack, large) for _ in range(64)]
        assert not any(map(has_ended, readers[-10:]))
        assert large.role() == "master"


@pytest.mark.long
def test_stalled_clients_are_dropped(large):
    with contextlib.ExitStack() as stack:
        clients = [stalled_reader(stack, large), connect(stack, endpoint(large, METRICS_PORT))]
        wait_until(lambda: all(map(has_ended, clients)), "both to be dropped")


@pytest.mark.long
def test_status_counts_every_alarm_and_groups_them(large):
    for number in range(70):
        large.smctl("quarantine", "set", f"leaf{number // 3 + 1}/{number % 3 + 13}")
    wait_until(lambda: metric(large, 'alarm{kind="quarantine"}') == 70, "every alarm", 10)
    assert [row["kind"] for row in large.status()["alarms"]].count("quarantine") == 70
    text = large.smctl("status", check=False).stdout
    assert text.count("[quarantine]") == 6 and "65 more of this kind, 70 in all" in text


def test_a_full_disk_is_named(lone):
    lone.state_dir.mkdir()
    lone.prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                   f'mount -t tmpfs -o size=64k none {lone.state_dir} && exec "$@"', "sh"]
    if process.run([*lone.prefix, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    lone.start()
    assert "the disk is full" in wait_until(lambda: alarm(lone, "store-failed"), "an alarm")


def overwrite(store):
    store.write_bytes(b"another file")


@pytest.mark.parametrize("harm", [
    lambda store: shutil.rmtree(store.parent),
    Path.unlink, overwrite], ids=["directory", "deleted", "overwritten"])
def test_a_store_that_is_taken_away_is_written_anew(lone, host, harm):
    lone.start().cluster.wait_settled()
    host.join(mad.ipoib_group(1))
    lone.socket.unlink()
    lone.freeze()  # or it may write its files anew while they are still being removed
    harm(lone.state_dir / "store.mdb")
    lone.thaw()
    lone.wait_for_log("while smd ran", 10)
    lone.wait_for_log("alarm store-failed is over")
    wait_until((lone.state_dir / "base").exists, "the memos")
    if harm is overwrite:
        aside = lone.state_dir / "store.mdb.replaced-1"
        assert aside.name in wait_until(lambda: alarm(lone, "store-replaced"), "the alarm")
        assert aside.read_bytes().startswith(b"another")
        aside.unlink()
    wait_healthy(lone)
    lone.kill()
    lone.cluster.start()
    assert lone.json("groups", "ff12:401b:ffff::1")["groups"] and "damaged" not in lone.log()


def test_a_store_that_is_deleted_just_before_a_stop_is_written_anew(lone, host):
    lone.start().cluster.wait_settled()
    host.join(mad.ipoib_group(1))
    (lone.state_dir / "store.mdb").unlink()
    lone.stop()
    lone.cluster.start()
    assert lone.json("groups", "ff12:401b:ffff::1")["groups"]


def test_a_store_in_memory_raises_an_alarm(lone):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        lone.state_dir = Path(folder)
        lone.start().cluster.master()
        assert "tmpfs" in alarm(lone, "store-unsafe")
        lone.kill()


def test_the_cluster_key_changes_by_the_manual_with_no_loss_of_sync(cluster, host):
    master, key = cluster.master(), cluster.key_file
    process.run([BIN / "smctl", "keygen", key.with_name("new.key")])
    old, new = key.read_text(), key.with_name("new.key").read_text()
    marks = {node: len(node.log()) for node in cluster.nodes}
    for step, content in enumerate([old + new, new + old, new], 1):
        key.write_text(content)
        for node in cluster.nodes:
            node.reload()
            wait_until(lambda: node.log().count("cluster key has changed") == step, "the key", 10)
            host.join(mad.ipoib_group(step * 10 + cluster.nodes.index(node)))
    assert cluster.wait_settled() is master
    for node, mark in marks.items():
        assert not re.search("out of sync|in doubt|warning", node.log()[mark:])

    standby = cluster.standbys()[0]
    standby.stop()
    standby.key_file = key.with_name("old.key")
    standby.key_file.touch(0o600)
    standby.key_file.write_text(old)
    standby.start().wait_for_log("its cluster key differs")
