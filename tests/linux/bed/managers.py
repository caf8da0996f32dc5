"""smd and OpenSM on hosts of a site."""

import json
import re
from abc import ABC, abstractmethod
from typing import Any

from .guest import Done
from .host import Host
from .site import FOLDER, Site

SMD_CONF = f"{FOLDER}/smd.conf"
PARTITIONS = f"{FOLDER}/partitions.conf"
DEFAULT_PARTITION = "Default=0x7fff, ipoib : ALL=full ;"


class Disk:
    """ext4 in the guest's memory, mounted at `path`."""

    def __init__(self, site: Site, path: str):
        self.path = path
        self.mount = f"mount -t ext4 {path}.image {path}"
        site.guest.run(f"""mkdir -p {path} && mkfs.ext4 -q -b 4096 {path}.image 32M &&
            modprobe -a loop ext4 && {self.mount}""")
        site.at_close(f"umount {path}")

    def __str__(self) -> str:
        return self.path


class Manager(ABC):
    def __init__(self, host: Host):
        self.host = host
        self.site = host.site
        self.guest = host.guest
        self.name = host.name
        self.pid = 0

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def command(self) -> str:
        ...

    @abstractmethod
    def leads(self) -> bool:
        """Whether it says that it is master."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether it says that a failover would work now."""

    def start(self) -> None:
        self.pid = self.site.spawn(self.command())

    def end(self, signal: str = "KILL") -> int:
        return self.site.end(self.pid, signal=signal)

    def restart(self) -> None:
        self.end()
        self.start()

    def wait_leading(self, timeout: float = 30) -> None:
        self.guest.wait_until(self.leads, f"{self} to lead", timeout)
        self.site.wait_sound(self.name, timeout)


class Smd(Manager):
    """It has a disk of its own, and its log goes through a pipe, as to a journal."""

    def __init__(self, host: Host):
        super().__init__(host)
        self.folder = f"{FOLDER}/{self.name}"
        self.disk = Disk(self.site, f"{self.folder}/disk")
        self.log_pipe = f"{self.folder}/log"
        self.smctl = f"smctl --socket {self.folder}/control"
        self.address = f"192.0.2.{host.number}"
        self.addresses = [self.address]
        self.port_flags = f"--device {self.name}"
        self.guest.run(f"""mkfifo {self.log_pipe} &&
            ip link add {self.name} up master office type veth peer eth0 netns {self.name}""")
        host.ip(f"address add {self.address}/24 dev eth0", "link set eth0 up", "link set lo up")
        self.site.at_close(f"ip link delete {self.name}")
        self.log_reader = self.site.spawn(f"cat <>{self.log_pipe} >{self.folder}.log")

    def command(self) -> str:
        return (f"{self.host.enter} smd -F {SMD_CONF} --node {self.name} {self.port_flags} "
                f"--state_dir {self.disk}/state --control_socket {self.folder}/control "
                f"&>{self.log_pipe}")

    def ask(self, words: str) -> Done:
        return self.guest.attempt(f"{self.smctl} {words}")

    def json(self, words: str) -> Any:
        return json.loads(self.guest.run(f"{self.smctl} --json {words}"))

    def status(self) -> Any:
        return json.loads(self.ask("--json status").output)

    def alarms(self) -> set[str]:
        return {alarm["kind"] for alarm in self.status().get("alarms", [])}

    def leads(self) -> bool:
        status = self.status()
        return status.get("master") == self.name and bool(status["subnet"]["hosts_moved"])

    def is_ready(self) -> bool:
        status = self.status()
        return status.get("health") == "healthy" and not status["subnet"]["busy"]


class OpenSM(Manager):
    """`config` is lines of opensm.conf."""

    TUNED = ("sminfo_polling_timeout 100\npolling_retry_number 2\n"
             "max_wire_smps 32\nmax_wire_smps2 32")

    def __init__(self, host: Host, config: str = ""):
        super().__init__(host)
        self.folder = f"{FOLDER}/opensm-{self.name}"
        self.guest.run(f"mkdir -p {self.folder}")
        self.guest.write(f"{self.folder}/opensm.conf", f"force_log_flush TRUE\n{config}")

    def command(self) -> str:
        return (f"env OSM_CACHE_DIR={self.folder} OSM_TMP_DIR={self.folder} opensm &>/dev/null "
                f"-g {self.host.guid:#x} -F {self.folder}/opensm.conf -f {self.folder}.log")

    def _state(self) -> str:
        state = re.search(r"SMINFO_(\w+)", self.host.tool("sminfo", "-D 0").output)
        return state[1] if state else ""

    def leads(self) -> bool:
        return self._state() == "MASTER"

    def is_ready(self) -> bool:
        return self._state() in ("MASTER", "STANDBY")


class Pair:
    """Two managers of one kind, on the first two leaves of the mixed fabric."""

    HOSTS = "host1", "host2"

    def __init__(self, first: Manager, second: Manager):
        self.site = first.site
        self.members = first, second

    @classmethod
    def of_smd(cls, site: Site, config: str = "") -> "Pair":
        members = [Smd(Host(site, name)) for name in cls.HOSTS]
        configure(members, config)
        return cls(*members).start()

    @classmethod
    def of_opensm(cls, site: Site, config: str = "") -> "Pair":
        return cls(*(OpenSM(Host(site, name), config) for name in cls.HOSTS)).start()

    def start(self) -> "Pair":
        for member in self.members:
            member.start()
        self.wait_settled()
        return self

    def other(self, member: Manager) -> Any:
        return self.members[member is self.members[0]]

    def leader(self) -> Manager | None:
        """None unless exactly one leads."""
        masters = [member for member in self.members if member.leads()]
        return masters[0] if len(masters) == 1 else None

    def wait_settled(self, timeout: float = 60) -> Any:
        """Waits for a sound subnet, and a standby that is ready. Returns the master."""
        def settled() -> Manager | None:
            return self.leader() if all(member.is_ready() for member in self.members) else None

        master = self.site.guest.wait_until(settled, "the managers to settle", timeout)
        self.site.wait_sound(master.name, timeout)
        return master


def configure(members: list[Smd], config: str = "") -> None:
    """Writes the files of a cluster, whose members rank in this order."""
    guest = members[0].guest
    guest.run(f"smctl keygen {FOLDER}/cluster.key")
    guest.write(PARTITIONS, DEFAULT_PARTITION)
    guest.write(SMD_CONF, "\n".join([
        *(f"cluster_node {member} {':7471,'.join(member.addresses)}:7471 {14 - rank}"
          for rank, member in enumerate(members)),
        f"cluster_key_file {FOLDER}/cluster.key", f"partition_config_file {PARTITIONS}", config]))
