"""The page, on a small fabric whose names try to be markup."""

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from harness import api, generate, wait_until

MARKUP = "<img src=x onerror=alert(1)>&amp;</title>"
ASKED = "return performance.getEntriesByType('resource').map(each => each.name)"


@pytest.fixture(scope="module")
def site(make_module_sim, make_cluster):
    fabric = generate.fat_tree(6)
    fabric["leaf6"].description = fabric["host18"].description = MARKUP
    fabric["host17"].description = "gpu mlx5_0"
    fabric["host16"].description = "gpu mlx5_1"
    sim = make_module_sim(fabric)
    cluster = make_cluster(sim, 3, "")
    files = api.make_certificate(sim.dir / "api")
    for node in cluster.nodes:
        api.serve(node, files)
    return cluster.start()


@pytest.fixture(scope="module")
def token(site):
    return site.master().json("token", "create", "viewer", "--read-only")["token"]


@pytest.fixture
def standby(site):
    return site.standbys()[0]


@pytest.fixture
def page(browser, standby, token):
    browser.open(standby, "viewer", token)
    return browser


def test_no_file_is_served_without_a_token_and_each_has_a_strict_policy(standby, token):
    for path in "/", "/page/main.js", "/api/v1/map":
        assert api.Client(standby, None).ask("GET", path).status == 401
        assert api.Client(standby, f"Bearer {token}0").ask("GET", path).status == 401
        answer = api.Client(standby, f"Bearer {token}").ask("GET", path)
        policy = answer.headers["Content-Security-Policy"]
        assert answer.status == 200 and "default-src 'none'" in policy and "unsafe" not in policy
    assert b"smctl token create" in api.Client(standby, None).ask("GET", "/").body
    assert api.Client(standby, f"Bearer {token}").ask("GET", "/page/absent.js").status == 404


def test_a_browser_changes_nothing_with_the_token_that_it_remembers(browser, site):
    master = site.master()
    token = master.json("token", "create", "admin")["token"]
    browser.open(master, "admin", token)
    assert browser.run("""
        return fetch(location.origin + "/ufmRest/resources/pkeys/add",
                     {method: "POST", body: '{"pkey": "0x5"}'}).then(answer => answer.status)
        """) == 403
    assert master.json("partitions", "pkey=0x5")["partitions"] == []
    api.Client(master, f"Bearer {token}").change(
        "POST", "/ufmRest/resources/pkeys/add", {"pkey": "0x5"})

    master.smctl("token", "revoke", "admin")
    browser.wait_for("#stale", "no longer valid")
    assert browser.texts("main") == []


def test_it_shows_the_cluster_and_the_levels(page, site):
    page.wait_for(".card", "Healthy", f"{site.master().name} has been master")
    page.wait_for(".card", "Safe now", "2 standbys")
    page.wait_for(".card", "9 switches, 18 adapters, 36 links")
    assert page.texts("#map .level") == ["Spines · 3", "Leaves · 6"]
    assert len(page.texts("#map .host")) == 18
    page.wait_for("#troubles", "Nothing was found")


def test_a_search_and_a_click_give_what_explain_says(page):
    page.type("#search", "GPU")
    assert [text.split(" on ")[0] for text in page.texts("#matches a")] == [
        "GPU all 2 adapters", "gpu mlx5_0", "gpu mlx5_1"]
    page.click("#matches a")
    page.wait_for("#details", "gpu mlx5_0 port 1", "gpu mlx5_1 port 1")
    page.type("#search", "host1" + Keys.ENTER)
    page.wait_for("#details", "host1", "Nothing wrong", "4x HDR", "leaf1 port 1")
    page.click("#map .switch", "leaf2")
    page.click("#details .ports a", "4")
    page.wait_for("#details", "leaf2 port 4", "spine1 port 2")
    page.driver.back()
    wait_until(lambda: page.texts("#details h2") == ["leaf2"], "the earlier selection")
    page.click("#details button", "Close")
    wait_until(lambda: not page.texts("#details"), "the details to close")
    page.type("#search", "nowhere" + Keys.ENTER)
    page.wait_for("#details", 'no node is named "nowhere"')


def test_names_stay_text(page, standby):
    standby.smctl("quarantine", "set", "gpu mlx5_1",
                  "--reason", MARKUP, "--yes")
    try:
        page.wait_for("#troubles .quarantined", MARKUP)
        page.wait_for("#history li", MARKUP)
        page.type("#search", "<img")
        assert len([text for text in page.texts("#matches a") if MARKUP in text]) == 2
        page.click("#matches a", "port 3")
        page.wait_for("#details .answer", MARKUP)
        assert page.run("return document.images.length") == 1
    finally:
        standby.smctl("quarantine", "lift", f"{standby.sim.fabric['leaf6'].guid:#x}/1")


def test_a_drained_switch_is_marked_until_it_is_back_in_use(page, standby):
    standby.smctl("switch", "drain", "spine3", "--yes")
    page.wait_for("#map .mark.drained", "Drained: spine3")
    page.wait_for("#troubles .drained", "spine3")
    assert page.texts("#troubles")[0].count("spine3") == 1
    standby.smctl("switch", "undrain", "spine3")
    wait_until(lambda: not page.texts("#map .mark"), "the mark to go")


def test_missing_switches_keep_their_levels_and_the_history_tells_of_them(page, site):
    for name in "spine2", "leaf5":
        site.sim.unlink(name)
    for name in "spine2", "leaf5":
        page.wait_for("#map .mark.missing", f"Missing: {name}.")
        page.wait_for("#history li", "gone", name)
    assert page.texts("#map .level") == ["Spines · 3", "Leaves · 6"]
    for name in "leaf5", "spine2":
        site.sim.relink(name)
    wait_until(lambda: not page.texts("#map .mark, #troubles a"), "the marks to go")

    page.type("#history input", "U/1")  # elsewhere, that key leads to the search
    assert page.run("return document.activeElement.value") == "U/1"
    page.type("#history input", "GONE")
    page.wait_for("#history ol", "spine2", "leaf5")
    listed, asked = page.texts("#history time"), len(page.run(ASKED))
    assert "Takeover" not in page.texts("#history ol")[0]
    Select(page.driver.find_element("css selector", "[aria-label=Period]")).select_by_value("7d")
    wait_until(lambda: "since=7d" in "".join(page.run(ASKED)[asked:]), "the week's events")
    assert page.texts("#history time") == listed


def test_the_map_is_sent_again_only_if_it_has_changed(site, standby, token):
    client = api.Client(standby, f"Bearer {token}", "/api/v1")
    site.wait_settled()
    version = client.get("/map")["version"]
    standby.smctl("drain")
    standby.smctl("undrain")
    assert client.get(f"/map?known={version}") == {"version": version}
    site.sim.unlink("host15")
    wait_until(lambda: client.get(f"/map?known={version}").get("nodes"), "a new map")
    site.sim.relink("host15")
    wait_until(lambda: client.get("/map")["version"] == version, "the old map")


def test_an_idle_page_asks_only_for_the_status(page):
    def is_idle():
        return all(name.endswith("/status") for name in page.run(ASKED)[-3:])
    wait_until(is_idle, "three requests for the status in a row")
    assert {name.split("/")[2].rpartition("@")[2] for name in page.run(ASKED)} == {
        page.run("return location.host")}


def test_a_narrow_window_needs_no_scrolling_sideways(page):
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    try:
        wait_until(lambda: page.run("""
            return [document.documentElement, document.getElementById("map")]
                .every(each => each.scrollWidth <= each.clientWidth)"""), "the page to fit")
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_it_follows_a_takeover_and_says_when_its_node_is_gone(page, site, standby):
    old = site.master()
    old.kill()
    page.wait_for(".card", "Degraded", f"{site.master().name} has been master")
    page.wait_for("#troubles", f"{old.name} is out of reach")
    page.wait_for("#history ol > li", f"Takeover by {site.master().name}", old.name,
                  "to notice", "to move the hosts", "to finish")
    site.start()

    standby.freeze()
    page.wait_for("#stale", "Out of date", "not answering", f"what {standby.name} knew at")
    standby.kill()
    page.wait_for("#stale", "Out of date", "does not answer")
    site.start()
    page.wait_for("#freshness", "Live")
    assert page.texts("#stale") == []
