"""smd processes on one simulator."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from . import mad, process, tables
from .process import BIN, Failure, Process, wait_until
from .simulator import Simulator, Traffic

Json = Any
SUBNET_UP = "SUBNET UP"
# For tests: twice the default, so that a busy machine is not taken for a dead master.
FAILOVER_TIMEOUT_MS = int(os.environ.get("SMD_TEST_TIMEOUT_MS", 1000))

_cluster_numbers = itertools.count()


class Node:
    """One member: its files, its process while it runs, and smctl."""

    def __init__(self, cluster: "Cluster", name: str, host: str, address: str):
        self.cluster = cluster
        self.sim = cluster.sim
        self.name = name
        self.host = host
        self.guid = self.sim.fabric[host].port_guid()
        self.address = address  # HOST:PORT
        self.priority: int | None = None
        self.config = ""  # lines for this node alone
        self.key_file = cluster.key_file
        self.smd: Path = BIN / "smd"
        self.prefix: Sequence[str] = ()  # a command that smd runs under
        self.env: dict[str, str] = {}
        self.config_file = self.sim.dir / f"{name}.conf"
        self.state_dir = self.sim.dir / f"{name}.state"
        self.socket = self.sim.dir / f"{name}.sock"
        self._process: Process | None = None
        self._log_pipe = self.sim.dir / f"{name}.pipe"
        self._log_reader: Process | None = None

    def __repr__(self) -> str:
        return self.name

    @property
    def process(self) -> Process:
        assert self._process, f"{self.name} was never started"
        return self._process

    @property
    def running(self) -> bool:
        return bool(self._process and self._process.running)

    def write_config(self) -> None:
        lines = [f"state_dir {self.state_dir}", f"control_socket {self.socket}"]
        if len(self.cluster.nodes) > 1:
            lines.append(f"cluster_key_file {self.key_file}")
            lines += [f"cluster_node {node.name} {node.address} "
                      f"{'' if node.priority is None else node.priority}".rstrip()
                      for node in self.cluster.nodes]
        self.config_file.write_text("\n".join([*lines, self.cluster.config, self.config, ""]))

    def start(self, *flags: object) -> "Node":
        self.write_config()
        words = [self.smd, "-F", self.config_file, "--node", self.name, *flags]
        self._process = self.sim.spawn(self.name, words, self.host, self.env, prefix=self.prefix)
        return self

    def pipe_log(self) -> None:
        """From its next start, the node logs through a pipe, which `log_stalled` can fill."""
        os.mkfifo(self._log_pipe)
        self._log_reader = self.sim.spawn(self.name, ["sh", "-c", f"exec cat <>{self._log_pipe}"],
                                          self.host, {"LD_PRELOAD": ""})
        self.prefix = [*self.prefix, "sh", "-c", f'exec "$@" 2>{self._log_pipe}', "sh"]

    @contextlib.contextmanager
    def log_stalled(self) -> Iterator[None]:
        """The pipe is full and nobody reads it, also across a kill and a start of the node."""
        assert self._log_reader, f"{self.name} does not log through a pipe"
        with open(os.open(self._log_pipe, os.O_WRONLY), "wb", buffering=0) as pipe:
            self._log_reader.signal(signal.SIGSTOP)
            os.waitid(os.P_PID, self._log_reader.pid, os.WSTOPPED)
            os.set_blocking(pipe.fileno(), False)
            while pipe.write(b"\n".rjust(4096)):
                pass
        try:
            yield
        finally:
            self._log_reader.signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self.sim.release_dead_clients()

    def stop(self) -> None:
        """SIGTERM, which must end in a clean exit."""
        if status := self.process.stop():
            raise Failure(f"{self.name} exited with {status}")

    def freeze(self) -> None:
        self.process.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.signal(signal.SIGCONT)

    def reload(self) -> None:
        """Writes the configuration again, and sends SIGHUP."""
        self.write_config()
        self.process.signal(signal.SIGHUP)

    def log(self) -> str:
        """Since it was last started."""
        return self.process.log()

    def wait_for_log(self, text: str, timeout: float = 30) -> None:
        wait_until(lambda: text in self.log(), f"{self.name} to log {text!r}", timeout)

    def lid(self) -> int:
        return tables.own_lid(self.sim, self.host)

    def smctl(self, *words: object, check: bool = True, timeout: float = 120,
              stdin: str = "") -> subprocess.CompletedProcess[str]:
        return process.run([BIN / "smctl", "--socket", self.socket, *words], cwd=self.sim.dir,
                           check=check, timeout=timeout, stdin=stdin)

    def json(self, *words: object) -> Json:
        return json.loads(self.smctl("--json", *words).stdout)

    def status(self) -> Json:
        """Whatever the cluster's health; empty if the daemon does not answer."""
        done = self.smctl("--json", "status", check=False)
        return json.loads(done.stdout) if done.returncode in (0, 1, 2) and done.stdout else {}

    def view(self, of: "Node | None" = None) -> Json:
        """This node's status line for a member, by default itself; empty if it has none."""
        name = (of or self).name
        return next((row for row in self.status().get("nodes", []) if row["name"] == name), {})

    def role(self) -> str | None:
        role: str | None = self.view().get("role")
        return role


class Cluster:
    """Members sm1, sm2 and so on, each on another switch where possible. None runs yet.

    `config` is lines for every node. `free_hosts` are the hosts that no member uses.
    """

    def __init__(self, sim: Simulator, size: int = 3, config: str = ""):
        self.sim = sim
        self.config = config
        self.key_file = sim.dir / "cluster.key"
        self.free_hosts = [name for name in sim.fabric.spread_hosts() if name != sim.default_host]
        self.nodes: list[Node] = []
        self._port = 20000 + next(_cluster_numbers) % 10000  # below the ephemeral range
        self._numbers = itertools.count(1)
        if not self.key_file.exists():
            process.run([BIN / "smctl", "keygen", self.key_file])
        for _ in range(size):
            self.add_node()

    def add_node(self) -> Node:
        """Others learn of it when they next start or reload."""
        number = next(self._numbers)
        high, low = divmod(os.getpid() % 0xff00 + 0x100, 0x100)  # apart from parallel runs
        address = f"127.{high}.{low}.{number}:{self._port}"
        self.nodes.append(Node(self, f"sm{number}", self.free_hosts.pop(0), address))
        return self.nodes[-1]

    def start(self, timeout: float = 60) -> "Cluster":
        """Starts the nodes that are not running, and waits until all is settled."""
        for node in self.nodes:
            if not node.running:
                node.start()
        self.wait_settled(timeout=timeout)
        return self

    @property
    def live(self) -> list[Node]:
        return [node for node in self.nodes if node.running]

    def master(self, among: Sequence[Node] | None = None, timeout: float = 30) -> Node:
        """Waits until exactly one of the nodes says that it is master."""
        def the_one() -> Node | None:
            masters = [node for node in among or self.live if node.role() == "master"]
            return masters[0] if len(masters) == 1 else None
        return wait_until(the_one, "one master", timeout)

    def standbys(self) -> list[Node]:
        master = self.master()
        return [node for node in self.live if node is not master]

    def wait_settled(self, among: Sequence[Node] | None = None, timeout: float = 60) -> Node:
        """Waits for a master that has the subnet up, and standbys in sync with equal digests.

        Returns the master. A node that exits meanwhile is a failure.
        """
        nodes = among or self.live

        def settled() -> Node | None:
            if ended := [node for node in nodes if not node.running]:
                raise Failure(f"{ended[0]} exited with {ended[0].process.popen.returncode}:\n"
                              f"{ended[0].log()[-2000:]}")
            views = {node: node.view() for node in nodes}
            masters = [node for node in nodes if views[node].get("role") == "master"]
            if len(masters) != 1 or not _serving(masters[0]):
                return None
            wanted = {"role": "standby", "in_sync": True, "digest": views[masters[0]]["digest"]}
            agree = all(wanted.items() <= views[node].items()
                        for node in nodes if node is not masters[0])
            return masters[0] if agree else None
        return wait_until(settled, "the cluster to settle", timeout)

    def time_takeover(self, fault: Callable[[], object],
                      timeout: float = 60) -> tuple[float, Traffic]:
        """Causes a fault that ends the master's tenure, and waits until every port has moved.

        Returns the seconds until the last Set that moved one, and the SMPs sent by then.
        """
        old = self.master()
        ups = {node: node.log().count(SUBNET_UP) for node in self.live if node is not old}
        before, started = self.sim.traffic(), time.monotonic()
        fault()
        new = wait_until(lambda: next((node for node in ups
                                       if node.log().count(SUBNET_UP) > ups[node]), None),
                         "a standby to take over", timeout)
        self.wait_pointed_at(new, timeout)
        sent = self.sim.traffic() - before
        moves = (mad.PORT_INFO, mad.LINEAR_FORWARDING)
        return max(sent.last_set.get(attribute, 0) for attribute in moves) - started, sent

    def wait_pointed_at(self, master: Node, timeout: float = 30) -> None:
        wait_until(lambda: tables.sm_lids(self.sim) == {master.lid()},
                   f"every port to point at {master}", timeout)


def _serving(master: Node) -> bool:
    subnet = master.status().get("subnet", {})
    return bool({"up": True, "hosts_moved": True, "busy": False}.items() <= subnet.items())
