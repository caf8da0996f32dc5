"""The alert rules, the dashboard and their manual, against Prometheus scraping a real cluster."""

import json
import re
import urllib.parse
import urllib.request

import pytest

from harness import SOURCE, Host, process, wait_until

RULES = SOURCE / "packaging/monitoring/alerts.yml"
RULE_TESTS = SOURCE / "tests/monitoring/alerts_test.yml"
DASHBOARD = SOURCE / "packaging/monitoring/dashboard.json"
MANUAL = (SOURCE / "docs/operators/troubleshooting.md").read_text()

# Beside the nodes' own addresses, which no parallel test shares.
METRICS_PORT = 19471
PROMETHEUS_PORT = 19090


def get(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=30) as answer:
        return answer.read().decode()


def address(node, port=METRICS_PORT):
    return f"{node.address.partition(':')[0]}:{port}"


def metric_names(text):
    return set(re.findall(r"\bsmd_[a-z_]+", text))


class Prometheus:
    def __init__(self, cluster):
        sim = cluster.sim
        self.address = address(cluster.nodes[0], PROMETHEUS_PORT)
        targets = {"targets": list(map(address, cluster.nodes)), "labels": {"cluster": "ib0"}}
        (sim.dir / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "smd", "static_configs": [targets]}]}))
        self.process = process.Process(
            ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
             f"--web.listen-address={self.address}"], {}, sim.dir / "prometheus.log")

    def api(self, path, **parameters):
        query = urllib.parse.urlencode(parameters)
        return json.loads(get(f"http://{self.address}/api/v1/{path}?{query}"))["data"]

    def query(self, expression):
        return self.api("query", query=expression)["result"]

    def labels(self, expression, name):
        return {series["metric"].get(name) for series in self.query(expression)}

    def wait_for(self, expression, name, wanted):
        wait_until(lambda: self.labels(expression, name) == wanted, f"{expression} to be {wanted}")


@pytest.fixture(scope="module")
def watched(make_module_sim, make_cluster):
    """Two of three nodes, whose master was killed while Prometheus watched."""
    cluster = make_cluster(make_module_sim(), config="perfmgr_sweep_time_s 1")
    for node in cluster.nodes:
        node.config = f"metrics_listen {address(node)}"
    old = cluster.start().master()
    prometheus = Prometheus(cluster)
    try:
        wait_until(lambda: "ready to receive" in prometheus.process.log(), "Prometheus to start")
        prometheus.wait_for("smd_failover_safe == 1", "instance", set(map(address, cluster.nodes)))
        prometheus.wait_for('smd_role{role="master"} == 1', "instance", {address(old)})
        old.kill()
        new = cluster.wait_settled()
        cluster.wait_pointed_at(new)
        Host(cluster.sim).join_broadcast()
        prometheus.wait_for("smd_multicast_members > 0", "instance",
                            set(map(address, cluster.live)))
        prometheus.wait_for("smd_alarm", "kind", {"node-unreachable"})
        prometheus.wait_for("smd_switch_errors_total", "instance", {address(cluster.standbys()[0])})
        for counter in ("SymbolErrorCounter=65535", "PortXmitWait=4000000000"):
            cluster.sim.console(f'PerformanceSet "leaf1"[1] PortCounters.{counter}')
        prometheus.wait_for("smd_link_erring and smd_link_congested", "peer", {"host1"})
        yield prometheus, cluster, old, new
    finally:
        prometheus.process.kill()


def test_the_rules_pass_their_unit_tests():
    process.run(["promtool", "check", "rules", RULES])
    process.run(["promtool", "test", "rules", RULE_TESTS])


def test_every_alert_is_tested_and_documented():
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    assert alerts == set(re.findall(r'alertname="(\w+)"', RULE_TESTS.read_text()))
    assert alerts == set(re.findall(r"`(Smd\w+)`", MANUAL))


def test_prometheus_sees_the_failover(watched):
    prometheus, _, old, new = watched
    prometheus.wait_for('smd_role{role="master"} == 1', "instance", {address(new)})
    prometheus.wait_for("smd_takeovers_total == 1", "instance", {address(new)})
    prometheus.wait_for("smd_last_takeover_duration_seconds > 0 < 30", "instance", {address(new)})
    prometheus.wait_for("smd_peer_reachable == 0", "peer", {old.name})
    prometheus.wait_for('ALERTS{alertname="SmdNodeDown"}', "instance", {address(old)})
    prometheus.wait_for('ALERTS{alertname="SmdMasterChanged", alertstate="firing"}', "cluster",
                        {"ib0"})
    prometheus.wait_for('ALERTS{severity="critical"}', "alertname", set())
    rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}


def test_promtool_accepts_what_master_and_standby_serve(watched):
    for node in watched[1].live:
        process.run(["promtool", "check", "metrics"], stdin=get(f"http://{address(node)}/metrics"))


def test_every_metric_that_is_named_is_served(watched):
    """One that names a fault is declared, but has no series while all is well."""
    declared = re.findall(r"^# TYPE (\S+)", get(f"http://{address(watched[3])}/metrics"), re.M)
    served = {*watched[0].api("label/__name__/values"), *declared}
    assert metric_names(RULES.read_text() + DASHBOARD.read_text()) <= served


def test_the_manual_lists_the_metrics_that_are_served(watched):
    served = get(f"http://{address(watched[3])}/metrics")
    assert metric_names(MANUAL) == set(re.findall(r"^# TYPE (\S+)", served, re.M))


def test_every_panel_has_data(watched):
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel["targets"]:
            query = target["expr"].replace("$cluster", "ib0").replace("$__rate_interval", "1m")
            found = wait_until(lambda: watched[0].query(query), f"data for {query}")
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(found[0]["metric"])
