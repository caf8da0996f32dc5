"""What should be there, through smctl: the cluster's memory, plans, and the picture."""

import csv
import json

import pytest

from harness import dump, generate, process, wait_until
from test_monitoring import address, get


def faults(node, *words):
    return node.json("cabling", *words)["faults"]


def check(node, path):
    done = node.smctl("--json", "cabling", "check", path, check=False)
    result = json.loads(done.stdout)
    assert done.returncode == (1 if result["faults"] else 0)
    return result


def named(rows):
    """Each fault's kind, and the ends of its cables."""
    return {(row["kind"], frozenset((cable[end]["name"], cable[end]["port"])
                                    for cable in row["cables"] for end in ("from", "to")))
            for row in rows}


def save_sheet(fabric, path):
    """As a German spreadsheet saves it."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        sheet = csv.writer(file, delimiter=";")
        sheet.writerows([["Hall 2"], [], ["Switch", "Port", "Peer", "Peer port"]])
        sheet.writerows([switch.description, port, fabric[link.peer].description, link.port]
                        for switch in fabric.switches for port, link in switch.links.items())


def swap(sim, switch, one, other):
    """Returns the ends of the two cables, by their descriptions."""
    fabric, links = sim.fabric, dict(sim.fabric[switch].links)
    sim.unlink(switch, one)
    sim.unlink(switch, other)
    for port, link in ((one, links[other]), (other, links[one])):
        sim.console(f'Link "{switch}"[{port}] "{link.peer}"[{link.port}]')
    return frozenset((fabric[name].description, number) for port in (one, other)
                     for name, number in ((switch, port), links[port][:2]))


def test_a_dead_spine_and_a_swapped_pair_are_found_and_forgotten(make_sim, make_cluster):
    sim = make_sim(generate.fat_tree(6, 2))
    cluster = make_cluster(sim, 2)
    for node in cluster.nodes:
        node.config = f"metrics_listen {address(node)}"
    cluster.start()
    node, plans = cluster.standbys()[0], [sim.dir / "plan.topo", sim.dir / "plan.csv"]
    plans[0].write_text(sim.run("ibnetdiscover").stdout)
    save_sheet(sim.fabric, plans[1])
    for plan in plans:
        assert node.smctl("cabling", "check", plan).stdout == (
            "The fabric agrees with the plan of 36 cables.\n")
    wait_until(lambda: node.json("cabling")["switches"] == 9, "the switches to be remembered")

    sim.unlink("spine3")
    swapped = ("swapped", swap(sim, "leaf4", 4, 5))
    wait_until(lambda: [row["kind"] for row in faults(node)] == ["swapped", "missing-switch"]
               and node.status()["peer_alarm_counts"].get(cluster.master().name) == {
                   "link-miscabled": 1, "switch-missing": 1}, "both faults")
    status = node.smctl("status", check=False)
    assert status.returncode == 1 and 'the switch "spine3" is missing' in status.stdout
    assert '"leaf4" port 4 and port 5 are swapped' in node.smctl("cabling").stdout
    metrics = get(f"http://{address(cluster.master())}/metrics")
    assert 'smd_cabling_faults{kind="missing"} 0\n' in metrics
    assert ('smd_cabling_fault{kind="missing-switch",name="spine3",guid='
            f'"{sim.fabric["spine3"].guid:#018x}",port="",peer="",peer_port=""}} 1\n') in metrics
    for plan in plans:
        assert named(check(node, plan)["faults"]) == {swapped, *(
            ("missing", frozenset({("spine3", port), link[:2]}))
            for port, link in sim.fabric["spine3"].links.items())}
    assert node.smctl("cabling", "check", plan, check=False).stdout.endswith(
        "36 cables: 6 missing, 1 swapped.\n")
    assert "No such file" in node.smctl("cabling", "check", "absent", check=False).stderr

    text = node.smctl("topology", "--format", "dot").stdout
    picture = json.loads(process.run(["dot", "-Tjson"], stdin=text).stdout)
    assert r"spine3\nmissing" in [part["label"] for part in picture["objects"]]
    assert sorted(edge["label"] for edge in picture["edges"] if edge.get("style") == "dashed") == [
        *[""] * 6, "swapped", "swapped"]

    assert '"spine3" is missing' in node.smctl("switch", "forget", "spine3").stdout
    assert named(node.json("cabling", "accept")["faults"]) == {swapped}
    assert cluster.master().status()["health"] == "healthy"


def test_tiers_survive_stray_cables_and_a_gap_shows(make_sim, make_cluster):
    """The cluster never saw the cable between leaf16 and spine16."""
    fabric = generate.fat_tree(8, 3)
    del fabric["spine16"].links[4], fabric["leaf16"].links[8]
    fabric.connect("leaf1", "leaf5")
    fabric.connect("leaf9", "core1")
    for name, description in (("host2", "localhost.localdomain mlx5_0"), ("host3", "mlx5_0")):
        fabric[name].description = description
    node = make_cluster(make_sim(fabric), 1).start().master()
    slurm = node.smctl("topology", "--format", "slurm").stdout
    assert "SwitchName=leaf1 Nodes=host1,host4\n" in slurm
    assert f"SwitchName=core1 Switches={','.join(f'spine{n}' for n in range(1, 32, 4))}\n" in slurm

    text = node.smctl("topology", "--format", "dot").stdout
    picture = json.loads(process.run(["dot", "-Tjson"], stdin=text).stdout)
    boxes = [part["label"].partition("\\")[0] for part in picture["objects"]]
    assert len([name for name in boxes if name.startswith("spine")]) == 8
    assert {(edge["label"], *sorted((boxes[edge["tail"]], boxes[edge["head"]])))
            for edge in picture["edges"] if edge.get("label")} == {
        ("stray", "leaf1", "leaf5"), ("stray", "core1", "leaf9"), ("no cable", "leaf16", "spine13")}
    assert "no cable joins leaf16 and spine16" in picture["label"]


@pytest.mark.long
@pytest.mark.parametrize("name", ["topograph-ndr", "selene-compute-hdr"])
def test_a_real_fabric_is_checked_against_its_own_dump(shared, make_sim, make_cluster, name):
    path = shared / "fabrics" / f"{name}.topo"
    sim = make_sim(dump.load(path))
    node = make_cluster(sim, 1).start(300).master()
    plans = [sim.dir / "plan.topo", sim.dir / "plan.csv"]
    plans[0].write_text(path.read_text().replace("NDR", "HDR"))  # ibsim's fastest
    save_sheet(sim.fabric, plans[1])
    for plan in plans:
        assert check(node, plan)["ok"]

    switch = sim.fabric.switches[-1]
    uplinks = {link.peer: port for port, link in switch.links.items()
               if sim.fabric[link.peer].is_switch}
    swapped = {("swapped", swap(sim, switch.name, *list(uplinks.values())[:2]))}
    wait_until(lambda: named(faults(node)) == swapped, "the swap to be noticed", 120)
    for plan in plans:
        assert named(check(node, plan)["faults"]) == swapped
