"""The HTTP API: the requests of each orchestrator, and what it must refuse."""

import concurrent.futures
import contextlib
import json
import re
import select
import socket

import pytest
import yaml

import grants
from harness import BIN, SOURCE, api, process, wait_until

PKEYS = "/resources/pkeys"
REMOVE = "/actions/remove_guids_from_pkey"
VERSION = "/app/ufm_version"
ABSENT = ["0200000000000001", "02000000000000ab"]  # as from a pool for virtual functions
KEYS = {"sm_key": 0x5ec7e75ec7e70001, "sa_key": 0x5ec7e75ec7e70002, "m_key": 0x5ec7e75ec7e70003}
FILE = """Default=0x7fff, ipoib : ALL=limited, SELF=full ;
small=0x100, ipoib, mtu=3, rate=20 : 0x0200000000000100=full ;
fast=0x101, ipoib, mtu=5, rate=21 : 0x0200000000000101=limited ;
bare=0x102 : ALL_CAS=full ;
"""
OPENAPI = yaml.safe_load((SOURCE / "packaging/openapi.yml").read_text())


def start(cluster, files=None):
    for node in cluster.nodes:
        api.serve(node, files)
    return cluster.start()


def new_token(node, name, *flags):
    return node.json("token", "create", name, *flags)["token"]


def guid_of(sim, host):
    return f"{sim.fabric[host].port_guid():016x}"


def members(client, pkey):
    listed = client.get(f"{PKEYS}/{pkey}?guids_data=true")["guids"]
    return {row["guid"]: (row["membership"], row["index0"]) for row in listed}


@pytest.fixture(scope="module")
def site(make_module_sim, make_cluster):
    """Two nodes that serve over TLS, with secret keys and a partitions file."""
    sim = make_module_sim()
    (sim.dir / "partitions.conf").write_text(FILE)
    cluster = make_cluster(sim, 2, "".join(f"{key} {value:#x}\n" for key, value in KEYS.items()))
    return start(cluster, api.make_certificate(sim.dir / "api"))


@pytest.fixture(scope="module")
def standby(site):
    return site.standbys()[0]


@pytest.fixture(scope="module")
def token(standby):
    return new_token(standby, "ci")


@pytest.fixture
def ufm(standby, token):
    return api.Client(standby, api.basic("ci", token), "/ufmRest")


@pytest.fixture
def native(standby, token):
    return api.Client(standby, f"Bearer {token}", "/api/v1")


def test_ib_kubernetes(site, ufm):
    def in_use():
        listing = ufm.get(f"{PKEYS}/?guids_data=true")
        return {row["guid"]: pkey for pkey in listing for row in listing[pkey]["guids"]}

    before, guids = in_use(), [*ABSENT, guid_of(site.sim, "host9")]
    ufm.get(VERSION)
    for _ in range(2):
        ufm.change("POST", PKEYS, {"pkey": "0x000A", "index0": True, "ip_over_ib": True,
                                   "membership": "full", "guids": guids})
    assert in_use() == before | dict.fromkeys(guids, "0xa")
    assert grants.pkey_tables(site.sim)["host9", 1][0] == 0x800a
    for _ in range(2):
        ufm.change("POST", REMOVE, {"pkey": "0x000A", "guids": guids})
    assert in_use() == before
    assert 0x800a not in grants.pkeys(site.sim)["host9", 1]


def test_infra_controller(standby, token):
    ufm = api.Client(standby, f"Basic {token}", "/ufmRestV3")
    whole = f"{PKEYS}/0x5?guids_data=true&qos_conf=true"
    qos = {"mtu_limit": 4, "service_level": 3, "rate_limit": 2.5}
    assert isinstance(ufm.get(VERSION)["ufm_release_version"], str)
    assert ufm.ask("GET", whole)[:2] == (200, b"{}")
    assert ufm.ask("PUT", f"{PKEYS}/qos_conf", {"pkey": "0x5", **qos}).status == 404

    for guid in ABSENT:
        ufm.change("POST", PKEYS, {"pkey": "0x5", "ip_over_ib": False, "membership": "full",
                                   "index0": True, "guids": [guid.upper()]})
    ufm.change("PUT", f"{PKEYS}/qos_conf", {"pkey": "0x5", **qos})
    partition = {"partition": "api_pkey_0x5", "ip_over_ib": False, "qos_conf": qos}
    assert ufm.get(f"{PKEYS}/0x5?qos_conf=true") == partition
    assert ufm.get(f"{PKEYS}?qos_conf=true")["0x5"] == partition
    assert ufm.get(whole) == partition | {
        "guids": [{"guid": guid, "membership": "full", "index0": True} for guid in ABSENT]}

    ufm.change("POST", REMOVE, {"pkey": "0x5", "guids": ABSENT[:1]})
    assert set(members(ufm, "0x5")) == set(ABSENT[1:])
    ufm.change("POST", REMOVE, {"pkey": "0x5", "guids": ABSENT[1:]})
    assert ufm.ask("GET", whole)[:2] == (200, b"{}")
    assert "token ci" in wait_until(lambda: standby.json("events", "api_pkey_0x5")["events"],
                                    "the history")[0]["text"]


def test_the_files_partitions_are_listed_with_values_that_ufm_has(ufm):
    listing = ufm.get(f"{PKEYS}?qos_conf=true")
    limits = {pkey: (row["qos_conf"]["mtu_limit"], row["qos_conf"]["rate_limit"])
              for pkey, row in listing.items()}
    assert limits == {"0x7fff": (2, 10), "0x100": (2, 40), "0x101": (4, 300), "0x102": (2, 10)}
    assert ufm.get(f"{PKEYS}/0x7fff?guids_data=true&qos_conf=true")["membership"] == "limited"
    assert members(ufm, "0x101") == {"0200000000000101": ("limited", False)}


def test_ports_are_listed_as_ufm_lists_them(site, ufm):
    ports = {row["guid"]: row for row in ufm.get("/resources/ports?sys_type=Computer")}
    assert set(ports) == {f"{each.port_guid():016x}" for each in site.sim.fabric.adapters}
    port, (own,) = ports[guid_of(site.sim, "host9")], site.master().json("nodes", "host9")["nodes"]
    assert port == {"guid": port["guid"], "name": f"{port['guid']}_1", "number": 1, "dname": "1",
                    "systemID": own["guid"][2:], "system_name": "host9", "lid": own["lid"],
                    "physical_state": "Link Up", "logical_state": "Active"}
    assert {row["logical_state"] for row in ufm.get("/resources/ports")} == {"Active", "Down"}


def test_nv_config_manager(ufm):
    third = "0200000000000003"
    assert sorted(ufm.get(PKEYS)) == ["0x100", "0x101", "0x102", "0x7fff"]
    ufm.change("POST", f"{PKEYS}/add", {"pkey": "0x0020", "ip_over_ib": True})
    ufm.change("PUT", f"{PKEYS}/", {"pkey": "0x0020", "guids": [], "memberships": []})
    assert ufm.get(f"{PKEYS}/0x0020") == {"partition": "api_pkey_0x20", "ip_over_ib": True}
    assert "0x20" in ufm.get(PKEYS) and members(ufm, "0x20") == {}

    for guids in ABSENT, [ABSENT[1], third]:
        ufm.change("PUT", f"{PKEYS}/", {"pkey": "0x0020", "guids": guids, "ip_over_ib": True,
                                        "memberships": ["full", "limited"]})
        assert members(ufm, "0x20") == {guids[0]: ("full", False), guids[1]: ("limited", False)}
    ufm.change("PUT", PKEYS, {"pkey": "0x20", "service_level": 1})
    assert len(members(ufm, "0x20")) == 2
    ufm.change("DELETE", f"{PKEYS}/0x0020/guids/{ABSENT[1]},{third}")
    assert ufm.get(f"{PKEYS}/0x20") == {}


def test_a_named_partition_is_made_and_deleted(ufm):
    ufm.change("POST", f"{PKEYS}/add", {"pkey": "0x21", "partition_name": "red", "mtu_limit": None})
    assert ufm.get(f"{PKEYS}/0X21/")["partition"] == "red"
    ufm.change("DELETE", f"{PKEYS}/0x21")
    assert ufm.get(f"{PKEYS}/0x21") == {}


def adding(**fields):
    return {"pkey": "0x30", "guids": ABSENT} | fields


BAD_REQUESTS = [
    ("POST", PKEYS, b"", 400, "not JSON"),
    ("POST", PKEYS, b'{"pkey": "\xff"}', 400, "not JSON"),
    ("POST", PKEYS, b"[" * 100000, 400, "not JSON"),
    ("POST", PKEYS, [], 400, "not a JSON object"),
    ("POST", PKEYS, b" " * (2 ** 20 + 1), 413, "over 1048576 bytes"),
    *(("POST", PKEYS, adding(pkey=pkey), 400, "P_Key") for pkey in (48, "0x0", "0x8030", "", None)),
    ("POST", PKEYS, adding(pkey="0x7fff"), 409, ""),
    ("POST", PKEYS, adding(pkey="0x100"), 409, ""),
    ("POST", PKEYS, adding(guids=[ABSENT[0], "host9"]), 400, '"host9" is not a GUID'),
    ("POST", PKEYS, adding(guids=["0" * 16]), 400, "not a GUID"),
    ("POST", PKEYS, adding(guids=ABSENT[0]), 400, "must be an array"),
    ("POST", PKEYS, adding(guids=ABSENT * 4097), 400, "at most 8192"),
    ("POST", PKEYS, adding(membership="both"), 400, "membership"),
    ("POST", PKEYS, adding(index0="yes"), 400, "index0"),
    ("POST", PKEYS, adding(mtu_limit=3), 400, "mtu_limit"),
    ("POST", PKEYS, adding(rate_limit=7), 400, "rate"),
    ("PUT", PKEYS, adding(memberships=["full"]), 400, "as long as guids"),
    ("GET", f"{PKEYS}?guids_data=perhaps", None, 400, "true or false"),
    ("DELETE", f"{PKEYS}/0x30%00/guids/{ABSENT[0]}", None, 400, "P_Key"),
    ("DELETE", f"{PKEYS}/0x30/guids/", None, 404, "no such path"),
    ("PATCH", PKEYS, None, 405, "GET, POST, PUT"),
]


def test_bad_requests_are_told_why_and_change_nothing(ufm):
    before = ufm.get(f"{PKEYS}?guids_data=true")
    for method, path, body, status, reason in BAD_REQUESTS:
        answer = ufm.ask(method, path, body)
        assert answer.status == status and reason in json.loads(answer.body)["error"], answer
    assert ufm.get(f"{PKEYS}?guids_data=true") == before


def test_nothing_works_without_a_token(standby, token):
    wrong = token[:-1] + ("1" if token[-1] == "0" else "0")
    for header in (None, "", "Basic", token, f"Basic {wrong}", api.basic("ci", wrong),
                   api.basic("other", token), api.basic("ci", "")):
        for path in f"/ufmRest{VERSION}", "/api/v1/status", "/absent":
            answer = api.Client(standby, header).ask("GET", path)
            assert answer.status == 401 and "Basic" in answer.headers["WWW-Authenticate"]


def test_a_read_only_token_reads_until_it_is_revoked(site, standby, token):
    secret = standby.smctl("token", "create", "viewer", "--read-only").stdout.strip()
    clients = [api.Client(node, f"Basic {secret}", "/ufmRestV3") for node in site.nodes]
    assert "already" in standby.smctl("token", "create", "viewer", check=False).stderr
    assert {row["name"]: row["read_only"] for row in standby.json("token", "list")["tokens"]} == {
        "ci": False, "viewer": True}
    for client in clients:
        assert client.ask("POST", PKEYS, adding()).status == 403
        assert client.ask("DELETE", f"{PKEYS}/0x30").status == 403
        assert client.get(f"{PKEYS}/0x30") == {}
    standby.smctl("token", "revoke", "viewer")
    assert [client.ask("GET", VERSION).status for client in clients] == [401, 401]
    assert [row["name"] for row in standby.json("token", "list")["tokens"]] == ["ci"]
    for node in site.nodes:
        kept = node.log().encode() + (node.state_dir / "store.mdb").read_bytes()
        assert secret[4:].encode() not in kept and bytes.fromhex(secret[4:]) not in kept


def parameters(path):
    listed = OPENAPI["paths"][path]["get"].get("parameters", [])
    return {each["name"]: each for each in map(resolved, listed)}


def resolved(item):
    if "$ref" not in item:
        return item
    section, name = item["$ref"].split("/")[2:]
    return OPENAPI["components"][section][name]


def sample_query(path):
    return "&".join(f"{name}={each['example']}".replace("gpu", "host")
                    for name, each in parameters(path).items() if each.get("required"))


def test_the_openapi_file_has_exactly_the_commands_and_parameters_that_are_served(native):
    def help_of(*words):
        return process.run([BIN / "smctl", *words, "--help"]).stdout

    served = {}
    for command in re.findall(r"^  ([a-z][a-z-]*(?: [a-z-]+)?)  ", help_of(), re.M):
        path = "/" + command.replace(" ", "/")
        if native.ask("GET", f"{path}?absent").status != 404:
            usage = help_of(*command.split()).splitlines()[0].partition(command)[2]
            served[path] = {name for name in re.findall(r"[a-z]+", usage.lower())
                            if b"no parameter" not in native.ask("GET", f"{path}?{name}").body}
    assert served == {path: set(parameters(path)) for path in OPENAPI["paths"]}
    for path in "/sweep", "/token/list", "/partition/change", "/config/pull", "/log-level":
        assert native.ask("GET", path).status == 404


TYPES = {dict: {"object"}, list: {"array"}, str: {"string"}, bool: {"boolean"}, float: {"number"},
         int: {"integer", "number"}, type(None): {"null"}}


def check_schema(value, schema, where):
    schema = resolved(schema)
    allowed = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    assert TYPES[type(value)] & set(allowed), where
    for item in value if isinstance(value, list) else []:
        check_schema(item, schema["items"], where)
    for name, inner in schema.get("properties", {}).items() if value is not None else []:
        check_schema(value[name], inner, f"{where} {name}")


def test_answers_are_as_the_openapi_file_says_and_reveal_no_key(site, ufm, native, token):
    answers = [ufm.get("/app/smconf")]
    assert answers[0] == {"subnet_prefix": "0xfe80000000000000", "m_key_per_port": False,
                          **dict.fromkeys(KEYS, "hidden")}
    for path, item in OPENAPI["paths"].items():
        answers.append(native.get(f"{path}?{sample_query(path)}"))
        check_schema(answers[-1],
                     item["get"]["responses"]["200"]["content"]["application/json"]["schema"], path)
    text = json.dumps(answers)
    assert "sm_key" in json.dumps(native.get("/config/show"))
    assert [each for key in KEYS.values() for each in (f"{key:x}", str(key)) if each in text] == []
    assert token[4:] not in text


def test_an_answer_is_what_smctl_prints(standby, native):
    assert native.get("/nodes?filter=type%3Dswitch") == standby.json("nodes", "type=switch")
    assert native.get("/links/?degraded=true") == standby.json("links", "--degraded")
    assert native.get("/topology")["nodes"] == standby.json("topology")["nodes"]
    assert native.ask("GET", "/explain")[:2] == (400, b'{"error":"the parameter port is missing"}')
    assert native.ask("GET", "/explain?port=absent").status == 400


def test_events_can_be_asked_for_by_time_and_by_number(native):
    every = native.get("/events?since=1d")
    first, second = (event["number"] for event in every["events"][:2])
    assert native.get(f"/events?after={first}")["events"][0]["number"] == second
    for query in "since=soon", "since=2999-01-01", "after=x", "follow=true":
        assert native.ask("GET", f"/events?{query}").status // 100 == 4, query


def has_ended(connection):
    poller = select.poll()
    poller.register(connection, select.POLLRDHUP)
    return bool(poller.poll(0))


def test_stalled_connections_give_way_and_first_those_of_a_crowded_address(standby, ufm):
    with contextlib.ExitStack() as stack:
        def stall(source, count):
            return [stack.enter_context(socket.create_connection(api.endpoint(standby), 30,
                                                                 (source, 0)))
                    for _ in range(count)]

        (lone,), crowd = stall("127.0.0.2", 1), stall("127.0.0.3", 140)
        wait_until(lambda: sum(map(has_ended, crowd)) == 12, "the limit of one address")
        assert not has_ended(lone)
        stall("127.0.0.4", 128)
        wait_until(lambda: has_ended(lone), "the limit of all")
        ufm.get(VERSION)


@pytest.mark.long
def test_a_stalled_handshake_and_a_stalled_body_are_dropped(standby, ufm):
    with socket.create_connection(api.endpoint(standby), 30) as silent, \
            contextlib.closing(ufm.connect()) as slow:
        slow.request("POST", f"/ufmRest{PKEYS}", b"{", ufm.headers | {"Content-Length": "100"})
        ufm.get(VERSION)
        assert not has_ended(silent) and not has_ended(slow.sock)
        wait_until(lambda: has_ended(silent) and has_ended(slow.sock), "both to be dropped", 60)


def test_a_connection_serves_many_requests(ufm):
    with contextlib.closing(ufm.connect()) as connection:
        connection.auto_open = False
        connection.connect()
        for method, body, status in ("POST", b" " * 2 ** 21, 413), ("GET", None, 200), (
                "POST", b"{", 400):
            connection.request(method, f"/ufmRest{PKEYS}", body, ufm.headers)
            response = connection.getresponse()
            assert response.status == status and response.read()


def test_changes_outlive_the_master_and_wait_for_its_successor(sim, make_cluster):
    cluster = start(make_cluster(sim))
    old, standbys = cluster.master(), cluster.standbys()
    header = f"Basic {new_token(old, 'ci')}"
    clients = [api.Client(node, header, "/ufmRestV3") for node in standbys]
    guids = [guid_of(sim, host) for host in cluster.free_hosts[:9]]

    def add(index):
        clients[index % 2].change("POST", PKEYS, {"pkey": "0x7", "guids": [guids[index]]})

    assert clients[0].get("/app/smconf").items() >= {
        "m_key": f"{0:#018x}", "sm_key": f"{1:#018x}", "sa_key": f"{1:#018x}"}.items()
    add(0)
    old.kill()
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(1, 9)))
    assert [set(members(client, "0x7")) for client in clients] == [set(guids)] * 2
    assert {host for (host, _), held in grants.pkeys(sim).items() if 0x8007 in held} >= set(
        cluster.free_hosts[:9])
    for node in standbys:
        node.stop()


def test_certificates_are_required_renewed_and_never_fatal(sim, make_cluster):
    node = make_cluster(sim, 1).nodes[0]

    def wait_for_alarm(text):
        wait_until(lambda: any(text in row["text"] for row in node.status()["alarms"]), text)

    def served_name():
        with socket.create_connection(api.endpoint(node), 10) as plain, \
                api.unverified().wrap_socket(plain) as secure:
            return re.search(rb"name-\w{3}", secure.getpeercert(True))[0]

    node.config = "api_listen 192.0.2.1:8443"  # reserved for documentation, and never bound
    node.cluster.start()
    wait_for_alarm("needs api_certificate_file")

    node.config = ""
    files = api.make_certificate(sim.dir / "api", "name-one")
    api.serve(node, files)
    node.reload()
    wait_until(lambda: not node.status()["alarms"], "the API")
    assert served_name() == b"name-one"

    certificate, key = api.make_certificate(sim.dir / "next", "name-two")
    certificate.rename(files[0])
    node.reload()
    wait_for_alarm("cannot use the certificate")
    assert served_name() == b"name-one"
    key.rename(files[1])
    wait_until(lambda: served_name() == b"name-two", "the new certificate")
    wait_until(lambda: not node.status()["alarms"], "the alarm to end")

    process.run(["openssl", "x509", "-in", files[0], "-signkey", files[1], "-days", 0,
                 "-out", certificate])
    certificate.rename(files[0])
    node.reload()
    wait_for_alarm("has expired")
    assert served_name() == b"name-two"
    node.stop()
