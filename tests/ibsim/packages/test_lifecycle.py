"""Installing, upgrading, removing and purging, with the real dpkg and rpm."""

import re
import shutil

import pytest

from harness import Host, mad, process
from harness.deb import next_version

OPERATE = """
echo 'sm_priority 7' >>/etc/smd/smd.conf
smctl keygen /etc/smd/cluster.key
mkdir /var/lib/smd /var/log/smd
echo state >/var/lib/smd/store
echo line >/var/log/smd/smd.log
"""
STATE = "cat /var/lib/smd/store /etc/smd/cluster.key"
DISTURBS = re.compile(r"(?<![-\w])(start|stop|(try-)?restart|enable|disable|reload)\b.*smd")


@pytest.fixture(scope="module")
def next_deb(built, tmp_path_factory):
    return next_version(built("smd_*.deb"), tmp_path_factory.mktemp("next"))


@pytest.fixture
def deb(root, built, next_deb):
    shutil.copy(built("smd_*.deb"), root.changes / "smd.deb")
    shutil.copy(next_deb, root.changes)
    return {"install": "dpkg --install /smd.deb", "upgrade": "dpkg --install /next.deb",
            "remove": "dpkg --remove smd", "edited": "/etc/smd/smd.conf"}


@pytest.fixture
def rpm(root, built):
    shutil.copy(built("smd-[0-9]*[!c].rpm"), root.changes / "smd.rpm")
    return {"install": "rpm --install --nodeps /smd.rpm",
            "upgrade": "rpm --reinstall --nodeps /smd.rpm",  # runs an upgrade's scriptlets
            "remove": "rpm --erase smd", "edited": "/etc/smd/smd.conf.rpmsave"}


def disturbances(root):
    return list(filter(DISTURBS.search, root.take_systemctl_requests()))


@pytest.mark.parametrize("kind", ["deb", "rpm"])
def test_only_removal_touches_the_service_and_nothing_touches_the_state(root, request, kind):
    package = request.getfixturevalue(kind)
    root.run(package["install"])
    assert disturbances(root) == []
    assert not root.has("/etc/systemd/system/multi-user.target.wants/smd.service")
    root.run("getent group smd; smctl config check; man -w smd smctl smd.conf")
    root.run(OPERATE)
    state = root.run(STATE).stdout

    root.run(package["upgrade"])
    assert disturbances(root) == []
    root.run("grep 'sm_priority 7' /etc/smd/smd.conf")

    root.run(package["remove"])
    (stop,) = disturbances(root)
    assert re.search("(stop|disable --now) smd.service", stop)
    assert not root.has("/usr/sbin/smd")
    root.run(f"grep 'sm_priority 7' {package['edited']}")
    assert root.run(STATE).stdout == state


def test_a_purge_keeps_the_store_and_the_key(root, deb):
    root.run(deb["install"] + OPERATE)
    state = root.run(STATE).stdout
    assert "Keeping /var/lib/smd" in root.run("dpkg --purge smd").stdout
    assert root.run(STATE).stdout == state
    for path in ("/etc/smd/smd.conf", "/etc/logrotate.d/smd", "/var/log/smd"):
        assert not root.has(path)


def test_a_master_serves_through_an_upgrade_and_then_restarts_safely(
        root, deb, use_programs, sim, make_cluster):
    root.run(deb["install"])
    use_programs(root.changes / "usr")
    cluster = make_cluster(sim, 2).start()
    master, host = cluster.master(), Host(sim)
    epoch = master.status()["epoch"]
    host.join_broadcast()

    assert "smctl safe-to-stop" in root.run(deb["upgrade"]).stdout
    group = host.join(mad.ipoib_group(1))
    assert cluster.wait_settled() is master and master.status()["epoch"] == epoch

    for node in (*cluster.standbys(), master):
        node.smctl("safe-to-stop")
        node.stop()
        cluster.start()
    cluster.wait_pointed_at(cluster.master())
    assert group in host.members()


def test_rotating_the_log_signals_the_daemon(root, deb):
    root.run(deb["install"] + OPERATE + "logrotate --force /etc/logrotate.d/smd")
    assert root.has("/var/log/smd/smd.log.1")
    assert "kill --kill-who=main --signal=USR1 smd.service" in root.take_systemctl_requests()


def test_the_packages_have_the_version_of_the_programs(built, from_deb):
    version = process.run([from_deb / "sbin/smd", "--version"]).stdout.split()[1]
    assert built(f"smd_{version}_*.deb") and built(f"smd-{version}-*.src.rpm")
