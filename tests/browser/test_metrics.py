"""A plugin's scorer as a metric, and a heat map of many."""

from pathlib import Path

from playwright.sync_api import expect

from slicewatch.clock import now
from tests.browser.steps import fill, open_link, photograph, press, press_twice, sees
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.plugin import install_plugin
from tests.support.programs import SLICEWATCH, cli, cli_json, dashboard

NAMES = ["helpfulness", "tone", "citation_accuracy", "recall@5", "ndcg@10", "brevity"]
NAMES += ["politeness", "on topic", "format", "no_pii", "reading level", "completeness"]
CLIPPED = """cells => cells.filter(
    each => each.scrollWidth > each.clientWidth || each.getBoundingClientRect().right > innerWidth
).map(each => each.textContent)"""


def many_metrics(workspace):
    cases = [c | {"tag:topic": f"subject-{n // 15}"} for n, c in enumerate(echo_cases(80 * 15))]

    def answers(fall):
        return [
            {"id": case["id"], "output": case["expected"], "cost": 0.002, "latency_ms": 80}
            | {f"score:{name}": 0.9 - fall * (n // 15 == 7 * at) for at, name in enumerate(NAMES)}
            for n, case in enumerate(cases)
        ]

    metrics = {name: {"type": "recorded", "graded": True} for name in NAMES}
    suite = write_recorded_suite(cases, answers(0), answers(0.6), name="many", metrics=metrics)
    return workspace.gate(suite, baseline="old", target="new")


def test_metrics_from_a_plugin_to_a_wide_heat_map(page, workspace, tmp_path, monkeypatch):
    wide = many_metrics(workspace)
    monkeypatch.setenv("PYTHONPATH", str(install_plugin(tmp_path)))
    targets = {"loud": {"shout": "q", "marks": 2}}
    suite = write_suite(echo_cases(2), "own", name="own", targets=targets)
    Path("day.chatlog").write_text(f"{now().isoformat()}|Why?|Because.\n")
    imported = cli("traces", "import", "day.chatlog", "--suite", suite, command=SLICEWATCH)
    assert "1 trace" in imported.stdout, imported.stderr
    with dashboard() as address:
        page.goto(f"{address}/goldens?suite=own&view=scoring")
        sees(page, 'The plugin behind "faulty" (slicewatch_extras:missing) can\'t be loaded')
        press(page, "Add a metric")
        press(page, "Save scoring")
        sees(page, "can't name a metric")
        fill(page, "Name", "short")
        page.get_by_role("combobox", name="Scorer").fill("brief")
        page.get_by_role("option", name="brief").click()
        sees(page, "The answer has at most this many words.")
        fill(page, "Words", "0")
        photograph(page, "scoring-plugin")
        press_twice(page, "Save scoring")
        expect(page.get_by_role("table", name="Scorers")).to_contain_text("brief")
        run = cli_json("run", "own", "-t", "loud", "--repeats", 1, command=SLICEWATCH)["run"]
        open_link(page, f"{address}/runs?run={run}")
        page.get_by_text("Q0!!").first.click()
        sees(page, "has 1 words")

        open_link(page, f"{address}/releases?release={wide.release}")
        heat = page.get_by_role("table", name="Slices by dimension")
        expect(heat.locator("a")).to_have_count(81 * 15)
        photograph(page, "heat-map-dense")
        assert heat.locator("a, thead div").evaluate_all(CLIPPED) == []
        heat.get_by_role("link", name="topic=subject-7, tone: regressed").click()
        sees(page, "tone on topic=subject-7 fell from 90.0 to 30.0")
