"""`repeats: auto` spends calls where they decide, and a pin is topped up."""

import random
from collections import Counter

import pytest

from slicewatch import InputError, RunStopped
from slicewatch.model.errors import SlicewatchWarning
from tests.support.programs import cli_json
from tests.support.sliced import Bot, cell, sliced_cases, write_sliced

CASES = sliced_cases(4, 30)


def pin(workspace, rule=lambda case, turn: True, cases=CASES, **gate):
    Bot.play(rule)
    return workspace.pin_baseline(write_sliced(cases, **gate), target="t")


def gate(workspace, rule, **options):
    Bot.play(rule)
    return workspace.gate("suite.yaml", target="t", **options)


@pytest.mark.parametrize(("flaky", "pinned", "first"), [(16, 8, 1), (20, 16, 2)])
def test_depths_follow_the_variance_within_a_case(workspace, flaky, pinned, first):
    """Four passes of eight have a variance of 2/7, so 16 of 120 cases give 0.038 and 20 0.048."""
    assert pin(workspace, lambda case, turn: case >= flaky or turn % 2 == 0).repeats == pinned
    assert cli_json("estimate", "suite.yaml", "-t", "t")["full"]["calls"] == 120 * first
    assert gate(workspace, lambda case, turn: True).verdict == "pass"
    assert set(Bot.asked.values()) == {first}


def test_a_slice_near_its_limit_doubles_until_it_is_clear(workspace):
    """1/30 is over 0.05 - sqrt(0.05 / 30), and 1/60 is under 0.05 - sqrt(0.05 / 60)."""
    pin(workspace)
    assert gate(workspace, lambda case, turn: (case, turn) != (0, 0)).verdict == "pass"
    assert Counter(Bot.asked.values()) == {2: 30, 1: 90}


def test_a_block_rests_on_four_repeats_and_a_close_call_on_sixteen(workspace):
    pin(workspace)
    assert cell(gate(workspace, lambda case, turn: case > 3), "s=0").repeats == 4
    close = gate(workspace, lambda case, turn: case > 1 or (case == 1 and turn % 2 == 1))
    assert (close.verdict, cell(close, "s=0").repeats) == ("pass", 16)


def test_a_near_miss_that_the_cap_cuts_short_holds(workspace):
    pin(workspace)
    release = gate(workspace, lambda case, turn: case > 0, max_calls=120)
    assert (release.verdict, cell(release, "s=0").cause) == ("hold", "unproven")
    assert "too near its limit" in release.reasons[0]


def test_a_lucky_first_answer_does_not_clear_a_critical_case(workspace):
    pin(workspace, cases=[case | {"critical": case["id"] == "c0"} for case in CASES])
    release = gate(workspace, lambda case, turn: case > 0 or turn == 0)
    assert (release.verdict, Bot.asked[0]) == ("block", 16)


def test_two_errors_at_the_first_look_are_outweighed_and_hold_nothing(workspace):
    pin(workspace)
    assert gate(workspace, lambda case, turn: (case > 1 or turn > 0) or 1 / 0).verdict == "pass"
    assert gate(workspace, lambda case, turn: case > 1 or 1 / 0).verdict == "hold"


def test_a_number_given_for_one_gate_is_its_first_look(workspace):
    pin(workspace)
    release = gate(workspace, lambda case, turn: True, repeats=3)
    assert (set(Bot.asked.values()), release.candidate.auto) == ({3}, False)


def test_a_word_other_than_auto_is_refused(workspace):
    with pytest.raises(InputError, match='Write one, or "auto"'):
        pin(workspace, repeats="many")


def quiet_model(seed):
    draw = random.Random(0)
    chances, luck = [draw.betavariate(0.07, 0.03) for _ in range(510)], random.Random(seed)
    return lambda case, turn: luck.random() < chances[case]


def test_a_pin_and_ten_quiet_gates_take_at_most_25_calls_a_case(workspace):
    pin(workspace, quiet_model(0), sliced_cases(17, 30))
    calls = Bot.asked.total()
    for seed in range(1, 11):
        assert gate(workspace, quiet_model(seed)).verdict == "pass"
        calls += Bot.asked.total()
    assert calls <= 25 * 510


@pytest.mark.parametrize(("target", "depth"), [(None, 8), ({"deterministic": True}, 1)])
def test_ten_more_cases_cost_under_a_twentieth_of_a_pin_and_a_call_for_each_failing_one(
    workspace, target, depth
):
    cases, model = sliced_cases(17, 30), (lambda n, turn: n % 4 > 0) if target else quiet_model(0)
    pin(workspace, model, cases[:500], target=target)
    write_sliced(cases, target)
    expected = cli_json("estimate", "suite.yaml", "-t", "t")
    failed = Counter(s.case for s in workspace.samples(workspace.runs()[0].run, outcome="failed"))
    failing = {case for case, times in failed.items() if 2 * times >= depth}
    run = pin(workspace, model, cases, target=target, max_calls=400)
    assert expected["pin"]["calls"] - len(failing) < 0.05 * expected["pin_afresh"]["calls"]
    # A failing case that passes this time is drawn afresh.
    firsts = {s.case for s in workspace.samples(run.run, outcome="passed") if s.repeat == 0}
    assert Bot.asked.total() == expected["pin"]["calls"] + len(failing & firsts) * (depth - 1)
    assert (run.samples, run.reused) == (510 * depth, 510 * depth - Bot.asked.total())
    assert gate(workspace, model, max_calls=5000).verdict == "pass"


def test_only_changed_cases_are_drawn_and_old_answers_are_scored_anew(workspace):
    pin(workspace)
    edited = [
        CASES[0] | {"q": "q500", "expected": "q500"},
        CASES[1] | {"expected": "x"},
        *CASES[2:],
    ]
    run = pin(workspace, cases=edited)
    assert [case for case, calls in Bot.asked.items() if calls > 1] == [500]
    assert {each.case for each in workspace.samples(run.run, outcome="failed")} == {"c1"}


@pytest.mark.parametrize("now", [lambda n, turn: n % 2 == 1, lambda n, turn: False])
def test_a_target_that_no_longer_agrees_is_drawn_afresh(workspace, now):
    pin(workspace, lambda case, turn: case % 2 == 0, CASES[:-1])
    with pytest.warns(SlicewatchWarning, match="no longer answers as it did"):
        run = pin(workspace, now)
    assert (run.reused, Bot.asked.total()) == (0, 120 * 8)


def test_an_unedited_suite_and_no_reuse_draw_afresh(workspace):
    pin(workspace, cases=CASES[:-1])
    assert pin(workspace, cases=CASES[:-1]).reused == 0
    write_sliced(CASES)
    assert cli_json("baseline", "pin", "suite.yaml", "-t", "t", "--no-reuse")["reused"] == 0


def test_a_promotion_after_an_edit_tops_up_too(workspace):
    pin(workspace, cases=CASES[:-1])
    write_sliced(CASES)
    release = gate(workspace, lambda case, turn: True)
    Bot.play(lambda case, turn: True)
    assert (workspace.promote(release.release).repeats, Bot.asked) == (8, {119: 7})


def test_a_top_up_that_was_cancelled_goes_on_as_one(workspace):
    pin(workspace, cases=CASES[:-1])
    stopped = []

    def cancel_once(progress):
        if progress.note.startswith("Drawing it") and not stopped:
            stopped.append(progress.run)
            workspace.cancel(progress.run)

    with pytest.raises(RunStopped):
        pin(type(workspace)(on_progress=cancel_once))
    assert workspace.resume(stopped[0]).samples == 120 * 8
    assert Bot.asked.total() == 14 + 8
