"""An operator who changes a tenant while a test breaks things, and remembers the answers."""

import itertools
import random
import threading
from subprocess import TimeoutExpired

from .cluster import Cluster, Node
from .process import Failure, wait_until

NAME, PKEY = "tenant", "0x20"


class TenantLoad:
    """Adds and removes members on any node, one command at a time.

    `promised` says of each GUID whether it is a member, by the last command on it, if that
    succeeded. A command that failed may still be made later, by a master that was frozen. So its
    GUID rests until the load is started again, and new GUIDs are tried until a command succeeds, so
    that the failures do not wipe out what was promised.
    """

    def __init__(self, cluster: Cluster, guids: list[int], seed: int):
        self.cluster = cluster
        self.promised: dict[int, bool] = {}
        self.acknowledged = 0
        self._guids = guids
        self._new_guids = itertools.count(0x0200_0000_0000_0001)
        self._dice = random.Random(seed)
        self._stopping = threading.Event()
        cluster.master().smctl("partition", "create", NAME, PKEY)

    def __enter__(self) -> "TenantLoad":
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        usable, works = set(self._guids), True
        while not self._stopping.wait(0.05):
            guid = self._dice.choice(sorted(usable)) if works and usable else next(self._new_guids)
            member = not self.promised.pop(guid, False)
            node = self._dice.choice(self.cluster.live or self.cluster.nodes)
            if works := self._change(node, guid, member):
                self.promised[guid] = member
                self.acknowledged += 1
            else:
                usable.discard(guid)

    @staticmethod
    def _change(node: Node, guid: int, member: bool) -> bool:
        try:
            return not node.smctl("partition", "add" if member else "remove", NAME, hex(guid),
                                  check=False, timeout=2).returncode
        except (Failure, TimeoutExpired):
            return False

    def wait_for_changes(self, count: int = 3) -> None:
        goal = self.acknowledged + count
        wait_until(lambda: self.acknowledged >= goal, f"{count} more changes of the tenant")

    def check(self, node: Node) -> None:
        """While stopped: fails unless the node has every acknowledged change."""
        rows = node.json("partitions", "--members", f"pkey={PKEY}")["members"]
        members = {int(row["guid"], 16) for row in rows}
        for guid, member in self.promised.items():
            if (guid in members) != member:
                raise Failure(f"{node.name} has lost the acknowledged "
                              f"{'addition' if member else 'removal'} of {guid:#x}")
