"""The page in headless Chromium."""

import os
import shutil
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness import Node, api, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*", "--window-size=1440,1000"]


def installed(*names: str) -> str:
    paths = [path for name in names if (path := shutil.which(name))]
    assert paths, f"{names[0]} is not installed"
    return paths[0]


class Browser:
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        options.accept_insecure_certs = True
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        driver = installed("chromedriver", "chromium.chromedriver")  # the second is the snap's
        self.driver = webdriver.Chrome(service=Service(driver), options=options)

    def open(self, node: Node, name: str, token: str) -> None:
        """Signs in as the browser's dialog would, and waits for the first data."""
        self.driver.get("{}://{}:{}@{}:{}/".format(
            "https" if "api_certificate_file" in node.config else "http", name, token,
            *api.endpoint(node)))
        self.wait_for("#freshness", f"Live from {node.name}")

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are shown, at one moment."""
        texts: list[str] = self.run("""
            return [...document.querySelectorAll(arguments[0])]
                .filter(each => each.getClientRects().length)
                .map(each => (each.innerText ?? each.textContent).replace(/\\s+/g, " "))""",
                                    selector)
        return texts

    def wait_for(self, selector: str, *parts: str) -> str:
        """The text of an element that has all the parts."""
        def found() -> list[str]:
            return [text for text in self.texts(selector) if all(part in text for part in parts)]
        try:
            return wait_until(found, f"{selector} to say {parts}")[0]
        except AssertionError as failure:
            raise AssertionError(f"{failure}; it says {self.texts(selector)}") from None

    def click(self, selector: str, part: str = "") -> None:
        """With the mouse, so the element must not be covered."""
        self.wait_for(selector, part)
        self.run("""return [...document.querySelectorAll(arguments[0])]
                        .find(each => each.textContent.includes(arguments[1]))""",
                 selector, part).click()

    def type(self, selector: str, keys: str) -> None:
        field = self.driver.find_element("css selector", selector)
        field.clear()
        field.send_keys(keys)

    def errors(self) -> list[str]:
        """Since the last call: exceptions and breaches of the policy, but not failed requests."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"]
