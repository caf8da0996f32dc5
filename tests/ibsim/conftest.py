"""Fixtures. What they start ends with the test, and its logs are shown if the test fails."""

import pytest

from harness import SHARED, Cluster, Host, Simulator, generate
from harness.cluster import FAILOVER_TIMEOUT_MS

_open_simulators = []


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        report.sections += [("process logs", sim.logs()) for sim in _open_simulators]


def _simulators():
    made = []

    def make(fabric=None, **options):
        made.append(Simulator(fabric or generate.mixed(), **options))
        _open_simulators.append(made[-1])
        return made[-1]

    try:
        yield make
        for sim in made:
            sim.check_no_crash()
    finally:
        for sim in made:
            _open_simulators.remove(sim)
            sim.close()


@pytest.fixture
def make_sim():
    """make_sim(fabric) starts a simulator."""
    yield from _simulators()


@pytest.fixture(scope="module")
def make_module_sim():
    """The same, for fixtures that a file's tests share."""
    yield from _simulators()


@pytest.fixture
def sim(make_sim):
    """The mixed-speed fabric, with no subnet manager yet."""
    return make_sim()


@pytest.fixture(scope="session")
def make_cluster():
    """make_cluster(sim, size, config) prepares a cluster; its start() runs it."""
    return lambda sim, size=3, config="": Cluster(
        sim, size, config if "failover_timeout_ms" in config
        else f"failover_timeout_ms {FAILOVER_TIMEOUT_MS}\n{config}")


@pytest.fixture
def cluster(sim, make_cluster):
    """Three settled nodes on `sim`."""
    return make_cluster(sim).start()


@pytest.fixture(scope="module")
def shared_cluster(make_module_sim, make_cluster):
    """Three settled nodes for all of a file's tests, which must leave them so."""
    return make_cluster(make_module_sim()).start()


@pytest.fixture
def host(sim):
    """A Linux-like client on `sim`."""
    return Host(sim)


@pytest.fixture(scope="session")
def shared():
    """The folder of real fabrics and configuration files beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip(f"{SHARED} is absent")
    return SHARED
