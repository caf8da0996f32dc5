"""What the tests on ibsim and on Linux share."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "long" in item.keywords and not config.getoption("--long", False):
            item.add_marker(pytest.mark.skip(reason="runs with --long"))
