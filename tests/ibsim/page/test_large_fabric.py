"""A fabric with too many switches to name, and too many links to draw."""

from harness import api, generate, wait_until

BOXES = """return [...document.querySelectorAll(arguments[0])]
    .map(each => [each.textContent, each.getBoundingClientRect().toJSON()])"""


def test_every_switch_has_a_place_of_its_own_in_its_pod(make_sim, make_cluster, browser):
    sim = make_sim(generate.fat_tree(14, 3))
    cluster = make_cluster(sim, 1)
    node, = cluster.nodes
    api.serve(node)
    cluster.start()
    wait_until(lambda: node.json("cabling")["switches"] == 245, "the switches to be remembered")
    sim.unlink("spine50")
    browser.open(node, "viewer", node.json("token", "create", "viewer", "--read-only")["token"])
    browser.click("#map .mark.missing", "spine50")
    browser.wait_for("#details .findings", "spine50", "missing")

    assert browser.texts("#map .level") == ["Cores · 49", "Spines · 98", "Leaves · 98"]
    (_, whole), = browser.run(BOXES, "#map")
    boxes = dict(browser.run(BOXES, "#map .switch"))
    assert len({(box["x"], box["y"]) for box in boxes.values()}) == 245
    assert all(whole["left"] < box["left"] < box["right"] < whole["right"]
               for box in boxes.values())
    pods = [[boxes[f"{level}{number + 1}"]["x"] for level in ("leaf", "spine")
             for number in range(first, first + 7)] for first in range(0, 98, 7)]
    assert all(max(pod) < min(following) for pod, following in zip(pods, pods[1:]))
    assert len(browser.texts("#map .bands path")) == 2 * len(pods)
