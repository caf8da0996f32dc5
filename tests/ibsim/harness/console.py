"""Follows the manual: runs its `mgmtN# ...` lines on management nodes that sit on a simulator.

Each node has a folder that stands for its root. /etc, /var, /run and /root in a command lead there,
10.0.0.N becomes a loopback address, and systemctl starts and stops real processes.
"""

import re
import shlex
import signal
import subprocess
from pathlib import Path

from . import process
from .cluster import Cluster, Node
from .process import BIN, SOURCE, Failure, Process, wait_until

PROMPT = re.compile(r"^ *(mgmt\d)# (.*)$", re.M)
SYSTEM_PATH = re.compile(r"(?:\b(mgmt\d):|(?<![\w.]))(/(?:etc|var|run|root)\b)")
FOLDERS = ("etc/smd", "etc/opensm", "var/cache/opensm", "var/lib", "var/log", "run", "root")

MGMT1_GUID = "0x0002c90300000041"

Step = tuple[str, str]  # the node, and the command


def sections(page: str) -> dict[str, list[Step]]:
    """The commands under each heading of an operators' page, in order, without their output."""
    parts = re.split(r"^#{2,} (.*)$", (SOURCE / "docs/operators" / page).read_text(), flags=re.M)
    return {heading: steps for heading, text in zip(parts[1::2], parts[2::2])
            if (steps := PROMPT.findall(text))}


class Console:
    """Renames the members of a cluster that has not started to mgmt1, mgmt2 and so on.

    They write no configuration of their own, but all else of `Node` and `Cluster` works.
    """

    def __init__(self, cluster: Cluster):
        self.sim = cluster.sim
        self.nodes: dict[str, Node] = {}
        self.opensm: dict[str, Process] = {}
        for number, node in enumerate(cluster.nodes, 1):
            node.name = f"mgmt{number}"
            node.config_file = self.root(node.name) / "etc/smd/smd.conf"
            node.state_dir = self.root(node.name) / "var/lib/smd"
            node.socket = self.root(node.name) / "run/control"
            self.nodes[node.name] = node
            for folder in FOLDERS:
                (self.root(node.name) / folder).mkdir(parents=True)

    def root(self, name: str) -> Path:
        return self.sim.dir / name

    def localise(self, name: str, text: str) -> str:
        """Text with the paths and addresses that it has in this test."""
        text = SYSTEM_PATH.sub(lambda found: f"{self.root(found[1] or name)}{found[2]}", text)
        text = text.replace(MGMT1_GUID, hex(self.nodes["mgmt1"].guid))
        return re.sub(r"10\.0\.0\.(\d):7471", lambda found: self.nodes[f"mgmt{found[1]}"].address,
                      text)

    def run(self, name: str, command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        if command.startswith("systemctl "):
            self._systemctl(name, *(word for word in command.split()[1:] if word != "--now"))
            return subprocess.CompletedProcess(command, 0, "", "")
        node = self.nodes[name]
        fabric = " ".join(shlex.quote(f"{key}={value}")
                          for key, value in self.sim.environment(node.host).items())
        self.sim.release_dead_clients()
        script = (f'smctl() {{ {shlex.quote(str(BIN))}/smctl --socket {node.socket} "$@"; }}\n'
                  f'smd() {{ env {fabric} {shlex.quote(str(BIN))}/smd "$@"; }}\n'
                  'scp() { cp "$@"; }\n' + self.localise(name, command))
        return process.run(["bash", "-o", "pipefail", "-c", script], cwd=self.root(name) / "root",
                           check=check)

    def _systemctl(self, name: str, verb: str, unit: str) -> None:
        """`enable` and `disable` count as if they had --now."""
        if unit not in ("smd", "opensm") or verb not in ("start", "enable", "stop", "disable",
                                                         "restart", "reload"):
            raise Failure(f"systemctl {verb} {unit} is not simulated")
        node = self.nodes[name]
        if verb == "reload":
            (node.process if unit == "smd" else self.opensm[name]).signal(signal.SIGHUP)
        if verb in ("stop", "disable", "restart"):
            if unit == "opensm" and name in self.opensm:
                self.opensm.pop(name).stop()
            elif unit == "smd" and node.running:
                node.stop()
        if verb in ("start", "enable", "restart"):
            (self._start_smd if unit == "smd" else self._start_opensm)(node)

    def _start_smd(self, node: Node) -> None:
        """The defaults lie outside the node's folder, so the file is given keys for them."""
        root, text = self.root(node.name), node.config_file.read_text()
        for other in self.nodes:  # a file that was copied from there
            text = text.replace(f"{self.root(other)}/", f"{root}/")
        settings = (f"cluster_key_file {root}/etc/smd/cluster.key\nstate_dir {node.state_dir}\n"
                    f"control_socket {node.socket}\n{node.cluster.config}\n")
        node.config_file.write_text(settings + text.removeprefix(settings))
        setattr(node, "write_config", lambda: None)
        node.start()
        wait_until(lambda: node.status() or not node.running, f"{node} to start")
        if not node.running:
            raise Failure(f"{node} did not start:\n{node.log()}")

    def _start_opensm(self, node: Node) -> None:
        root = self.root(node.name)
        self.opensm[node.name] = self.sim.spawn(
            f"opensm-{node.name}", ["opensm", "-F", root / "etc/opensm/opensm.conf"], node.host,
            {"OSM_TMP_DIR": f"{root}/var/log", "OSM_CACHE_DIR": f"{root}/var/cache/opensm"})
