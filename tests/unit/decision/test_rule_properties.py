"""Seeded properties of the pure rule. A case is each side's repeats, with None for an error."""

from dataclasses import replace
from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from slicewatch.decision import rule
from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.tally import CaseTally
from slicewatch.model.gate_settings import GRAVEST_FIRST, GateSettings

PASSES, FAILS = (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)


class Case(NamedTuple):
    before: tuple
    after: tuple
    slice: str
    protected: bool


@st.composite
def suites(draw):
    """Mostly steady cases and a few odd ones, so that many verdicts lie near an edge."""
    repeats = st.tuples(*[st.sampled_from([0.0, 1.0, 1.0, 1.0, None])] * 3)
    odd = st.builds(
        Case,
        st.just(PASSES) | repeats,
        st.just(FAILS) | repeats,
        st.sampled_from("ab"),
        st.sampled_from([False, False, False, True]),
    )
    steady = [Case(PASSES, PASSES, name, False) for name in "ab"] * draw(st.integers(5, 60))
    cases = [*draw(st.lists(odd, min_size=1, max_size=8)), *steady]
    return {f"c{n}": case for n, case in enumerate(cases)}


TERMS = st.tuples(st.sampled_from(["task", "safety"]), st.booleans())
MANY = settings(max_examples=150)


def tally(repeats):
    values = [each for each in repeats if each is not None]
    return CaseTally(3, 3 - len(values), values, 3, 3, passed=int(sum(values)))


def outcome(cases, terms, churn="block"):
    """Churn is an allowance that worse answers elsewhere can raise, so most tests leave it out."""
    dimension, tested = terms
    sides = ({dimension: {name: tally(each[at]) for name, each in cases.items()}} for at in (0, 1))
    look = Look(*sides, dict.fromkeys(cases, (3, 3)))
    slices = {f"s={s}": [name for name, each in cases.items() if each.slice == s] for s in "ab"}
    protected = {name for name, each in cases.items() if each.protected}
    evidence = Evidence(
        {"all": list(cases)} | slices,
        *(
            look,
            look,
            (False, False),
            GateSettings(churn=churn),
            tested,
            set(),
            set(),
            {},
            protected,
        ),
    )
    return rule.decide(evidence, "full")


def with_answer(cases, draw, value, among=(0.0, 1.0)):
    name = draw.choice(list(cases)[:9])
    after = [value if each in among and draw.random() < 0.6 else each for each in cases[name].after]
    return cases | {name: cases[name]._replace(after=tuple(after))}


@MANY
@given(suites(), TERMS, st.randoms(use_true_random=False))
def test_a_worse_answer_never_improves_the_verdict(cases, terms, draw):
    ranks = []
    for _ in range(4):
        ranks.append(GRAVEST_FIRST.index(outcome(cases, terms).verdict))
        cases = with_answer(cases, draw, 0.0)
    assert ranks == sorted(ranks, reverse=True)


@MANY
@given(suites(), TERMS, st.randoms(use_true_random=False))
def test_an_error_never_turns_a_stop_into_a_pass(cases, terms, draw):
    """A block may become a hold, since an error proves nothing."""
    passes = []
    for among in ((0.0,), (0.0,), (0.0, 1.0), (0.0, 1.0)):
        passes.append(outcome(cases, terms).verdict == "pass")
        cases = with_answer(cases, draw, None, among)
    assert passes == sorted(passes, reverse=True)


@MANY
@given(suites(), TERMS, st.booleans(), st.randoms(use_true_random=False))
def test_removing_failing_cases_never_turns_a_stop_into_a_pass(cases, terms, can_be_run, draw):
    gone = [name for name, case in cases.items() if case.after != PASSES and draw.random() < 0.7]
    unknown = {name: cases[name]._replace(after=(None,) * 3) for name in gone}
    edited = outcome({name: case for name, case in cases.items() if name not in gone}, terms)
    unedited = outcome(cases if can_be_run else cases | unknown, terms)
    passes = edited.verdict == "pass" and not edited.hides(unedited)
    assert not passes or outcome(cases, terms).verdict == "pass"


@MANY
@given(suites(), TERMS, st.randoms(use_true_random=False))
def test_the_order_of_cases_and_repeats_changes_nothing(cases, terms, draw):
    def figures(found):
        cells = [
            replace(cell, interval=None, detectable_drop=None, spearman=None, cases_needed=None)
            for cell in found.cells
        ]
        rounded = [
            {k: round(v, 9) if isinstance(v, float) else v for k, v in vars(cell).items()}
            for cell in cells
        ]
        return found.verdict, found.protected, rounded

    shuffled = {
        name: case._replace(before=case.before[::-1], after=case.after[::-1])
        for name, case in draw.sample(list(cases.items()), len(cases))
    }
    assert figures(outcome(shuffled, terms, "allow")) == figures(outcome(cases, terms, "allow"))


@MANY
@given(suites(), TERMS)
def test_churn_excuses_only_what_it_names_and_only_if_a_case_was_fixed(cases, terms):
    allowed, held, strict = (outcome(cases, terms, each) for each in ("allow", "hold", "block"))
    ranks = [GRAVEST_FIRST.index(each.verdict) for each in (strict, held, allowed)]
    assert ranks == sorted(ranks)
    if any(cell.within_churn for cell in allowed.cells):
        assert held.verdict != "pass"
    if terms[0] == "safety" or not any(cell.fixed for cell in allowed.cells):
        assert allowed.verdict == strict.verdict
