"""smctl topology and dump, judged by the programs that read their output."""

import json
import re
import subprocess
from collections import Counter

import pytest

import routing_fabrics
from harness import dump, generate, mad, process, tables
from harness.fabric import Fabric
from harness.host import Host

RED = "#c62828"
HOSTILE = {
    "host13": r'a"];x[label="\N &amp; <b>\\',
    "host14": "x} LID:0001 { w=1 lid 7 'q' \\",
    "host15": "n[1-9],m Nodes=evil #",
    "leaf3": r'sw"\l; SwitchName=evil,{x}',
}


def cables(fabric):
    return {(device.guid, port, fabric[link.peer].guid, link.port, link.speed)
            for device in fabric.devices.values() for port, link in device.links.items()}


def details(fabric):
    return {device.guid: (device.kind, device.ports, device.vendor_id, device.device_id,
                          device.lids) for device in fabric.devices.values()}


def slurm_switches(text):
    """For each switch, its kind of children and their names. It fails on what Slurm refuses."""
    found = {}
    for line in text.splitlines():
        assert not line.endswith("\\")
        if not line.startswith("#"):
            name, kind, children = re.fullmatch(
                r"SwitchName=([\w.-]+) (Nodes|Switches)=([\w.,-]+)", line).groups()
            assert name not in found
            found[name] = kind, children.split(",")
            assert kind == "Nodes" or set(found[name][1]) <= set(found) - {name}
    return found


def hosts_under(switches, name):
    kind, children = switches[name]
    return set(children) if kind == "Nodes" else set().union(
        *(hosts_under(switches, child) for child in children))


def widest_span(node):
    switches = slurm_switches(node.smctl("topology", "--format", "slurm").stdout)
    return max((hosts_under(switches, name) for name in switches), key=len)


def drawn(node):
    """Graphviz's own layout of the picture."""
    text = node.smctl("topology", "--format", "dot").stdout
    done = process.run(["dot", "-Tjson"], stdin=text)
    assert not done.stderr
    return json.loads(done.stdout)


def lines_of(part):
    return [step["text"] for step in part.get("_ldraw_", []) if step["op"] == "T"]


def ibdmchk_accepts(folder):
    report = process.run("stdbuf -oL ibdmchk -s opensm-subnet.lst -f opensm.fdbs -m opensm.mcfdbs"
                         .split(), cwd=folder, check=False, timeout=900).stdout
    assert "-I- no credit loops found" in report and "-E-" not in report, report[-3000:]
    return report


@pytest.fixture(scope="module")
def site(make_module_sim, make_cluster):
    """Some descriptions are hostile. ibsim takes one with a quote in it only if bare."""
    fabric = generate.mixed()
    fabric["host16"].description = "esc\x1b[2J\x7f"
    fabric["host12"].description = "MT4123 ConnectX6 Mellanox Technologies"
    fabric["spine1"].description = fabric["spine2"].description = "Quantum Mellanox Technologies"
    fabric["leaf1"].description = "MF0;rack1:MQM8700/U1"
    fabric.add_host("storage", "spine1")
    text = fabric.ibsim_text()
    for name in ("host13", "leaf3"):
        text = text.replace(f'# "{name}"', f"# {HOSTILE[name]}")
    fabric.ibsim_text = lambda: text
    sim = make_module_sim(fabric)
    names = {"host11": "renamed mlx5_0", "host14": HOSTILE["host14"], "host15": HOSTILE["host15"]}
    (sim.dir / "names").write_text("".join(f'{fabric[name].guid:#x} "{text}"\n'
                                           for name, text in names.items()))
    cluster = make_cluster(sim, 2, f"node_name_map_name {sim.dir}/names").start()
    with Host(sim) as host:
        mlid = host.join(mad.ipoib_group(1)).mlid
        host.join(mad.ipoib_group(1), port="host6")
        tables.wait_for_tree(sim, mlid, [host.name, "host6"])
    return cluster


def test_the_text_is_what_ibnetdiscover_sees_and_ibsim_loads_it(site, make_sim, monkeypatch):
    text = site.standbys()[0].smctl("topology").stdout
    real = tables.discover(site.sim)
    assert text == site.master().smctl("topology").stdout and text.replace("\t", "").replace(
        "\n", "").isprintable()
    assert (cables(dump.parse(text)), details(dump.parse(text))) == (cables(real), details(real))
    assert '"renamed mlx5_0"' in text

    copy = dump.parse(text)
    monkeypatch.setattr(copy, "ibsim_text", lambda: text)
    loaded = tables.discover(make_sim(copy))
    assert (cables(loaded), details(loaded)) == (cables(real), details(real))


def test_json_lists_nodes_links_and_managers(site):
    standby = site.standbys()[0]
    result = standby.json("topology")
    assert {(row["name"], int(row["guid"], 16), row["role"]) for row in result["managers"]} == {
        (node.name, node.guid, node.role()) for node in site.nodes}
    assert {(int(node["guid"], 16), port["port"], int(port["peer_guid"], 16), port["peer_port"],
             port["link"].replace(" ", "")) for node in result["nodes"] for port in node["ports"]
            if port["port"]} == cables(site.sim.fabric)
    assert standby.json("topology", "--format", "slurm") == {
        "format": "slurm", "text": standby.smctl("topology", "--format=slurm").stdout}
    assert standby.smctl("topology", "--format", "png", check=False).returncode == 64


def test_slurm_gets_a_tree_of_host_names(site):
    text = site.master().smctl("topology", "--format", "slurm").stdout
    switches = slurm_switches(text)
    spine = f"switch.{site.sim.fabric['spine1'].guid:016x}"
    assert switches["rack1"] == ("Nodes", ["host1", "host5", "host9"])
    assert switches[f"{spine}.hosts"] == ("Nodes", ["storage"])
    assert hosts_under(switches, spine) == {"storage", "renamed",
                                            *(f"host{number}" for number in range(1, 11))}
    assert text.count("# Left out") == 5 and "fabric.root" not in switches


def test_a_cable_between_two_leaves_makes_neither_a_parent(make_sim, make_cluster):
    fabric = generate.fat_tree(4, 2)
    for name in ("leaf1", "leaf2"):
        fabric[name].ports += 1
    fabric.cable("leaf1", fabric["leaf1"].ports, "leaf2", fabric["leaf2"].ports, "4xQDR")
    node = make_cluster(make_sim(fabric), 1).start().master()
    switches = slurm_switches(node.smctl("topology", "--format", "slurm").stdout)
    leaves = ["leaf1", "leaf2", "leaf3", "leaf4"]
    assert [name for name, (kind, _) in switches.items() if kind == "Nodes"] == leaves
    assert switches["spine1"] == switches["spine2"] == ("Switches", leaves)


def two_switches(*hosts):
    fabric = Fabric()
    for name, count in zip(("left", "right"), hosts):
        fabric.add_switch(name, 8)
        for number in range(count):
            fabric.add_host(f"{name}{number}", name, "4xEDR")
    fabric.connect("left", "right", "4xEDR")
    return fabric


@pytest.mark.parametrize("shape", [
    lambda: generate.ring(7), routing_fabrics.torus,
    lambda: two_switches(3, 3), lambda: two_switches(6, 1),
], ids=["ring", "torus", "pair", "uneven pair"])
def test_slurm_can_span_a_fabric_that_is_no_tree(make_sim, make_cluster, shape):
    fabric = shape()
    node = make_cluster(make_sim(fabric), 1).start().master()
    assert widest_span(node) == {name for name, device in fabric.devices.items()
                                 if not device.is_switch}
    assert drawn(node)["edges"]


def test_the_picture_marks_managers_and_degraded_links_and_names_stay_text(site):
    picture = drawn(site.standbys()[0])
    labels = [lines_of(part) for part in picture["objects"]]
    assert len(labels) == len(site.sim.fabric.devices)
    for node in site.nodes:
        assert [node.host, f"SM {node.name}: {node.role()}"] in labels
    for name in HOSTILE.values():
        assert [name] in labels
    red = [edge for edge in picture["edges"] if edge["color"] == RED]
    assert len(red) == site.master().json("links")["degraded"] < len(picture["edges"])


def test_a_large_picture_has_a_box_for_each_pod(make_sim, make_cluster):
    fabric = generate.fat_tree(10, 3)
    fabric.cable("leaf7", 2, "host32", 1, "1xSDR")
    fabric.cable("core1", 1, *fabric["core1"].links[1][:2], "4xEDR")
    picture = drawn(make_cluster(make_sim(fabric), 1).start().master())
    assert Counter(lines_of(part)[-1] for part in picture["objects"]) == {
        "5 switches, 25 hosts": 10, "5 switches": 10, "25 switches": 1, "SM sm1: master": 1,
        "host32": 1, "25 links": 19, "25 links, 1 degraded": 1}
    names = [lines_of(part)[0] for part in picture["objects"]]
    assert {(names[edge["tail"]], names[edge["head"]]) for edge in picture["edges"]
            if edge["color"] == RED} == {
        ("core1", "25 links, 1 degraded"), ("25 links, 1 degraded", "spine1"), ("leaf6", "host32")}
    assert "    1x SDR instead of 4x QDR: leaf7 port 2 to host32 port 1" in lines_of(picture)


def test_ibdmchk_accepts_the_dump_and_it_holds_the_switches_tables(site):
    folder = site.sim.dir / "dumped"
    result = site.standbys()[0].json("dump", folder)
    assert {row["name"]: row["bytes"] for row in result["files"]} == {
        path.name: path.stat().st_size for path in folder.iterdir()}
    hosts = len(site.sim.fabric.adapters)
    assert f"Scanned:{hosts * (hosts - 1)} CA to CA paths" in ibdmchk_accepts(folder)

    def by_switch(name):
        parts = re.split(r"^.*(?:Switch|guid) (0x\w{16})(?: \(.*)?$", (folder / name).read_text(),
                         flags=re.M)
        return zip((int(guid, 16) for guid in parts[1::2]), parts[2::2])

    for name in ("opensm.fdbs", "opensm-lfts.dump"):
        assert {guid: {int(lid, 16): int(port)
                       for lid, port in re.findall(r"^0x(\w+)[ :]+(\d+)", rows, re.M)}
                for guid, rows in by_switch(name)} == tables.unicast(site.sim)
    assert {guid: {int(mlid, 16): {int(port, 16) for port in ports.split()}
                   for mlid, ports in re.findall(r"^(0x\w+) :(.*)", rows, re.M)}
            for guid, rows in by_switch("opensm.mcfdbs")} == {
        guid: table for guid, table in tables.multicast(site.sim).items() if table}


def test_opensm_takes_the_dumped_routes_and_lids_and_dumps_the_same(make_sim, make_cluster):
    sim = make_sim(generate.ring(5, 2))
    node = make_cluster(sim, 1).start().master()
    ours, theirs = sim.dir / "ours", sim.dir / "theirs"
    node.smctl("dump", ours)
    node.stop()
    theirs.mkdir()
    sim.run("env", f"OSM_CACHE_DIR={ours}", "opensm", "-F", "/dev/null", "-o", "-x", "-D", "0x43",
            "-f", theirs / "log", "--dump_files_dir", theirs, "-R", "file", "-U",
            ours / "opensm-lfts.dump", host=node.host)

    def lines(path):
        text = path.read_text().replace("VenID:00000", "VenID:000")
        return sorted(re.sub(r" via port \d+", "", text).splitlines())  # any of the best ports

    for name in ("opensm-subnet.lst", "opensm.fdbs", "opensm-lfts.dump"):
        assert lines(ours / name) == lines(theirs / name)


def test_a_dump_that_cannot_be_written_leaves_the_last_one(site):
    node, folder = site.master(), site.sim.dir / "kept"
    node.smctl("dump", folder)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    done = subprocess.run(["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh",
                           process.BIN / "smctl", "--socket", node.socket, "dump", folder],
                          capture_output=True, text=True)
    assert done.returncode == 1 and "File too large" in done.stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
    assert "cannot create" in node.smctl("dump", folder / "no/such", check=False).stderr


@pytest.mark.long
@pytest.mark.parametrize("name", ["ufm-lab-mixed", "loginoff-qdr-fdr10", "plafrim-ddr-qdr",
                                  "topograph-ndr", "selene-compute-hdr"])
def test_real_fabrics_give_a_small_picture_and_one_slurm_tree(shared, make_sim, make_cluster, name):
    fabric = dump.load(shared / "fabrics" / f"{name}.topo")
    node = make_cluster(make_sim(fabric), 1).start(300).master()
    assert cables(dump.parse(node.smctl("topology").stdout)) == cables(
        tables.discover(node.sim))
    assert len(drawn(node)["objects"]) < 200
    switches = slurm_switches(node.smctl("topology", "--format", "slurm").stdout)
    assert widest_span(node) == {host for kind, names in switches.values() if kind == "Nodes"
                                 for host in names}
    assert node.json("verify")["ok"]


@pytest.mark.long
def test_a_dump_of_11664_hosts_does_not_disturb_the_cluster(make_sim, make_cluster):
    cluster = make_cluster(make_sim(generate.fat_tree(36, 3)), 2).start(600)
    master = cluster.master()
    epoch = master.status()["epoch"]
    files = json.loads(master.smctl("--json", "dump", "dumped", timeout=600).stdout)["files"]
    sizes = {row["name"]: row["bytes"] for row in files}
    assert sizes["opensm.fdbs"] >= 1620 * (11664 + 1620) * len("0x0001 : 001  : 01   : yes\n")
    assert master.smctl("verify", timeout=600).returncode == 0
    assert cluster.wait_settled().status()["epoch"] == epoch
