"""One round of each fault. chaos.py runs as many as it is asked to."""

import sys

import pytest

import chaos
from harness import process
from harness.cluster import FAILOVER_TIMEOUT_MS


def test_nothing_acknowledged_is_lost_to_any_fault():
    if refusal := process.run([*chaos.UNSHARE, "nft", "add table ip probe"], check=False).stderr:
        pytest.skip(f"no network namespace with nftables here: {refusal}")
    rounds = len(chaos.FAULTS)
    done = process.run([sys.executable, chaos.__file__, "--rounds", rounds,
                        "--timeout-ms", FAILOVER_TIMEOUT_MS], check=False, timeout=600)
    assert f"{rounds} rounds passed" in done.stdout, done.stdout + done.stderr
