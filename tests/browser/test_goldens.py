import csv
import io
import json
import re
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from slicewatch.store import providers, suites
from slicewatch.suites import editing
from tests.browser.steps import (
    choose,
    download,
    fill,
    go_to,
    photograph,
    press,
    sees,
    settle,
    switch_to,
)
from tests.support.files import echo_cases, write_suite_in_store
from tests.support.programs import cli_json, dashboard, stored_bytes
from tests.support.provider import Answer

KEY = "sk-typed-0123456789abcdef"
MODEL_LOADING = 300_000


@pytest.mark.xdist_group("cosine")
def test_from_an_empty_store_to_drift_and_an_export(page, provider, monkeypatch):
    def answer(call):
        return (
            "Arr, hoist the sails!" if "pirate" in call.prompt else "The capital of Italy is Rome."
        )

    provider.answer = answer
    frames = []
    page.on(
        "websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame))
    )
    with dashboard() as address:
        page.goto(f"{address}/settings")
        choose(page, "Kind", "OpenAI-compatible")
        fill(page, "Address", provider.address + "/v1")
        fill(page, "Key", KEY)
        press(page, "Save provider")
        press(page, "Test connection to local")
        sees(page, 'Connected to "local". It has 1 model: small')
        expect(page.get_by_label("Key", exact=True)).to_have_value("")
        photograph(page, "settings")

        go_to(page, "Goldens")
        fill(page, "Name", "capitals")
        fill(page, "Prompt", "What is the capital of {{country}}?")
        photograph(page, "new-suite")
        press(page, "Create suite")
        fill(page, "country", "Italy")
        fill(page, "Expected output", "Rome is the capital of Italy.")
        sees(page, "change none of its facts")
        expect(page.get_by_label("Pass mark")).to_have_value("85")
        press(page, "Save and run")
        sees(page, "… running")
        photograph(page, "running")
        expect(page.get_by_text("✓ passed")).to_be_visible(timeout=MODEL_LOADING)
        expect(page.locator(".tile", has_text="Similarity")).to_contain_text("99.")
        photograph(page, "result")

        press(page, "All cases")
        switch_to(page, "Prompt")
        fill(page, "Prompt", "Hum about {{contry}}.")
        press(page, "Save prompt")
        sees(page, "Saved the prompt.")
        sees(page, "The prompt uses {{contry}}, but no case has a value")
        photograph(page, "prompt-misspelt")
        fill(page, "Prompt", "A slip")
        press(page, "Discard unsaved changes")
        expect(page.get_by_role("button", name="Discard")).to_have_count(0)
        settle(page)
        expect(page.get_by_label("Prompt", exact=True)).to_have_value("Hum about {{contry}}.")
        fill(page, "Prompt", "Talk like a pirate about {{country}}.")
        switch_to(page, "Cases")
        sees(page, "Run all")
        switch_to(page, "Prompt")
        sees(page, "Discard unsaved changes")
        photograph(page, "prompt-unsaved")
        switch_to(page, "Scoring")
        press(page, "Save scoring")
        sees(page, "Saved the scoring.")
        switch_to(page, "Prompt")
        press(page, "Save prompt")
        expect(page.locator("ins", has_text="pirate")).to_be_visible()
        photograph(page, "prompt")
        switch_to(page, "Cases")
        sees(page, "edited since")
        photograph(page, "cases-edited")
        press(page, "Run all")
        expect(page.get_by_text("✗ 1 failed")).to_be_visible(timeout=MODEL_LOADING)
        photograph(page, "cases")

        go_to(page, "Regressions")
        expect(page.get_by_text(re.compile(r"local/small has drifted most: \+\d"))).to_be_visible()
        photograph(page, "regressions")
        name, content = download(page, "Download CSV")
        assert re.fullmatch(r"regressions-30d-\d{4}-\d\d-\d\d\.csv", name)
        (row,) = csv.DictReader(io.StringIO(content))
        assert (row["passed"], row["failed"], row["state"]) == ("1", "1", "mixed")
        assert float(row["drift"]) > 0

        provider.answer = lambda call: Answer(f"bad key {call.headers['authorization']}", 401)
        go_to(page, "Goldens")
        press(page, "Run Italy")
        sees(page, "bad key Bearer [hidden key]")
        sees(page, "! 1 error")
        switch_to(page, "Export")
        with page.expect_download() as started:
            press(page, "Download the suite")
        zipfile.ZipFile(started.value.path()).extractall("out")
        photograph(page, "export")

    exported = b"".join(file.read_bytes() for file in Path("out").iterdir())
    assert any(b"[hidden key]" in frame for frame in frames)
    assert KEY.encode() not in b"".join([*frames, stored_bytes(), exported])
    assert provider.calls[1].headers["authorization"] == f"Bearer {KEY}"
    provider.answer = answer
    monkeypatch.setenv("LOCAL_API_KEY", KEY)
    in_ci = cli_json("run", "out/suite.yaml", "--target", "local/small", "--db", "ci.db")
    assert in_ci["manifest"] == cli_json("runs")["runs"][0]["manifest"]


def test_import_edit_tag_archive_and_accept(page, provider, workspace):
    store = workspace._context
    providers.save(store, "local", address=provider.address + "/v1")
    write_suite_in_store(store, "mine", [])
    Path("sheet.csv").write_text(
        "My sheet\n\nid;![](/beacon.png);Answer;Team\na;one;one;x\nb;twö;2;y\n", "cp1252"
    )
    with dashboard() as address:
        page.goto(f"{address}/goldens?view=import")
        page.locator("input[type=file]").set_input_files("sheet.csv")
        sees(page, "Encoding")
        choose(page, "Encoding", "windows-1252")
        sees(page, "twö")
        sees(page, 'there is no "q" column')
        for column, meaning in (
            ("beacon", "variable {{q}}"),
            ("Answer", "expected"),
            ("Team", "tag:team"),
        ):
            settle(page)
            page.get_by_role("combobox", name=column).fill(meaning)
            page.get_by_role("option", name=meaning, exact=True).click()
        sees(page, "Ready to import: 2 new")
        photograph(page, "import")
        press(page, "Import 2 cases")
        sees(page, "○ 2 never run")

        choose(page, "Slice", "team=y")
        press(page, "This case")
        fill(page, "Tag", "lang=it")
        press(page, "Tag 1 case")
        press(page, "Tag them")
        sees(page, "Tagged 1 case")
        settle(page)
        page.get_by_role("link", name="twö", exact=True).click()
        fill(page, "q", "due")
        settle(page)
        page.get_by_text("Edit the variables as JSON").click()
        expect(page.get_by_label("Variables", exact=True)).to_have_value(
            json.dumps({"q": "due"}, indent=2)
        )
        fill(page, "Variables", '{"q": "zwei"}')
        press(page, "Add a check")
        fill(page, "Against", "sorry")
        settle(page)
        page.get_by_text("Must not").click()
        press(page, "Save and run")
        sees(page, "Choose a model")
        page.get_by_role("combobox", name="Model").fill("typed-in")
        page.get_by_role("option", name="typed-in").click()
        press(page, "Save and run")
        sees(page, "✗ failed")
        photograph(page, "checks")
        press(page, "Accept as the expected output")
        sees(page, "That answer is now the expected output")
        settle(page)
        expect(page.get_by_label("Expected output", exact=True)).to_have_value("zwei")
        press(page, "Duplicate")
        sees(page, "This is the copy")
        press(page, "Archive")
        choose(page, "Status", "archived")
        press(page, "Restore zwei")
        sees(page, "No case matches")
    edited = suites.current(store, "mine").cases[1]
    assert (edited.variables, edited.slices) == ({"q": "zwei"}, ("all", "lang=it", "team=y"))
    assert [check.document() for check in edited.checks] == [
        {"type": "contains", "value": "sorry", "negate": True}
    ]
    assert [call.body["model"] for call in provider.calls] == ["typed-in"]
    assert len(suites.current(store, "mine").cases) == 3


def test_a_draft_survives_leaving_and_someone_elses_edit(page, workspace):
    store = workspace._context
    write_suite_in_store(store, "mine", echo_cases(1))
    with dashboard() as address:
        page.goto(f"{address}/goldens?suite=mine&case=c0")
        settle(page)
        page.get_by_label("q", exact=True).fill("typed")
        go_to(page, "Runs")
        go_to(page, "Goldens")
        settle(page)
        page.get_by_role("link", name="q0").click()
        expect(page.get_by_label("q", exact=True)).to_have_value("typed")
        page.once("dialog", lambda warning: warning.dismiss())
        page.evaluate("location.reload()")
        expect(page.get_by_label("q", exact=True)).to_have_value("typed")
        press(page, "Discard unsaved changes")
        settle(page)
        expect(page.get_by_label("q", exact=True)).to_have_value("q0")
        fill(page, "Expected output", "my edit")
        editing.tag_cases(store, "mine", ["c0"], "team=x")
        settle(page)
        (save := page.get_by_role("button", name=re.compile("Save$"))).click()
        sees(page, "Someone else changed this case")
        assert suites.current(store, "mine").cases[0].expected == "q0"
        settle(page)
        save.click()
        sees(page, "Saved.")
    (case,) = suites.current(store, "mine").cases
    assert (case.variables, case.expected) == ({"q": "q0"}, "my edit")
