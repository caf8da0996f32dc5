"""Fixtures. One guest serves all of a process's tests, with one site at a time."""

import contextlib

import pytest

from bed import Guest, Site

_open_sites = []


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        with contextlib.suppress(OSError):  # the guest itself may be what failed
            report.sections += [("the guest's logs", site.logs()) for site in _open_sites]


@pytest.fixture(autouse=True)
def no_violation():
    yield
    for site in _open_sites:
        site.check_no_violation()


@pytest.fixture(scope="session")
def guest():
    with Guest() as booted:
        yield booted


@pytest.fixture(scope="session")
def open_site():
    """`with open_site(guest, fabric) as site`, whose violations fail the test."""
    @contextlib.contextmanager
    def opened(guest, fabric=None):
        with Site(guest, fabric) as site:
            _open_sites.append(site)
            try:
                yield site
                site.check_no_violation()
            except Exception:
                print(site.logs())  # of a fixture that failed, whose site is gone by the report
                raise
            finally:
                _open_sites.remove(site)
    return opened


@pytest.fixture
def site(guest, open_site):
    """The mixed-speed fabric, with no host and no manager yet."""
    with open_site(guest) as opened:
        yield opened
