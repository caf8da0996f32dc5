"""What stops the daemon from starting gets one clear line and a non-zero exit."""

import pytest

from harness import BIN, process


@pytest.fixture
def node(sim, make_cluster):
    return make_cluster(sim, 2).nodes[0]


def refusal(node, *flags):
    node.start(*flags)
    assert node.process.popen.wait(30) > 0
    line, = node.log().splitlines()
    return line


def test_a_bad_value_is_named_with_its_line(node):
    node.config = "sm_priority high"
    line = refusal(node)
    number = node.config_file.read_text().splitlines().index(node.config) + 1
    assert f"{node.config_file}:{number}" in line and "sm_priority" in line


def test_a_missing_configuration_file(node):
    assert "absent.conf" in refusal(node, "-F", "absent.conf")


def test_a_name_that_is_no_member(node):
    assert "nobody" in refusal(node, "--node", "nobody")


def test_a_port_that_does_not_exist(node):
    assert "1234" in refusal(node, "-g", "0x1234")


def test_a_second_daemon_on_one_state_directory(sim, make_cluster):
    first, second = make_cluster(sim, 2).nodes
    first.start().cluster.master()
    second.state_dir = first.state_dir
    assert str(first.state_dir) in refusal(second)
    assert first.role() == "master"


def test_a_second_daemon_on_one_control_socket(sim, make_cluster):
    first, second = make_cluster(sim, 2).nodes
    first.start().cluster.master()
    second.socket = first.socket
    assert str(first.socket) in refusal(second)
    assert first.role() == "master"


def test_keygen_makes_a_private_key_and_never_overwrites_one(tmp_path):
    path = tmp_path / "cluster.key"
    process.run([BIN / "smctl", "keygen", path])
    key = path.read_bytes()
    assert path.stat().st_mode & 0o077 == 0
    assert process.run([BIN / "smctl", "keygen", path], check=False).returncode
    assert path.read_bytes() == key
