"""These tests need Chromium, so they are a stage of their own: ./dev test page."""

import pytest

from browser import Browser


@pytest.fixture(scope="session")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.errors() == []
