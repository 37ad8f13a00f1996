import json
from pathlib import Path

import httpx
from playwright.sync_api import expect

from slicewatch.judges import audit_set
from slicewatch.store import alerts
from tests.browser.steps import fill, go_to, open_link, photograph, press, sees, settle, switch_to
from tests.support.identity import identity_provider, nginx
from tests.support.judged import JudgedSuite
from tests.support.programs import cli, cli_json, dashboard, free_port, wait_until
from tests.support.receiver import receiver

ROLES = {"admin": ["admin@a.test"], "rater": ["rater@a.test"], "viewer": ["*@a.test"]}
PEOPLE = ["admin@a.test", "rater@a.test", "viewer@a.test", "stranger@b.test"]


def sign_in(page, address, email):
    page.context.clear_cookies()
    page.goto(address)
    press(page, "Sign in")
    page.get_by_role("button", name=email).first.click()
    sees(page, "Sign out")


def test_each_role_sees_and_does_only_its_own(page, workspace, provider, monkeypatch):
    judged, port, behind = JudgedSuite(provider), free_port(), free_port()
    judged.broken = True
    release = workspace.gate(judged.file, target="t")
    cli("audit", "draw", release.candidate.run, "--name", "drawn", "--dimension", "task")
    monkeypatch.setenv("CLIENT_SECRET", "secret")
    with identity_provider(PEOPLE) as issuer:
        settings = {
            "address": f"http://127.0.0.1:{port}",
            "issuer": issuer,
            "client_id": "slicewatch",
            "client_secret_env": "CLIENT_SECRET",
            "roles": ROLES,
        }
        Path("sign-in.yaml").write_text(json.dumps(settings))
        address = settings["address"]
        with nginx(port, behind), dashboard("--sign-in", "sign-in.yaml", verb="serve", port=behind):
            frames = []
            page.on(
                "websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f))
            )
            deep_link = f"{address}/releases?release={release.release}"
            page.goto(deep_link)
            sees(page, "Sign in with your")
            photograph(page, "sign-in")
            sign_in(page, address, "stranger@b.test")
            sees(page, "has no role here")
            as_a_rater(page, address, deep_link, workspace._context)
            assert frames
            assert not any(b"Blocked" in frame or b"strict" in frame for frame in frames)
            as_a_viewer(page, address, deep_link)
            as_an_admin(page, address, deep_link, workspace._context)
            sign_out_everywhere(page, address)


def sign_out_everywhere(page, address):
    go_to(page, "Settings")
    switch_to(page, "Store")
    with page.expect_download() as backup:
        press(page, "Download a backup")
    cookies = {each["name"]: each["value"] for each in page.context.cookies()}

    def status(**options):
        return httpx.get(backup.value.url, trust_env=False, **options).status_code

    assert (status(), status(cookies=cookies)) == (403, 200)
    other = page.context.new_page()
    other.goto(f"{address}/settings")
    sees(other, "Add a provider")
    press(page, "Sign out")
    sees(other, "You have signed out")
    assert status(cookies=cookies) == 403


def as_a_rater(page, address, deep_link, store):
    sign_in(page, address, "rater@a.test")
    expect(page.get_by_test_id("stSidebarNav").get_by_role("link")).to_have_count(0)
    page.goto(deep_link)
    sees(page, "A rater can't open this page")
    for closed in ("settings", "calibration"):
        open_link(page, f"{address}/{closed}")
        sees(page, "A rater can't open this page")
    page.goto(f"{address}/?audit=drawn&rater=rater-2&view=progress")
    press(page, "Start labelling")
    sees(page, "[bad]")
    photograph(page, "rater")
    page.keyboard.press("1")
    wait_until(lambda: audit_set.load(store, "drawn").labels["rater@a.test"])
    page.goto(f"{address}/labelling?audit=drawn")
    sees(page, "1 done")
    expect(page.get_by_role("dialog")).to_have_count(0)


def as_a_viewer(page, address, deep_link):
    sign_in(page, address, "viewer@a.test")
    page.goto(deep_link)
    sees(page, "Blocked in smoke")
    expect(page.get_by_role("button", name="Decide again").first).to_be_disabled()
    expect(page.get_by_role("link", name="Settings")).to_have_count(0)
    go_to(page, "Goldens")
    expect(page.get_by_role("table", name="Cases")).to_be_visible()
    expect(page.get_by_role("table", name="Cases").get_by_role("button")).to_have_count(0)


def as_an_admin(page, address, deep_link, store):
    sign_in(page, deep_link, "admin@a.test")
    expect(page).to_have_url(deep_link)
    press(page, "Review")
    fill(page, "Reason", "Known")
    press(page, "Override")
    sees(page, "admin@a.test: Known")
    assert cli_json("log")["events"][0]["who"] == "admin@a.test"
    go_to(page, "Settings")
    switch_to(page, "Schedules")
    press(page, "Save schedule")
    sees(page, "Scheduled gate:tiny:t")
    photograph(page, "settings-schedules")
    switch_to(page, "API tokens")
    fill(page, "Name", "ci")
    press(page, "Create token")
    sees(page, "Copy the token now")
    assert {each["who"] for each in cli_json("log")["events"][:3]} == {"admin@a.test"}
    switch_to(page, "Store")
    photograph(page, "settings-store")
    switch_to(page, "Alerts")
    with receiver() as server:
        fill(page, "Address, if not the usual one", server.address)
        fill(page, "Routing key", "key")
        press(page, "Save channel")
        press(page, "Send a test")
        sees(page, "took the test")
        photograph(page, "settings-alerts")
        server.answer = lambda _: (400, b"unknown key")
        alerts.settle(store, "job x", "A job failed.")
        wait_until(lambda: alerts.undelivered(store)[0][0].error)
    go_to(page, "Overview")
    sees(page, "HTTP 400 unknown key")
    photograph(page, "overview-alerts")
    press(page, "Resolve")
    settle(page)
    assert alerts.open_alerts(store) == []
