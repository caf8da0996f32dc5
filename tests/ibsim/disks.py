"""Disks whose syncs are slow, or hang, for as long as a test says."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import BIN, Node

SLOW, HUNG = "SYNCS_SLOW_WHILE", "SYNCS_HANG_WHILE"  # slow is four seconds


def _flag(node: Node, fault: str) -> Path:
    return node.sim.dir / f"{node.name}.{fault}"


def prepare(nodes: Sequence[Node]) -> None:
    """Before they start."""
    for node in nodes:
        preloads = node.sim.environment()["LD_PRELOAD"]
        node.env = {"LD_PRELOAD": f"{BIN}/libsync_preload.so:{preloads}",
                    **{fault: str(_flag(node, fault)) for fault in (SLOW, HUNG)}}


@contextmanager
def syncs(fault: str, nodes: Sequence[Node]) -> Iterator[None]:
    for node in nodes:
        _flag(node, fault).touch()
    try:
        yield
    finally:
        for node in nodes:
            _flag(node, fault).unlink()
