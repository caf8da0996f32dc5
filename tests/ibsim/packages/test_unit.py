"""The systemd unit. No systemd runs here, so what smd does is compared with what it may do."""

import contextlib
import os
import re
import socket

import pytest

from harness import process, wait_until

UNIT = "lib/systemd/system/smd.service"


def settings(prefix, name):
    return " ".join(re.findall(rf"^{name}=(.*)", (prefix / UNIT).read_text(), re.M)).split()


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    listing = process.run(["systemd-analyze", "syscall-filter", name]).stdout
    return set().union(*map(system_calls, re.findall(r"^ +([@\w-]+)$", listing, re.M)))


def allowed_system_calls(prefix):
    allowed, *denied = settings(prefix, "SystemCallFilter")
    return system_calls(allowed).difference(*(system_calls(name.lstrip("~")) for name in denied))


def test_systemd_accepts_the_unit(from_clone):
    done = process.run(["systemd-analyze", "verify", from_clone / UNIT],
                       {"MANPATH": str(from_clone / "share/man")})
    assert "smd.service" not in done.stderr
    assert settings(from_clone, "ExecStart") == [str(from_clone / "sbin/smd")]


def test_the_unit_is_hardened(from_deb):
    if "--offline" not in process.run(["systemd-analyze", "--help"]).stdout:
        pytest.skip("this systemd cannot rate a unit that is not loaded")
    process.run(["systemd-analyze", "security", "--offline=yes", "--threshold=25", from_deb / UNIT])


def test_drills_reload_and_stop_need_no_more_than_the_unit_allows(
        from_deb, use_programs, sim, make_cluster):
    use_programs(from_deb)
    cluster = make_cluster(sim, 2)
    notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    notices.bind(str(sim.dir / "notify"))
    no_capabilities = ["--bounding-set=-all"] if os.geteuid() == 0 else []
    for node in cluster.nodes:
        node.config = f"metrics_listen {node.address.partition(':')[0]}:19471"
        node.prefix = ["strace", "-D", "-f", "-o", f"{node.name}.trace",
                       "setpriv", "--no-new-privs", *no_capabilities]
    first = cluster.nodes[0]
    first.env = {"NOTIFY_SOCKET": str(sim.dir / "notify"), "WATCHDOG_USEC": "20000000"}
    cluster.start()
    heard = set()

    def was_notified(notice):
        with contextlib.suppress(BlockingIOError):
            heard.add(notices.recv(100).decode())
        return notice in heard

    wait_until(lambda: was_notified("READY=1") and was_notified("WATCHDOG=1"), "notices")
    for fault in ("crash", "freeze"):
        first.smctl("drill", fault, "--yes")
        cluster.wait_settled()
    first.reload()
    first.wait_for_log("SIGHUP")
    first.stop()
    wait_until(lambda: was_notified("STOPPING=1"), "the notice of stopping")

    trace = "".join((sim.dir / f"{node.name}.trace").read_text().split('/smd", [', 1)[1]
                    for node in cluster.nodes)
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.M))
    assert {"execve", "timer_create", "fdatasync"} <= calls <= allowed_system_calls(from_deb)
    assert (set(re.findall(r"socket\((AF_\w+)", trace))
            <= set(settings(from_deb, "RestrictAddressFamilies")))
    assert "PROT_WRITE|PROT_EXEC" not in trace
