"""What a user does in the dashboard."""

import os
from pathlib import Path

from playwright.sync_api import expect

FOLLOW = """link => {
    history.pushState({}, "", link);
    dispatchEvent(new PopStateEvent("popstate"));
}"""

#: Notes when the page asks for a draw (protobuf field 11), and when the server next speaks.
WATCH_THE_SOCKET = """{
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (message) {
        if (message[0] === 0x5a) window.askedAt = performance.now();
        this.onmessage ??= () => (window.heardAt = performance.now());
        send.call(this, message);
    };
}"""
# A request for a fragment that is gone is never answered, hence the last term.
_IS_ANSWERED = """() => {
    const [now, asked, heard] = [performance.now(), window.askedAt ?? -1, window.heardAt ?? 0];
    const isIdle = document.querySelector('[data-test-script-state="notRunning"]');
    return isIdle && (heard > asked ? now - heard > 60 : now - asked > 5000);
}"""


def settle(page):
    """Waits for Streamlit to finish drawing, so that a click does not land on a stale widget."""
    page.wait_for_timeout(300)  # some widgets wait before they send
    page.wait_for_function(_IS_ANSWERED, polling=25)
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)  # a widget's script is on its way


def choose(page, label, option):
    page.get_by_role("combobox", name=label).scroll_into_view_if_needed()  # a scroll closes it
    settle(page)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).first.click()
    settle(page)


def press(page, name):
    settle(page)
    page.get_by_role("button", name=name).first.click()


def press_twice(page, name, milliseconds=120):
    """Slowly enough for the second click to meet the page that the first one has drawn."""
    settle(page)
    page.get_by_role("button", name=name).locator("visible=true").last.click()
    page.wait_for_timeout(milliseconds)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def go_to(page, name):
    settle(page)
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()


def open_link(page, link):
    """As Back does, which spares loading the dashboard again."""
    if page.url == "about:blank":
        page.goto(link)
    else:
        settle(page)
        page.evaluate(FOLLOW, link)
    settle(page)


def sees(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()


def download(page, name):
    with page.expect_download() as started:
        press(page, name)
    return started.value.suggested_filename, Path(started.value.path()).read_text("utf-8-sig")


def fill(page, label, text):
    settle(page)
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).blur()


def switch_to(page, name):
    settle(page)
    page.get_by_role("radio", name=name, exact=True).click()


def photograph(page, name):
    if folder := os.environ.get("SLICEWATCH_TEST_SCREENSHOTS"):
        settle(page)
        page.screenshot(path=Path(folder) / f"{name}.png")


def upload(page, path):
    settle(page)
    page.locator("input[type=file]").first.set_input_files(path)
    sees(page, Path(path).name)
