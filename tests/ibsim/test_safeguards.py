"""Defaults and files that could harm a site, given to the real daemon and judged from outside."""

import pytest

import grants
from harness import BIN, Host, OpenSM, Refused, process, tables

OPEN = "Default=0x7fff, ipoib : ALL=full ;\n"
M_KEY = "0x00000000c0ffee77"


def start(sim, make_cluster, config="", **files):
    """`files` maps a key to the text of the file that it names."""
    for key, text in files.items():
        (sim.dir / key).write_text(text)
        config += f"\n{key} {sim.dir / key}"
    return make_cluster(sim, 1, config).start().master()


def check(path, text):
    path.write_text(text)
    return process.run([BIN / "smctl", "config", "check", path], check=False)


@pytest.mark.parametrize("sa_key, shown", [("1", False), ("0x1234", True)])
def test_only_a_sites_own_sa_key_reveals_the_m_key(sim, make_cluster, sa_key, shown):
    node = start(sim, make_cluster, f"m_key {M_KEY}\nsa_key {sa_key}")
    assert "m_key_protection_level 1" in node.smctl("config", "show").stdout
    with Host(sim) as host:
        ports = host.table(0x12, key=int(sa_key, 0))
    assert ports and any(row[4:12].hex() == M_KEY[2:] for row in ports) == shown


def test_the_paths_between_all_ports_can_be_refused(sim, make_cluster):
    node = start(sim, make_cluster, "sa_pr_full_world_queries_allowed FALSE")
    assert "PathRecord dump" not in sim.run("saquery", "-p", check=False).stdout
    assert "sa_pr_full_world_queries_allowed is FALSE" in node.log()
    assert "PathRecord dump" in sim.tool("saquery", "--src-to-dst", f"{node.lid()}:{node.lid()}")


def test_a_protection_that_smd_lacks_fails_the_check(tmp_path):
    done = check(tmp_path / "smd.conf", "lmc 1\nsa_enhanced_trust_model TRUE\n")
    assert done.returncode == 1 and "smd.conf:2: sa_enhanced_trust_model is not" in done.stderr


def test_a_cluster_that_would_strand_its_hosts_fails_the_check(tmp_path):
    nodes = "cluster_node a 127.0.0.1:1\ncluster_node b 127.0.0.1:2\n"
    done = check(tmp_path / "smd.conf", nodes + "no_clients_rereg TRUE\n")
    assert done.returncode == 1 and "smd.conf:3: with no_clients_rereg TRUE" in done.stderr
    for text in ("no_clients_rereg TRUE\n", nodes + "no_clients_rereg TRUE\nmaster_sm_lid 9\n"):
        assert check(tmp_path / "smd.conf", text).returncode == 0


@pytest.mark.parametrize("line", ["", "prefix_routes_file {}/prefix-routes.conf"])
def test_only_an_entry_among_the_prefix_routes_gets_a_warning(tmp_path, line):
    for routes, warned in [("# prefix guid\n", False), ("# prefix guid\n* *\n", True)]:
        (tmp_path / "prefix-routes.conf").write_text(routes)
        output = check(tmp_path / "smd.conf", line.format(tmp_path)).stdout
        assert ("prefix-routes.conf:2: the entries of prefix_routes_file" in output) == warned


def test_side_files_with_mistakes_do_not_stop_the_daemon(sim, make_cluster):
    (sim.dir / "folder").mkdir()
    node = start(sim, make_cluster, f"qos TRUE\nroot_guid_file {sim.dir}/folder",
                 node_name_map_name=f'{sim.fabric["leaf1"].guid:#x} "top A"\nTODO "on order"\n',
                 qos_policy_file="# no rules yet\n")
    assert tables.all_active(sim) and "top A" in node.smctl("nodes").stdout
    for warning in ("node_name_map_name:2: bad GUID 'TODO'", "qos_policy_file:1: there is no rule",
                    "folder: Is a directory; the file is left out"):
        assert warning in node.log()


def test_check_and_diff_warn_of_slips_in_the_files(sim, make_cluster):
    present, absent = (f"{sim.fabric[name].port_guid():#x}" for name in ("host9", "host10"))
    node = start(sim, make_cluster, partition_config_file=OPEN, node_name_map_name='0x1 "a"\n')
    sim.unlink("host10")
    node.smctl("sweep")
    (sim.dir / "partition_config_file").write_text(
        f"{OPEN}a=0x10 : {present}, 0x77 ;\nb=0x8010 : {absent} ;\n")
    (sim.dir / "node_name_map_name").write_text("")

    for command in (["check", node.config_file], ["diff"]):
        warnings = "\n".join(node.json("config", *command)["warnings"])
        assert ":3: 'a' and 'b' have the same P_Key" in warnings
        assert f"1 GUID never seen on this fabric, perhaps mistyped: {0x77:#018x}" in warnings
        assert "node_name_map_name: the file is empty" in warnings


@pytest.mark.parametrize("key, text, edit, message", [
    ("qos_policy_file", "qos-ulps\ndefault : 1\nend-qos-ulps\n", "# none\n", "there is no rule"),
    ("partition_config_file", OPEN + "red : ALL ;", OPEN + "blue : ALL ; red : ALL ;",
     "would move from 0x0001 to 0x0002")])
def test_an_edit_that_would_harm_in_silence_is_refused(sim, make_cluster, key, text, edit, message):
    node = start(sim, make_cluster, "qos TRUE", **{key: text})
    (sim.dir / key).write_text(edit)
    done = node.smctl("config", "apply", check=False)
    assert done.returncode == 1 and message in done.stderr
    assert node.json("config", "show")["generation"] == 1


def test_a_missing_ipoib_flag_is_named_at_the_apply_and_at_the_join(sim, make_cluster):
    node = start(sim, make_cluster, partition_config_file=OPEN)
    (sim.dir / "partition_config_file").write_text("Default=0x7fff : ALL=full ;\n")
    warning, = node.json("config", "apply")["warnings"]
    assert ":1: partition Default lacks the ipoib flag" in warning
    with Host(sim, "host9") as host, pytest.raises(Refused):
        host.join_broadcast()
    assert "partition Default lacks the ipoib flag" in node.smctl("explain", "host9").stdout


def test_the_default_pkey_returns_to_index_0(sim, make_cluster):
    tenant = OPEN + "a=0x21, ipoib%s : " + f"{sim.fabric['host9'].port_guid():#x}=full ;\n"
    node = start(sim, make_cluster, partition_config_file=tenant % ", indx0")
    assert grants.pkey_tables(sim)["host9", 1][0] == 0x8021

    (sim.dir / "partition_config_file").write_text(tenant % "")
    assert [port["index0"] for port in node.json("config", "diff")["ports"]] == ["0xffff"]
    node.smctl("config", "apply")
    table = grants.pkey_tables(sim)["host9", 1]
    assert table[0] == 0xffff and 0x8021 in table


LIMITED = "Default=0x7fff, ipoib : ALL, SELF=full ;"


@pytest.mark.parametrize("config, partitions, warned", [
    ("", LIMITED + "\na=1 : ALL=full ; # as OpenSM spells it\n", False),
    ("", LIMITED + "\na=1 : ALL=FULL ;\n", True),
    ("", LIMITED + "\na=1, Defmember=full : ALL ;\n", True),
    ("", LIMITED + "\na=1 : all ;\n", True),
    ("", LIMITED + "\r\n", True),
    ("", "\ufeff# tenants\n" + LIMITED + "\n", True),
    ("allow_both_pkeys 'TRUE'", LIMITED + "\na=1 : ALL=both ;\n", False),
    ("allow_both_pkeys true", LIMITED + "\na=1 : ALL=both ;\n", True),
    ("Allow_Both_Pkeys TRUE", LIMITED + "\na=1 : ALL=both ;\n", True),
])
def test_a_spelling_warns_just_when_opensm_grants_something_else(make_sim, make_cluster, config,
                                                                 partitions, warned):
    ours, theirs = make_sim(), make_sim()
    node = start(ours, make_cluster, config, partition_config_file=partitions)
    OpenSM(theirs, node.host, node.cluster.config).wait_up()
    assert (grants.pkeys(ours)["host9", 1] != grants.pkeys(theirs)["host9", 1]) == warned
    assert ("OpenSM" in node.log()) == warned


@pytest.mark.parametrize("rules, warned", [
    ("qos-ulps\nDefault : 3\nend-qos-ulps\n", False),
    ("QOS-ULPS\ndefault : 3\nend-qos-ulps\n", True),
    ("qos-ulps\r\ndefault : 3\r\nend-qos-ulps\r\n", True),
])
def test_a_spelling_warns_just_when_opensm_gives_another_sl(make_sim, make_cluster, rules, warned):
    ours, theirs = make_sim(), make_sim()
    node = start(ours, make_cluster, "qos TRUE", qos_policy_file=rules)
    OpenSM(theirs, node.host, node.cluster.config).wait_up()
    with Host(ours) as our_host, Host(theirs) as their_host:
        assert our_host.path("host9").qos_and_sl & 0xf == 3
        assert (their_host.path("host9").qos_and_sl & 0xf != 3) == warned
    assert ("OpenSM" in node.log()) == warned
