"""The real package under a live systemd, as install.md has it.

A guest has one systemd, so the second node is the same package's smd, started by hand.
"""

import json

import pytest

from bed import Guest, Host, Smd, Witness
from bed.managers import SMD_CONF, Disk
from harness import SOURCE
from harness.deb import next_version


class Service:
    def __init__(self, site):
        self.site = site
        self.guest = site.guest
        self.peer = Smd(Host(site, "host2"))

    def show(self, key):
        return self.guest.run(f"systemctl show smd --value -p {key}").strip()

    def status(self):
        return json.loads(self.guest.attempt("smctl --json status").output)

    def wait_healthy(self, timeout=30):
        self.guest.wait_until(lambda: self.status().get("health") == "healthy", "health", timeout)

    def lead(self):
        self.wait_healthy()
        if self.peer.leads():
            self.peer.json("handover")
        self.site.wait_sound("host1")
        self.wait_healthy()


@pytest.fixture(scope="module")
def service(open_site, tmp_path_factory):
    """Installed and enabled, before its adapter is there or ib_umad is loaded."""
    packages = list((SOURCE / "build-package").glob("smd_*.deb"))
    assert len(packages) == 1, "run ./dev package deb"
    files = tmp_path_factory.mktemp("packages")
    (files / "this.deb").write_bytes(packages[0].read_bytes())
    next_version(packages[0], files)

    with Guest(systemd=True, files=files.glob("*.deb")) as guest, open_site(guest) as site:
        # The guest has the host's libraries, but not its list of packages.
        guest.run("""mkdir -p /var/lib/dpkg/{info,updates} && touch /var/lib/dpkg/status &&
            dpkg --force-depends --install /inbox/this.deb""")
        Disk(site, "/var/lib/smd")
        made = Service(site)
        assert (made.show("ActiveState"), made.show("UnitFileState")) == ("inactive", "disabled")
        guest.run(f"""hostname host1 && ip address add 192.0.2.1/24 dev office &&
            echo 'cluster_node host1 192.0.2.1:7471 15' >> /etc/smd/smd.conf &&
            echo 'cluster_node host2 192.0.2.2:7471 14' >> /etc/smd/smd.conf &&
            smctl keygen /etc/smd/cluster.key &&
            smctl config check /etc/smd/smd.conf &&
            cp /etc/smd/smd.conf {SMD_CONF} &&
            echo 'device host1' >> /etc/smd/smd.conf""")
        assert not guest.holds("test -e /sys/module/ib_umad")
        guest.attempt("systemctl enable --now smd")
        site.plug("host1")
        guest.wait_until(lambda: made.show("ActiveState") == "active", "the service to start")
        made.peer.start()
        made.witness = Witness(site)
        made.lead()
        yield made
        guest.run("systemctl stop smd")


def test_it_is_enabled_and_serves_with_no_privilege(service):
    service.witness.check_served()
    assert service.show("UnitFileState") == "enabled"
    assert service.status()["failover_safe"]
    status = service.guest.read(f"/proc/{service.show('MainPID')}/status")
    assert "CapEff:\t0000000000000000" in status and "Seccomp:\t2" in status
    assert "SUBNET UP" in service.guest.run("journalctl -u smd")


def test_only_its_group_may_ask(service):
    ask = "setpriv --reuid 1000 --regid 1000 {} smctl lids"
    assert service.guest.holds(ask.format("--groups smd"))
    assert not service.guest.holds(ask.format("--clear-groups"))


def test_a_reload_applies_an_edit_and_refuses_a_mistake(service):
    guest, pid = service.guest, service.show("MainPID")
    generation = service.status()["policy"]["generation"]
    guest.run(f"echo 'subnet_timeout 17' | tee -a /etc/smd/smd.conf {SMD_CONF}")
    guest.run("systemctl reload smd")
    guest.wait_until(lambda: service.peer.status()["policy"]["generation"] == generation + 1,
                     "the policy to reach the other node")

    guest.run("echo 'sweep_interval x' >> /etc/smd/smd.conf")
    assert not guest.holds("systemctl reload smd")
    guest.run("sed -i '$d' /etc/smd/smd.conf")
    assert service.show("MainPID") == pid
    service.wait_healthy()


@pytest.mark.parametrize("fault", ["handover", "crash",
                                   pytest.param("freeze", marks=pytest.mark.long)])
def test_a_drill_passes(service, fault):
    service.lead()
    pid = service.show("MainPID")
    assert json.loads(service.guest.run(f"smctl --json drill {fault} --yes"))["passed"]
    service.wait_healthy()
    assert service.peer.leads()
    assert service.show("MainPID") == pid, "a drill needs no help from systemd"
    service.witness.check_served()


def test_a_killed_process_is_replaced(service):
    service.lead()
    killed = service.show("MainPID")
    service.guest.run(f"kill -KILL {killed}")
    service.peer.wait_leading()
    service.wait_healthy()
    assert service.show("MainPID") != killed


def test_the_watchdog_replaces_a_stuck_process(service):
    service.lead()
    stuck = service.show("MainPID")
    service.guest.run(f"kill -STOP {stuck}")
    service.peer.wait_leading()
    service.guest.wait_for(f"! kill -0 {stuck}", timeout=45)
    service.wait_healthy()
    assert "Watchdog timeout" in service.guest.run("journalctl -u smd")


def test_an_upgrade_restarts_nothing_and_a_restart_fails_no_request(service):
    service.lead()
    old = service.show("MainPID")
    assert "still runs the old version" in service.guest.run(
        "dpkg --force-depends --install /inbox/next.deb")
    assert service.show("MainPID") == old
    watch = service.witness.watch("smctl safe-to-stop && systemctl restart smd")
    service.wait_healthy()
    outage = watch.finish()
    assert (outage.lost_pings, outage.failed_routes) == (0, 0)
    assert service.show("MainPID") != old and service.peer.leads()


def test_a_stop_hands_over(service):
    service.lead()
    outage = service.witness.watch("systemctl stop smd").finish()
    assert (outage.lost_pings, outage.failed_routes) == (0, 0)
    assert (service.show("ActiveState"), service.show("Result")) == ("inactive", "success")
    assert service.peer.leads()
    service.guest.run("systemctl start smd")
