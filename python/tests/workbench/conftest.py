"""The workbench in real browsers, against the `outweigh` command on PATH."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import time
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from pages import GRAPH, GRAPH_RULES, ROUTER, ROUTER_RULES, SHOP_FILES, expect

PATIENCE_MS = 20_000
PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
# Playwright's own profile already turns off updates and reports. The tests need no host's name.
FIREFOX_OFFLINE = {
    "network.captive-portal-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "toolkit.telemetry.enabled": False,
}


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


@dataclass
class Server:
    url: str
    folder: Path
    process: subprocess.Popen

    def post(self, path, **body):
        request = urllib.request.Request(
            f"{self.url}/v1/policies/{path}", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        # No proxy from the environment: this is loopback.
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as answer:
            return json.load(answer)

    def decide(self, session="chat", **state):
        return self.post("router/decide", state=state, session=session)["id"]


@pytest.fixture
def serve(tmp_path):
    command = shutil.which("outweigh") or missing("the outweigh command")
    files = {
        "router.yaml": ROUTER,
        "router.rhai": ROUTER_RULES,
        "notes.yaml": GRAPH,
        "notes.rhai": GRAPH_RULES,
    }

    def start(policies=("router", "notes"), more_files=None, store=True, token=None):
        for name, text in (files | SHOP_FILES | (more_files or {})).items():
            (tmp_path / name).write_text(text)
        arguments = [command, "serve", *(f"{name}.yaml" for name in policies), "--port", "0"]
        arguments += ["--store", "journal.db"] if store else []
        environment = {name: value for name, value in os.environ.items() if name != "OUTWEIGH_TOKEN"}
        environment |= {"OUTWEIGH_TOKEN": token} if token else {}
        log = tmp_path / "server.log"
        with log.open("w") as errors:
            process = subprocess.Popen(arguments, cwd=tmp_path, env=environment, stderr=errors)
        running.callback(process.wait)
        running.callback(process.kill)
        deadline = time.monotonic() + 20
        while not (found := re.search(r"Listening on (http://127\.0\.0\.1:\d+)\D", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        return Server(found[1], tmp_path, process)

    with contextlib.ExitStack() as running:
        yield start


def launch(playwright, name):
    """Starts the browser that is installed. Playwright drives a stock Firefox through WebDriver BiDi."""
    path = next(filter(None, map(shutil.which, PROGRAMS[name])), None) or missing(name)
    if name == "chromium":
        return playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=path, firefox_user_prefs=FIREFOX_OFFLINE
    )


@pytest.fixture(scope="session", params=PROGRAMS)
def browser(request):
    """One window for all tests, since a window is slow to open. Each has its own tab and origin."""
    if expect is None:
        missing("playwright")
    from playwright.sync_api import sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = launch(playwright, request.param)
        window = browser.new_context(viewport={"width": 1280, "height": 900})
        window.set_default_timeout(PATIENCE_MS)
        window.clock.install()
        window.new_page()  # Closing the last tab would close the window.
        yield window
        browser.close()


@dataclass
class Watch:
    """What a page did. Chromium logs each failed request, so a test names the failures that it causes."""

    expected: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    requests: list = field(default_factory=list)


@pytest.fixture
def watch():
    return Watch()


@pytest.fixture
def visit(browser, serve, watch):
    """Opens the workbench, and afterwards holds every test to no errors and no outside requests."""
    page = browser.new_page()
    page.on("console", lambda message: message.type == "error" and watch.errors.append(message.text))
    page.on("pageerror", lambda error: watch.errors.append(str(error)))
    page.on("request", lambda request: watch.requests.append(request))
    origins = set()

    def open_page(server, route=""):
        origins.add(f"{server.url}/")
        page.goto(f"{server.url}/#{route}")
        return page

    yield open_page
    page.close()
    assert [error for error in watch.errors if not any(it in error for it in watch.expected)] == []
    assert [it.url for it in watch.requests if not it.url.startswith(tuple(origins))] == []
