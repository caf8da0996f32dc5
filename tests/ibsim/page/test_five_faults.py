"""Five faults at once in a fabric. Each must be found by someone who knows of none."""

import itertools
import re
import threading

import pytest

from harness import SHARED, api, dump, generate, wait_until

SPINE = "A10-P1-IBSPINE-03"
SWAPPED, SLOW, ERRING, CONGESTED = (
    f"{leaf}-P1-IBLEAF-{place}" for leaf, place in
    (("B09", "02-06"), ("A09", "02-02"), ("A09", "04-03"), ("B09", "03-07")))


def load_fabric():
    """A real site's, or without that file a generated one with the names that matter."""
    if SHARED.is_dir():
        return dump.load(SHARED / "fabrics/topograph-ndr.topo")
    fabric = generate.fat_tree(18, speed="4xNDR")
    names = {f"spine{number}": f"A10-P1-IBSPINE-{number:02}" for number in range(1, 10)}
    names |= {"leaf5": SWAPPED, "leaf6": SLOW, "leaf7": ERRING, "leaf8": CONGESTED}
    for device, name in names.items():
        fabric[device].description = f"MF0;{name}:MQM9700/U1"
    return fabric


def switch(fabric, name):
    return next(each for each in fabric.switches if name in each.description)


def uplink(fabric, leaf, spine):
    """The leaf, and its first port that leads to that spine."""
    device = switch(fabric, leaf)
    return device, next(port for port, link in sorted(device.links.items())
                        if f"IBSPINE-{spine:02}" in fabric[link.peer].description)


def ends(fabric, device, port):
    link = device.links[port]
    return [(each.description.split(";")[1].split(":")[0], number)
            for each, number in ((device, port), (fabric[link.peer], link.port))]


def names_all(text, places):
    return all(re.search(rf"{name}\S* (port \d+ and )?port {port}\b", text)
               for name, port in places)


def swap(sim, device, one, other):
    for port in one, other:
        sim.unlink(device.name, port)
    for port, link in (one, device.links[other]), (other, device.links[one]):
        sim.console(f'Link "{device.name}"[{port}] "{link.peer}"[{link.port}]')


def keep_counting(sim, erring, congested, stop):
    for step in itertools.count(1):
        for (device, port), counter, value in (
                (erring, "SymbolErrorCounter", step * 20),
                (congested, "PortXmitWait", step % 40 * 100_000_000)):
            sim.console(f'PerformanceSet "{device.name}"[{port}] PortCounters.{counter}={value}')
        if stop.wait(0.25):
            return


@pytest.fixture(scope="module")
def site(make_module_sim, make_cluster):
    """A standby, and for each kind of fault on a link the ports that must be named."""
    fabric = load_fabric()
    (leaf, one), (_, other) = uplink(fabric, SWAPPED, 6), uplink(fabric, SWAPPED, 8)
    slow, erring, congested = (uplink(fabric, *each)
                               for each in ((SLOW, 1), (ERRING, 5), (CONGESTED, 9)))
    fabric.cable(slow[0].name, slow[1], *slow[0].links[slow[1]][:2], "1xNDR")
    sim = make_module_sim(fabric)
    cluster = make_cluster(sim, 3, "perfmgr_sweep_time_s 1\n")
    for node in cluster.nodes:
        api.serve(node)
    node = cluster.start().standbys()[0]
    wait_until(lambda: node.json("cabling")["switches"] == len(fabric.switches)
               and node.status()["counters"]["age_ms"] is not None, "the fabric to be known")

    sim.unlink(switch(fabric, SPINE).name)
    swap(sim, leaf, one, other)
    stop = threading.Event()
    counter = threading.Thread(target=keep_counting, args=(sim, erring, congested, stop))
    counter.start()
    try:
        wait_until(lambda: len(node.status()["counters"]["links"]) == 2
                   and cluster.master().status()["alarm_counts"].keys()
                   == {"switch-missing", "link-miscabled", "link-erring"}, "smd to notice", 60)
        yield node, {"miscabled": [(SWAPPED, one), (SWAPPED, other)], "slow": ends(fabric, *slow),
                     "erring": ends(fabric, *erring), "congested": ends(fabric, *congested)}
    finally:
        stop.set()
        counter.join()


WORDS = {"miscabled": "swapped", "slow": "1x", "erring": "err", "congested": "congested"}


def test_status_names_each_or_gives_the_command_that_does(site):
    node, places = site
    status = node.smctl("status", check=False)
    advised = re.findall(r"smctl ((?:links|counters|cabling)(?: --[a-z]+)?)", status.stdout)
    lines = status.stdout.splitlines()
    for command in set(advised):
        lines += node.smctl(*command.split()).stdout.splitlines()

    assert status.returncode == 1
    assert any(SPINE in line and "missing" in line for line in lines), status.stdout
    for kind, word in WORDS.items():
        assert any(word in line.lower() and names_all(line, places[kind]) for line in lines), (
            kind, "\n".join(lines))


def test_the_page_lists_and_marks_each_and_one_click_explains_it(site, browser):
    node, places = site
    browser.open(node, "viewer", node.json("token", "create", "viewer", "--read-only")["token"])
    assert [text.split()[0].lower() for text in browser.texts("#troubles a")] == [
        "missing", "miscabled", "erring", "slow", "congested"]
    leaves = len(node.sim.fabric.switches) - 9
    assert browser.texts("#map .level") == ["Spines · 9", f"Leaves · {leaves}"]

    browser.click("#map .mark.missing", SPINE)
    browser.wait_for("#details .findings", SPINE, "missing")
    for kind, word in WORDS.items():
        assert names_all(*browser.texts(f"#troubles .{kind} > div"), places[kind])
        browser.click(f"#map .mark.{kind}")
        browser.wait_for("#details .findings", word)
