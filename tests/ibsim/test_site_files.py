"""What a site brings from OpenSM, its files and its flags, given to the real daemon."""

import json
import re

import pytest

import grants
from harness import BIN, Host, Refused, mad, process, tables, wait_until

BOOLEANS = {"TRUE": "FALSE", "FALSE": "TRUE"}
OTHER_VALUES = {"part_enforce": "in", "console": "local", "routing_engine": "updn", "fdr10": "2"}
PROTECTIONS = {"babbling_port_policy", "cc_key"}  # which smd lacks, and so refuses


def settings_in(text):
    return dict(line.split(None, 1) for line in text.splitlines() if line and line[0] != "#")


def check(path, text):
    """The warnings, and the settings that smd would run with."""
    path.write_text(text)
    path.chmod(0o600)
    done = process.run([BIN / "smctl", "--json", "config", "check", path])
    return (json.loads(done.stdout)["warnings"],
            process.run([BIN / "smd", "-F", path, "-c", "/dev/stdout"]).stdout)


def another_value(key, value):
    if key in OTHER_VALUES or value in BOOLEANS:
        return OTHER_VALUES.get(key) or BOOLEANS[value]
    if re.fullmatch(r"0x[0-9a-f]+|-?\d+", value):
        return str(abs(int(value, 0) - 1))
    return "1:2" if "vlarb" in key else "1"


def test_each_of_opensms_keys_changes_a_setting_or_warns_once(tmp_path):
    process.run(["opensm", "-F", "/dev/null", "-c", tmp_path / "stock.conf"])
    stock = settings_in((tmp_path / "stock.conf").read_text())
    warnings, before = check(tmp_path / "smd.conf", (tmp_path / "stock.conf").read_text())
    assert len(stock) > 150 and warnings == []
    stock = {key: value for key, value in stock.items() if key not in PROTECTIONS}

    changed = "".join(f"{key} {another_value(key, value)}\n" for key, value in stock.items())
    changed = re.sub(r"^(lfts_file|qos_policy_file|partition_config_file) .*", r"\1 absent",
                     changed, flags=re.M)
    warnings, after = check(tmp_path / "smd.conf", changed * 2)
    warned = re.findall(r": (\w+) is not supported", "\n".join(warnings))
    working = [key for key, value in settings_in(after).items()
               if value != settings_in(before)[key] and key in stock]
    assert sorted(warned + working) == sorted(stock)


FLAGS = [  # OpenSM's two spellings, an operand, and the setting that follows
    ("-g", "--guid", "0x11", "guid 0x0000000000000011"),
    ("-p", "--priority", "7", "sm_priority 7"),
    ("-f", "--log_file", "/tmp/a", "log_file /tmp/a"),
    ("-P", "--Pconfig", "/none/b", "partition_config_file /none/b"),
    ("-R", "--routing_engine", "ftree,updn", "routing_engine ftree,updn"),
    ("-a", "--root_guid_file", "/none/c", "root_guid_file /none/c"),
    ("-U", "--lfts_file", "/none/d", "lfts_file /none/d"),
    ("-l", "--lmc", "2", "lmc 2"),
    ("-Q", "--qos", None, "qos TRUE"),
    ("-Y", "--qos_policy_file", "/none/e", "qos_policy_file /none/e"),
    ("-s", "--sweep", "30", "sweep_interval 30"),
    ("-t", "--timeout", "150", "transaction_timeout 150"),
    ("-n", "--maxsmps", "8", "max_wire_smps 8"),
    ("-r", "--reassign_lids", None, "reassign_lids TRUE"),
    ("-B", "--daemon", None, "daemon TRUE"),
    ("-J", "--pidfile", "/none/f", "pid_file /none/f"),
    ("-D", "--D", "0x43", "log_flags 0x43"),
    ("-e", "--erase_log_file", None, "accum_log_file FALSE"),
    ("-L", "--log_limit", "9", "log_max_size 9"),
    ("-Z", "--part_enforce", "out", "part_enforce out"),
    ("-I", "--inactive", None, "sm_inactive TRUE"),
    ("-k", "--smkey", "abc", "sm_key 0x0000000000000abc"),
    ("-d", "--debug", "3", "disable_multicast TRUE"),
    ("-W", "--allow_both_pkeys", None, "allow_both_pkeys TRUE"),
    ("--subnet_prefix", "--subnet_prefix", "0xfe80000000000003",
     "subnet_prefix 0xfe80000000000003"),
    ("--sm_sl", "--sm_sl", "2", "sm_sl 2"),
    ("--retries", "--retries", "5", "transaction_retries 5"),
    ("--log_prefix", "--log_prefix", "ib0", "log_prefix ib0"),
    ("--consolidate_ipv6_snm_req", "--consolidate_ipv6_snm_req", None,
     "consolidate_ipv6_snm_req TRUE"),
]


@pytest.mark.parametrize("column, others", [
    (0, "-F /dev/null -c /dev/stdout -x -o -v"),
    (1, "--config /dev/null --create-config /dev/stdout --honor_guid2lid --once --verbose")])
def test_opensms_flags_set_their_keys(column, others):
    words = [word for row in FLAGS for word in (row[column], row[2]) if word]
    lines = process.run([BIN / "smd", *others.split(), *words]).stdout.replace('"', "").splitlines()
    assert [row[3] for row in FLAGS if row[3] not in lines] == []


@pytest.mark.parametrize("words, setting, warning", [
    ("-g 0002030100001234", "guid 0x0002030100001234", ""),
    ("-guid 2c90300001234", "guid 0x0002c90300001234", ""),
    ("--subnet_prefix fec0000000000001", "subnet_prefix 0xfec0000000000001", ""),
    ("-priority 5 -vv", "sm_priority 5", ""),
    ("-Qp7", "sm_priority 7", ""),
    ("-N -V", "part_enforce off", ""),
    ("--state-dir /none/g", "state_dir /none/g", ""),
    ("-A -R ftree", "routing_engine ftree", "--ucast_cache: use_ucast_cache is not supported"),
    ("-u /none/h -l 1", "lmc 1", "cn_guid_file is not supported"),
    ("-f -", "log_file stdout", ""),
    ("-n 4 -n -1", "max_wire_smps 0", ""),
    ("-t 0", "transaction_timeout 200", "--timeout: 0 is no timeout"),
    ("-d0 -d3", "disable_multicast TRUE", "--debug: ignore_other_sm is not supported"),
    ("-d 5 -g 0", "guid 0x0000000000000000", "option 5 is not supported"),
    ("-Z OFF", "part_enforce off", "OpenSM knows only small letters"),
])
def test_flags_are_read_as_opensm_reads_them(words, setting, warning):
    done = process.run([BIN / "smd", "-F", "/dev/null", "-c", "/dev/stdout", *words.split()])
    assert setting in done.stdout.splitlines()
    assert warning in done.stderr if warning else not done.stderr


def test_each_flag_in_opensms_help_sets_a_key_or_warns(tmp_path):
    config = tmp_path / "smd.conf"
    config.write_text("perfmgr FALSE\n")  # so that its flag has something to change

    def run(*words):
        return process.run([BIN / "smd", "-F", config, "-c", "/dev/stdout", *words])

    usage = process.run(["opensm", "--help"], check=False).stdout
    operands = {"--part_enforce": "in", "--routing_engine": "updn", "--console": "local"}
    no_key = {"--version", "--config", "--create-config", "--once", "--verbose", "--V", "--help",
              "-?", "--prefix_routes_file"}
    plain, count = run().stdout, 0
    for line in re.findall(r"^-[-\w?].*", usage, re.M):
        names = re.findall(r"(?:^|, )(--?[\w?][-\w]*)", line)
        operand = [operands.get(names[0], "2")] if re.search(r"[<\[]", line) else []
        for name in names if names and names[0] not in no_key else []:
            done = run(name, *operand)
            assert done.stdout != plain or " is not supported" in done.stderr, name
            count += 1
    assert count > 90
    assert run("-?").stdout.startswith("Usage: smd")


def test_guid_0_lists_the_ports_to_choose_from(tmp_path):
    if process.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    for number in (1, 2):
        device = tmp_path / f"infiniband/mlx5_{number}"
        files = {"node_type": "1: CA", "node_guid": "0:0:0:1", "sys_image_guid": "0:0:0:1",
                 "ports/1/gids/0": f"fe80:0:0:0:0:0:0:{number}", "ports/1/link_layer": "InfiniBand",
                 **{f"ports/1/{name}": "0" for name in
                    ("lid_mask_count", "sm_lid", "sm_sl", "lid", "state", "phys_state", "rate",
                     "cap_mask", "pkeys/0")}}
        for name, text in files.items():
            (device / name).parent.mkdir(parents=True, exist_ok=True)
            (device / name).write_text(f"{text}\n")
    done = process.run(["unshare", "-rm", "sh", "-ec", 'mount --bind "$0" /sys/class; exec "$@"',
                        tmp_path, BIN / "smd", "-F", tmp_path / "absent", "-g", "0"], check=False)
    assert done.returncode == 1
    assert f"{1:#018x} (mlx5_1 port 1), {2:#018x} (mlx5_2 port 1)" in done.stderr


def test_files_named_by_flags_reach_the_fabric(sim, make_cluster):
    node = make_cluster(sim, 1).nodes[0]
    (sim.dir / "p").write_text("Default=0x7fff, ipoib: ALL=full; a=0x21: ALL=full;")
    (sim.dir / "q").write_text("qos-ulps\ndefault : 3\nend-qos-ulps\n")
    (sim.dir / "roots").write_text(f"{sim.fabric['leaf3'].guid:#x}\n")
    node.start(*"-P p -Q -Y q -R updn -a roots -l 1 -v --device ibsim0 --port 1".split())
    node.cluster.wait_settled()
    assert grants.pkeys(sim)["host9", 1] == {0xffff, 0x8021}
    assert "with updn" in node.log() and node.smctl("log-level").stdout.count("debug")
    assert f'{sim.fabric["leaf3"].guid:#018x}' in node.smctl("config", "show", "root-guids").stdout
    with Host(sim) as host:
        assert host.path("host9").qos_and_sl & 0xf == 3 and host.port_info()[34] & 7 == 1


@pytest.mark.parametrize("name, warned", [
    ("opensm-omnia-2021.conf", None), ("opensm-vlarb-only.conf", None),
    ("opensm-mlnx-fasrc-2024.conf", "routing_engine ar_updn")])
def test_a_real_sites_configuration_brings_a_fabric_up(shared, sim, make_cluster, name, warned):
    node = make_cluster(sim, 1, (shared / "configs" / name).read_text()).nodes[0]
    node.start("-f", "stderr").cluster.wait_settled()
    assert tables.all_active(sim) and node.json("verify")["ok"]
    with Host(sim) as host:
        assert host.join_broadcast().mlid and host.path("host9").dlid
    keys = re.findall(r": (\w+(?: \w+)?) is not supported", node.log())
    assert len(keys) == len(set(keys)) and (warned in keys if warned else not keys)


def test_real_sites_partitions_apply(shared, sim, make_cluster):
    node = make_cluster(sim, 1, "partition_config_file site").start().master()
    for path in sorted((shared / "configs").glob("partitions-*")):
        (sim.dir / "site").write_bytes(path.read_bytes())
        assert node.json("config", "apply")["parts"] == ["partitions"]
        text = re.sub("#.*", "", path.read_text())
        named = {int(key, 16) & 0x7fff for key in re.findall(r"^\s*\w+\s*=\s*(0x\w+)", text, re.M)}
        assert {int(row["pkey"], 16) & 0x7fff
                for row in node.json("partitions")["partitions"]} == named | {0x7fff}
        assert 0xffff in grants.pkeys(sim)[node.host, 1]


@pytest.fixture(scope="module")
def running(make_module_sim, make_cluster):
    node = make_cluster(make_module_sim(), 1).start().master()
    with Host(node.sim, "host2") as host:
        yield node, host


def apply(node, text):
    node.config = text
    node.write_config()
    node.smctl("config", "apply")


def status_of(host, request, **changes):
    record = mad.Member.unpack(request[mad.SA_HEADER_SIZE:])._replace(**changes)
    return host.ask(request[:mad.SA_HEADER_SIZE] + record.pack().ljust(200, b"\0")).status


@pytest.mark.parametrize("key, exists", [("mcgroup_join_validation", True),
                                         ("ipoib_mcgroup_creation_validation", False)])
def test_validation_of_joins_can_be_turned_off(running, key, exists):
    node, host = running
    apply(node, "")
    request = host.join_request(mad.BROADCAST if exists else mad.ipoib_group(7))
    assert status_of(host, request, qkey=5) != 0
    apply(node, f"{key} FALSE")
    assert status_of(host, request, qkey=5) == 0


def test_solicited_node_groups_can_share_an_mlid(running):
    node, host = running

    def mlids(*tails):
        return {host.join(mad.mgid(f"ff12:601b:ffff::1:ff00:{tail}")).mlid for tail in tails}

    apply(node, "")
    assert len(mlids(1, 2)) == 2
    apply(node, "consolidate_ipv6_snm_req TRUE")
    assert len(mlids(3, 4)) == 1


def test_rates_can_be_limited_for_old_hosts(running):
    node, host = running
    for text, gbps in [("", 200), ("max_rate_enum 56G", 120)]:
        apply(node, text)
        assert host.path("host5").gbps == gbps
    apply(node, "use_original_extended_sa_rates_only TRUE")
    assert host.path("host5").gbps == 200


def test_multicast_can_be_turned_off_and_on(running):
    node, host = running
    apply(node, "disable_multicast TRUE")
    with pytest.raises(Refused):
        host.join_broadcast()
    apply(node, "")
    assert host.join_broadcast().mlid


def test_the_file_engine_restores_dumped_routes(sim, make_cluster):
    node = make_cluster(sim, 1).start().master()
    node.smctl("dump", "saved")
    path = sim.dir / "saved/opensm-lfts.dump"
    wanted, leaf, lid = tables.unicast(sim), sim.fabric["leaf2"], tables.own_lid(sim, "host9")
    wanted[leaf.guid][lid], = {port for port, link in leaf.links.items()
                               if "spine" in link.peer} - {wanted[leaf.guid][lid]}
    path.write_text(re.sub(rf"(guid {leaf.guid:#018x} \(.*?\n{lid:#06x} )\d+",
                           rf"\g<1>{wanted[leaf.guid][lid]:03}", path.read_text(), flags=re.S))
    apply(node, f"routing_engine file\nlfts_file {path}")
    assert tables.unicast(sim) == wanted


def test_the_keys_of_the_log(sim, make_cluster):
    node, log = make_cluster(sim, 1).nodes[0], sim.dir / "own"

    def run(text, earlier):
        log.write_text(earlier)
        node.config = f"log_file {log}\n{text}"
        node.start()
        wait_until(lambda: node.status().get("subnet", {}).get("up"), "the subnet")
        node.stop()
        return log.read_text()

    assert re.match(r"old\n\S+ \S+ rack 7 smd ", run("log_prefix rack 7", "old\n"))
    assert run("accum_log_file FALSE\nlog_flags 0x01", "old\n").count("old\n") == 0
    assert "is node sm1" not in log.read_text()
    assert 0 < len(run("log_max_size 1", "x" * (1 << 20))) < 1 << 20
