"""A version with little of the traffic. Scores follow a fixed pattern, so levels are exact."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.live import Observation
from slicewatch.monitoring.falls import Watcher

START = datetime(2026, 6, 1, tzinfo=UTC)


class Production:
    def __init__(self):
        self.seen, self.answered, self.falls, self.kept = [], Counter(), [], {}

    def watcher(self):
        def history(where, _):
            return [each for each in self.seen if each.is_in(where)][-4_000:]

        return Watcher("s", GateSettings(), self.kept, self.falls, history)

    def serve(self, traces, usual, canary=None):
        """Each is a version, and how many of ten answers it gets wrong. A canary has one in 25."""
        watcher = self.watcher()
        for number in range(len(self.seen), len(self.seen) + traces):
            version, wrong = canary if canary and number % 25 == 24 else usual
            self.answered[version] += 1
            values = {"task": float(self.answered[version] * 3 % 10 >= wrong)}
            at, made_by = START + timedelta(minutes=number), (f"version {version}",)
            self.seen.append(Observation(f"t{number}", at, ("topic=a",), values, made_by))
            watcher.observe(self.seen[-1], values)
        self.kept = json.loads(json.dumps(watcher.kept()))
        return [(each.slice, each.state) for each in self.falls]

    def accept(self):
        watcher = self.watcher()
        watcher.accept(self.falls[-1], self.seen[-1].at)
        self.kept = watcher.kept()


@pytest.fixture
def production():
    (found := Production()).serve(500, ("1", 1))
    return found


@pytest.fixture
def alerted(production):
    """The total falls by 0.5 / 25, which is 2 points and within its limit of 5."""
    assert production.serve(1_500, ("1", 1), ("2", 6)) == [("version 2", "open")]
    return production


def test_a_bad_canary_is_named_with_its_own_level(alerted):
    assert alerted.falls[0].headline == (
        "task fell from 90.0 to 40.0 on version 2 since 2026-06-01 08:44 UTC"  # trace 524
    )


def test_it_is_found_also_if_it_was_there_from_the_start():
    assert Production().serve(2_000, ("1", 1), ("2", 6)) == [("version 2", "open")]


def test_a_canary_that_is_as_good_is_no_fall(production):
    assert production.serve(3_000, ("1", 1), ("2", 1)) == []


def test_an_old_version_that_lingers_beside_a_better_one_has_not_fallen():
    (production := Production()).serve(100, ("0", 6))
    production.serve(300, ("1", 6))
    assert production.serve(5_000, ("2", 0), ("1", 6)) == []


def test_a_version_with_all_of_the_traffic_is_a_fall_of_its_slices(production):
    assert production.serve(200, ("2", 6)) == [("all", "open")]
    assert production.falls[0].came_in == "version 2"


def test_the_fall_lasts_while_the_canary_does_and_ends_once_it_is_withdrawn(alerted):
    assert alerted.serve(1_000, ("1", 1), ("2", 6)) == [("version 2", "open")]
    assert alerted.serve(1_000, ("1", 1)) == [("version 2", "recovered")]
    assert alerted.falls[0].after == pytest.approx(0.4)


def test_it_does_not_end_if_an_equally_bad_version_takes_over(alerted):
    assert alerted.serve(2_000, ("3", 6))[0] == ("version 2", "open")


def test_the_next_bad_canary_has_a_fall_of_its_own(alerted):
    found = alerted.serve(2_500, ("1", 1), ("3", 6))
    assert found == [("version 2", "recovered"), ("version 3", "open")]


@pytest.mark.parametrize(
    ("usual", "canary", "further"),
    [(1, 6, []), (1, 10, [("version 2", "open")]), (4, 6, [("all", "open")])],
)
def test_once_it_is_accepted_only_a_further_fall_alerts(alerted, usual, canary, further):
    alerted.accept()
    assert alerted.serve(1_500, ("1", usual), ("2", canary))[1:] == further


def test_a_version_for_each_trace_keeps_the_state_small(production):
    for number in range(30):
        production.serve(1, (f"build-{number}", 1))
    assert len(production.kept["task"]["versions"]) == 20


def test_a_slices_chance_dip_does_not_take_the_canarys_place():
    """Each of its traces is in a small slice, just after two others that failed there."""
    seen, falls = [], []
    watcher = Watcher("s", GateSettings(), {}, falls, lambda w, _: [e for e in seen if e.is_in(w)])

    def observe(topic, version, score):
        at, made_by = START + timedelta(minutes=len(seen)), (f"version {version}",)
        seen.append(Observation(f"t{len(seen)}", at, (topic,), {"task": score}, made_by))
        watcher.observe(seen[-1], ["task"])

    for number in range(60):
        for score in [0, *[1] * 27, 0, 0]:
            observe(f"topic={number}", "1", score)
        if number >= 30:
            observe(f"topic={number}", "2", float(number % 5 == 0))
    assert falls[0].slice == "version 2"
