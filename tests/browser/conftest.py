import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.steps import WATCH_THE_SOCKET
from tests.support.programs import program

expect.set_options(timeout=45_000)


FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# A test's page is closed before optimising its scripts, or keeping its heap small, could pay.
SHORT_LIVED = (
    "--js-flags=--no-opt --no-memory-reducer --min-semi-space-size=32 --initial-old-space-size=256"
)


@pytest.fixture(scope="package")
def launch():
    # Not for the whole session: Playwright keeps an event loop running on this thread.
    executable = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield lambda: playwright.chromium.launch(
            executable_path=executable, args=[*FLAGS, SHORT_LIVED]
        )


@pytest.fixture(scope="package")
def browser(launch):
    return launch()


@pytest.fixture
def other_page(launch):
    """Of another person, in a browser of their own."""
    with launch() as theirs:
        page = theirs.new_page()
        page.add_init_script(WATCH_THE_SOCKET)
        yield page


@pytest.fixture
def page(browser, request):
    """A page that fails its test on a script error or a request that leaves the machine."""
    context = browser.new_context(viewport={"width": 1440, "height": 1200}, reduced_motion="reduce")
    context.set_default_timeout(45_000)
    # Plotly is then loaded only by a page that has a chart.
    context.add_init_script(
        "Object.defineProperty(navigator.connection, 'saveData', {value: true})"
    )
    context.add_init_script(WATCH_THE_SOCKET)
    problems = []
    context.on("weberror", lambda error: problems.append(error.error))

    context.on("request", lambda sent: problems.extend([sent.url] if _is_stray(sent) else []))
    yield context.new_page()
    if (folder := os.environ.get("SLICEWATCH_TEST_SCREENSHOTS")) and context.pages:
        context.pages[-1].screenshot(path=Path(folder) / f"{request.node.name}.png")
    context.close()
    assert problems == []


def _is_stray(request):
    """Tests name /beacon in users' text, where nothing may fetch it."""
    address = urlsplit(request.url)
    if request.resource_type == "stylesheet" and "/oauth2/" in request.frame.url:
        return False  # the OIDC server's own page names one, whose host this browser can't resolve
    return address.hostname not in (None, "127.0.0.1") or address.path.startswith("/beacon")
