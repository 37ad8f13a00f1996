"""Whatever is done in whatever order, all pages, alerts and files agree on each candidate."""

import json
import random
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle

import pytest

from slicewatch import InputError, gate, monitoring, reports
from slicewatch.disk.git import _BRANCH_VARIABLES
from slicewatch.model.figures import MARKS
from slicewatch.store import alerts
from tests.integration.pages.app import text, visit
from tests.support.files import write_suite
from tests.support.provider import Answer
from tests.support.sliced import sliced_cases
from tests.support.team import git

#: How often each step is taken.
ROUNDS = 3
GRAVEST_FIRST = ["block", "hold", "overridden", "pass"]
#: Of 40 cases in two slices, how many of the first slice's fail. None is a run of errors.
FAILING = [8, 0, None, 14]


@dataclass
class Candidate:
    """What a person who had watched it all would say."""

    target: str
    on_main: bool
    verdicts: dict = field(default_factory=dict)
    overridden: set = field(default_factory=set)

    @property
    def release(self):
        return [*self.verdicts][-1]

    @property
    def word(self):
        verdict = self.verdicts[self.release]
        is_covered = verdict != "pass" and {verdict, "block"} & self.overridden
        return "overridden" if is_covered else verdict


class Team:
    def __init__(self, workspace, provider, seed):
        self.workspace, self.provider, self.draw = workspace, provider, random.Random(seed)
        self.ctx, self.candidates, self.failing = (
            workspace._context,
            {},
            cycle(FAILING),
        )

    def gate(self, target="a", branch="main"):
        git("checkout", "-B", branch)
        self.answer(next(self.failing))
        release = self.workspace.gate("tiny", target=target, reuse=False)
        git("checkout", "main")
        self.candidates[release.candidate.run] = Candidate(target, branch == "main")
        self.note(release)
        if branch == "main":
            monitoring.alerts.after_scheduled_gate(self.ctx, release)

    def gate_a_second_target(self):
        self.gate("b")

    def gate_a_branch(self):
        self.gate(branch="side")

    def decide_again(self):
        self.note(self.workspace.get_release(gate.api.decide_again(self.ctx, self.any()[1])))

    def override(self):
        candidate, release = self.any(stopped=True)
        with suppress(InputError):  # it passed, or a block has taken its place
            self.workspace.override(release, name="me", reason="A hotfix")
            candidate.overridden.add(candidate.verdicts[release])

    def review(self):
        with suppress(InputError):
            self.workspace.review(self.any(True)[1], real=self.draw.random() < 0.5, name="me")

    def promote(self):
        candidate, release = self.any()
        with suppress(InputError):
            self.workspace.promote(release, repeats=1)
            assert candidate.word in ("pass", "overridden")

    def pin(self):
        self.answer(0)
        self.workspace.pin_baseline("tiny", target="a", repeats=1, reuse=False)

    def change_a_threshold(self):
        suite = self.ctx.find("tiny").suite
        values = {"max_drop.task": self.draw.choice([0.02, 0.9])}
        gate.thresholds.save(
            self.ctx, "tiny", gate.thresholds.changed(suite, suite.definition.gate, values)
        )
        self.decide_again()

    def answer(self, failing):
        wrong = {each["q"] for each in sliced_cases(2, 20)[: failing or 0]}
        said = lambda call: "wrong" if call.prompt in wrong else call.prompt  # noqa: E731
        self.provider.answer = (lambda _: Answer("no", 400)) if failing is None else said

    def note(self, release):
        self.candidates[release.candidate.run].verdicts[release.release] = release.verdict

    def any(self, stopped=False):
        every = [(each, name) for each in self.candidates.values() for name in each.verdicts]
        stops = [(each, name) for each, name in every if stopped and each.verdicts[name] != "pass"]
        return self.draw.choice(stops or every)


def standings_on(page):
    return re.findall(r'data-run="([^"]+)" data-standing="(\w+)"', page)


def first_tone(page):
    return re.search(r'class="banner (\w+)', page)[1]


def check(team):
    expected = {run: each.word for run, each in team.candidates.items()}
    latest = {each.target: each.word for each in team.candidates.values() if each.on_main}
    gravest = min(latest.values(), key=GRAVEST_FIRST.index)
    candidate, release = team.any()
    pages = {
        name: text(visit(name)) for name in ("overview", "gate", "runs", "drift", "regressions")
    }
    pages["releases"] = text(visit("releases", release=release))
    for name in ("overview", "gate", "runs", "releases"):
        shown = standings_on(pages[name])
        assert shown == [(run, expected[run]) for run, _ in shown], name
        assert shown or name in ("gate", "runs")
    stopped = {run for run, word in expected.items() if word != "pass"}
    assert len(stopped & dict(standings_on(pages["gate"])).keys()) >= min(len(stopped), 6)
    assert standings_on(pages["overview"])[0][1] == gravest
    assert (first_tone(pages["releases"]) == "good") == (candidate.word == "pass")
    assert f"{MARKS[candidate.word]} {candidate.word}" in text(
        visit("audit", view="receipts", release=release)
    )
    if gravest != "pass":
        assert "good" not in (first_tone(pages["overview"]), first_tone(pages["regressions"]))
        assert re.search(r'class="tile light (\w+)', pages["drift"])[1] != "good"
    for alert in alerts.open_alerts(team.ctx):
        assert latest[json.loads(alert.cause.partition(" ")[2])[1]] in ("block", "hold")
    files = reports.api.of_release(team.ctx, team.workspace.get_release(release))
    assert json.loads(files["json"].content())["standing"] == candidate.word
    assert f"### {MARKS[candidate.word]} " in files["markdown"].content()
    assert f"<h1>{MARKS[candidate.word]} " in files["html"].content()
    assert f'name="standing" value="{candidate.word}"' in files["junit"].content().decode()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", [1, 2])
def test_every_page_alert_and_download_shows_the_same_standing(
    workspace, provider, seed, monkeypatch
):
    for name in (*_BRANCH_VARIABLES, "CI_DEFAULT_BRANCH"):
        monkeypatch.delenv(name, raising=False)
    targets = {name: provider.target(model=f"openai/{name}") for name in "ab"}
    write_suite(sliced_cases(2, 20), targets=targets, gate={"repeats": 1, "rule": "threshold"})
    for words in ("init -b main", "add .", "commit -m first"):
        git(*words.split())
    team = Team(workspace, provider, seed)
    workspace._context.stored("suite.yaml")
    team.pin()
    team.gate()
    steps = [team.gate, team.gate_a_second_target, team.gate_a_branch, team.decide_again]
    steps += [team.override, team.review, team.promote, team.pin, team.change_a_threshold]
    check(team)
    seen = {each.word for each in team.candidates.values()}
    for step in team.draw.sample(steps * ROUNDS, len(steps) * ROUNDS):
        step()
        check(team)
        seen |= {each.word for each in team.candidates.values()}
    assert seen == set(GRAVEST_FIRST)
