"""What `smctl switch drain` does for a script, and under routes from a file."""

import subprocess

import pytest

from harness import tables
from harness.cluster import BIN
from test_routing import reconfigure

pytestmark = pytest.mark.long


def test_the_question_does_not_hang_a_script_that_never_answers(cluster):
    node = cluster.standbys()[0]
    with subprocess.Popen([BIN / "smctl", "--socket", node.socket, "switch", "drain", "leaf3"],
                          stdin=subprocess.PIPE) as smctl:
        assert smctl.wait(60) == 1
    assert node.status()["drained_switches"] == []


def test_routes_from_a_file_give_way_to_a_drain_only_if_they_may(sim, make_cluster):
    node = make_cluster(sim, 1).start().master()
    saved = tables.unicast(sim)
    (sim.dir / "lfts").write_text(sim.tool("dump_fts"))
    for engines, status in ("file", 0), ("file,no_fallback", 1):
        reconfigure(node, f"routing_engine {engines}\nlfts_file {sim.dir / 'lfts'}")
        assert node.smctl("switch", "drain", "spine1", check=False).returncode == status
        assert (tables.unicast(sim) == saved) == bool(status)
        node.smctl("switch", "undrain", "spine1")
        assert tables.unicast(sim) == saved
