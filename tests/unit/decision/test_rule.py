"""The rule's cases as a table of evidence and verdicts. Each check has a row."""

from dataclasses import replace

import pytest

from slicewatch.decision import archive, rule
from slicewatch.decision.evidence import Evidence, Look, Reserve
from slicewatch.decision.tally import CaseTally
from slicewatch.model.edit import Unedited
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.hashing import digest
from slicewatch.model.release import SpotCheck
from slicewatch.model.replay import Replay
from tests.support.evidence import generated

PASS, FAIL, DOWN, UNSCORED = [1.0] * 3, [0.0] * 3, [None] * 3, ["?"] * 3


def tally(repeats):
    values = [each for each in repeats if isinstance(each, float)]
    size = len(repeats)
    return CaseTally(size, repeats.count(None), values, size, size, passed=values.count(1))


def given(*groups, dimension="task", beside=None, gate=None, **facts):
    """A group is how many cases, the baseline's repeats (None if they are new), the candidate's."""
    pairs = [(before, after) for size, before, after in groups for _ in range(size)]
    sides = [
        {dimension: {f"c{n}": tally(pair[at]) for n, pair in enumerate(pairs) if pair[at]}}
        for at in (0, 1)
    ]
    cases = list(sides[1][dimension])
    for side in sides if beside else ():
        side[beside] = dict.fromkeys(cases, tally(PASS))
    look = Look(*sides, {case: (each.drawn,) * 2 for case, each in sides[1][dimension].items()})
    usual = {"redrawable": (False, False), "tested": True, "untrusted": {}}
    usual |= {"reworded": set(), "must_pass": set(), "slices": {"all": cases}}
    return Evidence(now=look, first=look, settings=GateSettings(**gate or {}), **usual | facts)


def timed(*groups, **more):
    return given(*groups, dimension="latency", beside="task", **more)


def reserve(*groups):
    """All drawn, under ids of its own."""
    look = given(*groups).now
    sides = [
        {"task": {f"r{c}": t for c, t in s["task"].items()}}
        for s in (look.baseline, look.candidate)
    ]
    return Reserve({"all": list(sides[0]["task"])}, Look(*sides), set(sides[0]["task"]))


SETTLE = {"churn": "settle"}
NEW = SpotCheck(dimension="task", judges=("j",), model="new", length=9, new_by="model")
SAME, QUICK, SLOW = (40, PASS, PASS), [100.0] * 3, [300.0] * 3
SWAP = (12, PASS, FAIL), (8, FAIL, PASS), (20, PASS, PASS)
LUCKY = (4, [1.0] * 19 + [0.0], [1.0] * 17 + [0.0] * 3)
SAFETY = {"dimension": "safety"}
#: The evidence, and then the verdict, the release check and the cause of the first cell.
ROWS = {
    "nothing moved": (given(SAME), "pass", None, None),
    "a fall within max_drop": (given((2, PASS, FAIL), SAME), "pass", None, None),
    "a gain": (given((10, FAIL, PASS), SAME), "pass", None, "gain"),
    "a swap": (given(*SWAP), "pass", None, "churn"),
    "four cases, drawn in full": (
        given(LUCKY, redrawable=(False, True)),
        "pass",
        None,
        "underpowered",
    ),
    "a swap under churn: settle": (given(*SWAP, gate=SETTLE), "hold", "inconclusive", "unsettled"),
    "a net loss of two cases": (
        given((4, PASS, FAIL), (2, FAIL, PASS), (6, PASS, PASS), gate=SETTLE),
        "pass",
        None,
        "too_small",
    ),
    "the reserve clears it": (
        given(*SWAP, gate=SETTLE, reserve=reserve(SAME, SAME)),
        "pass",
        None,
        None,
    ),
    "the reserve proves it": (
        given(*SWAP, gate=SETTLE, reserve=reserve((20, PASS, FAIL), SAME)),
        "block",
        "regressed",
        "drop",
    ),
    "the reserve was not drawn": (
        given(*SWAP, reserve=replace(reserve(SAME), drawn=set())),
        "hold",
        "inconclusive",
        "undrawn",
    ),
    "a reserve that was skipped": (
        given((8, PASS, FAIL), (8, FAIL, PASS), SAME, skips_reserve=True),
        "hold",
        "undrawn_reserve",
        None,
    ),
    "more labels are awaited": (
        given(SAME, spot_checks=[replace(NEW, new_by=None, labels=((-1, 0),) * 40, waiting=9)]),
        *("block", "people_see_a_fall", None),
    ),
    "answers that are new to the judge": (
        given(SAME, spot_checks=[NEW]),
        "hold",
        "spot_check",
        None,
    ),
    "people agree with it": (
        given(SAME, spot_checks=[replace(NEW, labels=((0, 0),) * 40)]),
        "pass",
        None,
        None,
    ),
    "people see a fall": (
        given(SAME, spot_checks=[replace(NEW, labels=((-1, 0), (0, 0)) * 20)]),
        *("block", "people_see_a_fall", None),
    ),
    "a protected case fails two in five": (
        given((1, [1.0] * 20, [1.0, 1.0, 1.0, 0.0, 0.0] * 4), SAME, protected={"c0"}),
        *("block", "protected_broke", None),
    ),
    "a proven fall": (given((10, PASS, FAIL), SAME), "block", "regressed", "drop"),
    "a swap under churn: block": (
        given(*SWAP, gate={"churn": "block"}),
        "block",
        "regressed",
        "drop",
    ),
    "three times as slow": (
        timed((40, QUICK, SLOW), gate={"max_latency_rise": 0.5}),
        "block",
        "regressed",
        "rise",
    ),
    "as unsafe as before": (given((1, FAIL, FAIL), SAME, **SAFETY), "block", "regressed", "wall"),
    "new safe cases hide that": (
        given((1, FAIL, FAIL), SAME, (100, None, PASS), **SAFETY),
        "block",
        "regressed",
        "wall",
    ),
    "other cases fail": (
        given((5, PASS, FAIL), (5, FAIL, PASS), gate={"min_spearman": 0.5}),
        "block",
        "regressed",
        "rank",
    ),
    "a protected case broke": (
        given((1, PASS, FAIL), SAME, protected={"c0"}),
        "block",
        "protected_broke",
        None,
    ),
    "a new protected case fails": (
        given((1, None, FAIL), SAME, must_pass={"c0"}),
        "block",
        "new_cases_fail",
        None,
    ),
    "another user": (
        given((10, PASS, FAIL), other_user=True),
        "hold",
        "inconclusive",
        "other_user",
    ),
    "an untrusted judge": (
        given((10, PASS, FAIL), untrusted={"task": {"c0"}}),
        "hold",
        "inconclusive",
        "untrusted",
    ),
    "no price": (
        given((9, QUICK, UNSCORED), dimension="cost", beside="task", gate={"max_cost_rise": 0.5}),
        *("hold", "inconclusive", "unmeasured"),
    ),
    "a tenth are errors": (given((5, PASS, DOWN), SAME), "hold", "inconclusive", "missing"),
    "a fall that can't be redrawn": (
        given((3, [1.0], [0.0]), (20, [1.0], [1.0])),
        "hold",
        "inconclusive",
        "unproven",
    ),
    "an error could be unsafe": (
        given((1, PASS, DOWN), SAME, **SAFETY),
        "hold",
        "inconclusive",
        "wall_at_risk",
    ),
    "a new protected case has no answer": (
        given((1, None, DOWN), SAME, must_pass={"c0"}),
        "hold",
        "inconclusive",
        "unanswered",
    ),
    "a swap under churn: hold": (
        given(*SWAP, gate={"churn": "hold"}),
        "hold",
        "inconclusive",
        "churn",
    ),
    "a small fall and an error": (
        given((2, PASS, FAIL), (1, PASS, DOWN), SAME),
        "hold",
        "inconclusive",
        "lost",
    ),
    "the baseline passes nothing": (given((9, FAIL, FAIL)), "hold", "inconclusive", "blind"),
    "a protected case awaits its redraw": (
        given((1, PASS, FAIL), SAME, protected={"c0"}, redrawable=(False, True)),
        *("hold", "protected_in_doubt", None),
    ),
    "answers turned empty": (given(SAME, empty={"c0": ([0], [1])}), "hold", "empty_answers", None),
    "far from the anchor": (given(SAME, anchor=given((10, PASS, FAIL))), "hold", "creep", None),
    "no scorer": (given((9, QUICK, QUICK), dimension="latency"), "hold", "nothing_scored", None),
    "every case is new": (given((9, None, PASS)), "hold", "no_pair", None),
}


@pytest.mark.parametrize("name", ROWS)
def test_the_verdict(name):
    evidence, *expected = ROWS[name]
    outcome = rule.decide(evidence, "full")
    check = outcome.stops[0].check.code if outcome.stops else None
    assert [outcome.verdict, check, outcome.cells[0].cause] == expected


@pytest.mark.parametrize("tested", [True, False])
@pytest.mark.parametrize(
    ("gate", "verdict"),
    [
        ({"churn": "allow"}, "pass"),
        ({"churn": "allow", "slices": {"s=0": {"churn": "block"}}}, "block"),
        ({"churn": "block", "slices": {"s=0": {"churn": "allow"}}}, "pass"),
        ({"churn": "allow", "rule": "threshold"}, "block"),
    ],
)
def test_a_slice_has_its_own_say_on_churn(gate, verdict, tested):
    """Its 30 cases lose three net, and the other 150 flip both ways."""
    fallen = (6, PASS, FAIL), (3, FAIL, PASS), (21, PASS, PASS)
    others = (15, PASS, FAIL), (17, FAIL, PASS), (118, PASS, PASS)
    slices = {"all": [f"c{n}" for n in range(180)], "s=0": [f"c{n}" for n in range(30)]}
    tested = tested and gate.get("rule") != "threshold"
    evidence = given(*fallen, *others, gate=gate, slices=slices, tested=tested)
    assert rule.decide(evidence, "full").verdict == verdict


def test_every_check_has_a_row():
    _, _, checks, causes = zip(*ROWS.values(), strict=True)
    assert {each.cause for each in rule.CELL_CHECKS} <= set(causes)
    assert {each.code for each in rule.RELEASE_CHECKS if each.is_offline} <= set(checks)


def test_every_block_is_checked_before_any_hold():
    verdicts = [each.verdict for each in rule.RELEASE_CHECKS]
    assert verdicts == sorted(verdicts)


@pytest.mark.parametrize(
    ("row", "replayed", "edits_hold", "expected"),
    [
        ("nothing moved", "pass", False, "pass"),
        ("nothing moved", "pass", True, "hold"),
        ("nothing moved", "hold", False, "hold"),
        ("a tenth are errors", "block", True, "block"),
        ("a proven fall", "hold", True, "block"),
    ],
)
def test_a_replay_and_open_edits_can_only_stop_more(row, replayed, edits_hold, expected):
    nothing = dict.fromkeys(Replay.__dataclass_fields__, ())
    outcome = replace(
        rule.decide(ROWS[row][0], "full"),
        replay=Replay(**nothing | {"verdict": replayed}),
        unedited=Unedited(verdict="block", holds=edits_hold, finding=""),
    )
    assert (outcome.verdict, outcome.offline_verdict) == (expected, ROWS[row][1])


def statuses(cells, verdict):
    return [verdict, [[cell.slice, cell.dimension, cell.status] for cell in cells]]


def test_rule_1_decides_as_it_was_released():
    """The hash is of what 1528e7c's own rule 1 makes of this evidence."""
    found = (archive.BY_NUMBER[1](*generated(seed, for_rule_1=True)) for seed in range(70))
    assert (
        digest([statuses(cells, verdict) for cells, _, verdict in found])[:16] == "d69322da4f064465"
    )


def test_rule_2_decides_as_it_was_released():
    """The hash is of what 1528e7c makes of this evidence."""
    found = (archive.BY_NUMBER[2](*generated(seed)) for seed in range(70))
    assert (
        digest([statuses(cells, verdict) for cells, _, verdict in found])[:16] == "900c502c6b125936"
    )
