"""The demo checks each claim that it prints, so its exit status is a verdict."""

import os
import re
import signal
import sys
import urllib.request
from pathlib import Path

import pytest

from harness import SOURCE, api, process, wait_until

DEMO = [sys.executable, SOURCE / "tests/ibsim/demo.py"]


def test_a_kept_demo_can_be_tried_and_ended():
    output = process.run([*DEMO, "--keep"]).stdout
    keeper = int(re.search(r"remove the files: kill (\d+)", output)[1])
    try:
        assert re.search(r"Takeover time: \d+ ms", output)
        directory = Path(re.search(r"^  cd (\S+)", output, re.M)[1])
        for command in re.findall(r"^  (\./.*)", output, re.M):
            assert process.run(command.split(), cwd=directory).stdout
        address, *secret = re.search(r"page is at (\S+)\n.* as (\w+), .* (\w+)\n", output).groups()
        request = urllib.request.Request(address, headers={"Authorization": api.basic(*secret)})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as page:
            assert b"<title>smd</title>" in page.read()
    finally:
        os.kill(keeper, signal.SIGTERM)
    wait_until(lambda: not directory.exists(), "the demo to clean up")


@pytest.mark.parametrize("name", [
    "ufm-lab-mixed", "loginoff-qdr-fdr10", "plafrim-ddr-qdr", "topograph-ndr",
    pytest.param("selene-compute-hdr", marks=pytest.mark.long)])
def test_the_demo_runs_on_a_real_fabric(shared, name):
    output = process.run([*DEMO, shared / "fabrics" / f"{name}.topo"], timeout=600).stdout
    assert "ok: the groups are intact" in output


def test_a_file_that_is_no_dump_gets_one_line():
    done = process.run([*DEMO, SOURCE / "LICENSE"], check=False)
    assert done.returncode == 1
    assert re.fullmatch(r"demo: .*LICENSE: no links found.*\n", done.stderr)
