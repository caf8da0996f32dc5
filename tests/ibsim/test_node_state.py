"""What a node remembers of itself, and finds again with no flag to help it."""

import pytest

from harness import BIN, process, tables, wait_until
from harness.site import files_alarm, generation


@pytest.fixture
def node(sim, make_cluster):
    return make_cluster(sim, 1).nodes[0]


@pytest.fixture
def usual_paths(sim):
    """A command's prefix, under which /etc, /var/lib and /run are folders of the test."""
    for folder in "etc/smd", "lib/smd", "run":
        (sim.dir / folder).mkdir(parents=True)
    mounts = "; ".join(f"mount --rbind {sim.dir}/{folder} {path}" for folder, path in
                       (("etc", "/etc"), ("lib", "/var/lib"), ("run", "/run")))
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{mounts}; exec "$@"', "sh"]
    if (probe := process.run([*prefix, "true"], check=False)).returncode:
        pytest.skip(f"it needs a mount namespace: {probe.stderr}")
    return prefix


def test_the_usual_file_tells_smctl_where_the_store_is_and_may_then_be_lost(sim, node, usual_paths):
    node.config_file = sim.dir / "etc/smd/smd.conf"
    node.write_config()
    host = sim.fabric["host9"]
    (sim.dir / "guid2lid").write_text(f"{host.port_guid():#x} 0x65 0x65\n")
    process.run([*usual_paths, BIN / "smctl", "import-opensm", sim.dir])

    daemon = sim.spawn("first", [BIN / "smd"], node.host, prefix=usual_paths)
    wait_until(lambda: tables.all_active(sim), "the subnet")
    assert daemon.stop() == 0 and tables.lids(sim)[host.guid, 1] == 0x65

    node.config_file.unlink()
    sim.spawn("second", [BIN / "smd"], node.host, prefix=usual_paths)
    wait_until(lambda: "empty or gone" in files_alarm(node), "an alarm")
    assert node.status()["state_dir"] == str(node.state_dir) and generation(node) == 1
    assert not (sim.dir / "lib/smd/store.mdb").exists()


def test_an_empty_file_that_may_have_named_a_store_does_not_start_a_new_one(sim, node, usual_paths):
    node.config_file.write_text("\n")
    daemon = sim.spawn("smd", [BIN / "smd", "-F", node.config_file], node.host, prefix=usual_paths)
    assert daemon.popen.wait(30) == 1 and "empty or gone" in daemon.log()
    assert not list((sim.dir / "lib/smd").iterdir())


def test_a_replaced_adapter_is_taken_but_no_other_in_its_stead(sim, node):
    """A simulated host shows one port, always under one name."""
    node.cluster.start()
    node.stop()
    node.host = node.cluster.free_hosts[0]
    replacement = sim.fabric[node.host].port_guid()
    assert int(node.cluster.start().master().view()["guid"], 16) == replacement
    node.stop()

    memo = node.state_dir / "port"
    memo.write_text(memo.read_text().replace(f"{replacement:#018x} ibsim0", "0x77 mlx5_0"))
    assert node.start().process.popen.wait(30) == 1
    line, = node.log().splitlines()
    assert "used last is gone: mlx5_0" in line and f"ibsim0 port 1 ({replacement:#018x})" in line
    node.start("-g", f"{replacement:#x}").cluster.wait_settled()
