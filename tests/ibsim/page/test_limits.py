"""What the page says when it knows less than it should."""

import pytest

from harness import api, generate, wait_until


@pytest.fixture(scope="module")
def lone(make_module_sim, make_cluster):
    fabric = generate.fat_tree(4)
    fabric.cable("leaf4", 3, *fabric["leaf4"].links[3][:2], "1xHDR")
    cluster = make_cluster(make_module_sim(fabric), 1, "perfmgr FALSE\n")
    node, = cluster.nodes
    api.serve(node)
    cluster.start()
    return node


def test_it_claims_no_health_beside_a_slow_link_and_unread_counters(lone, browser):
    browser.open(lone, "viewer", lone.json("token", "create", "viewer", "--read-only")["token"])
    assert lone.status()["health"] == "healthy"
    browser.wait_for("#troubles", "Worth a look", "Not examined", "perfmgr is off", "1x HDR")
    browser.wait_for(".card", "No alarms")
    assert "Healthy" not in browser.texts("main")[0] + browser.driver.title


def test_a_node_without_a_master_says_what_to_run_and_asks_for_no_password(lone):
    lone.sim.unlink(lone.host)
    wait_until(lambda: lone.status()["master"] is None, "the master to step down")
    answer = api.Client(lone, api.basic("viewer", "smd_unknown")).ask("GET", "/")
    assert answer.status == 503 and "WWW-Authenticate" not in answer.headers
    assert answer.headers.get_content_type() == "text/plain"
    assert b"not in sync with a master" in answer.body and b"smctl status" in answer.body
