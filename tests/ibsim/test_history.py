"""`smctl events`, on real processes."""

import datetime
import os
import subprocess

import pytest

from harness import BIN, SOURCE, process, release, wait_until


def test_what_changed_since_yesterday_survives_the_master(sim, cluster):
    old, standby = cluster.master(), cluster.standbys()[0]
    wait_until(lambda: standby.json("events", "kind=takeover")["events"], "the first takeover")
    sim.unlink("spine2")
    sim.unlink("host12")
    old.kill()
    wait_until(lambda: standby.json("events", "host12")["events"], "the host's event")
    wait_until(lambda: len(standby.json("events", "kind=takeover")["events"]) == 2, "the takeover")

    text = standby.smctl("events", "--since", "1d").stdout
    assert text.count('switch gone: "spine2", with 4 links to 4 switches') == 1
    assert text.count("spine2") == 1
    assert f"{old.name} died (from the old master's last sign of life: noticed +" in text

    assert "No events since 2020-01-31 00:00:00.\n" == standby.smctl(
        "events", "nobody", "--since", "2020-01-31").stdout

    # A date is in the operator's zone, which here is 14 hours ahead.
    ahead = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=14)))
    since = f"{ahead - datetime.timedelta(minutes=10):%F %R}"
    asked = [subprocess.run([BIN / "smctl", "--socket", standby.socket, "events", "--since", since],
                            env={**os.environ, "TZ": zone}, capture_output=True, text=True)
             for zone in ("XXX-14", "UTC")]
    assert "spine2" in asked[0].stdout
    assert asked[1].returncode == 64 and "in the future" in asked[1].stderr


@pytest.mark.long
def test_the_released_build_shows_incidents_and_adds_its_own_events(sim, make_cluster):
    if not release.is_in_history():
        pytest.skip(f"the released commit {release.COMMIT} is not in this checkout's git history")
    cluster = make_cluster(sim, 2)
    new, old = cluster.nodes
    old.smd = release.programs() / "smd"
    if cluster.start().master() is old:
        old.smctl("handover", new.name)
    assert cluster.wait_settled() is new
    sim.unlink("spine2")
    wait_until(lambda: old.json("events", "switch gone")["events"], "the event on the old node")
    assert "too old" in old.smctl("events", "--since", "1d", check=False).stderr
    assert f"{old.name} cannot apply it" in new.smctl("events", "--since", "1d").stdout

    new.smctl("handover", old.name)
    wait_until(lambda: new.json("events", f"{old.name} is now master,kind=log")["events"], "news")
    for node in cluster.nodes:
        shown = process.run([release.programs() / "smctl", "--socket", node.socket, "events"])
        assert shown.stdout.count('switch gone: "spine2"') == 1


def test_dev_gives_help_without_building(tmp_path):
    (tmp_path / "dev").write_bytes((SOURCE / "dev").read_bytes())
    (tmp_path / "tests").symlink_to(SOURCE / "tests")
    for words in (["demo"], ["demo", "--linux"], ["bench"], ["bench", "model"], ["test"], ["fuzz"]):
        done = subprocess.run(["bash", tmp_path / "dev", *words, "--help"], check=True,
                              capture_output=True, text=True)
        assert done.stdout.startswith("usage: ") and not done.stderr, words
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dev", "tests"]
