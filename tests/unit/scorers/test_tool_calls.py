import asyncio
import json
from pathlib import Path

import pytest

from slicewatch.model.environment import Environment
from slicewatch.model.scorer import Answer, ScoringContext, parse_scorer
from slicewatch.reports.transcripts import paired_steps, steps_of
from tests.support.shop import TOOLS

A, B, C = ({"name": name, "arguments": {"order": 1}} for name in ("find", "refund", "mail"))
OTHER = {"name": "refund", "arguments": {"order": True}}


def verdict(made, wanted, **settings):
    scorer = parse_scorer({"type": "tools", **settings}).bind(ScoringContext(Environment(Path())))
    answer = Answer("", expected=json.dumps(wanted), tool_calls=made, steps=len(made) + 1)
    found = asyncio.run(scorer.scorer.score(answer, None))
    return found.value == 1 or found.reason


@pytest.mark.parametrize(
    ("made", "wanted", "settings", "said"),
    [
        ([A, B], [A, B], {}, True),
        ([A, C, B], [A, B], {}, "also calls mail"),
        ([A, C, B], [A, B], {"only": ["find", "refund"]}, True),
        ([A, C, B], [A, B], {"match": "in_order"}, True),
        ([B, A], [A, B], {"match": "in_order"}, "calls refund too early"),
        ([B, A], [A, B], {"match": "any_order"}, True),
        ([B], [B, B], {"match": "any_order"}, "skips refund"),
        ([B, OTHER], [{"name": "refund"}, B], {"match": "any_order"}, True),
        ([OTHER], [B], {}, "calls refund with true as order, not 1"),
        ([OTHER], [B], {"arguments": "ignore"}, True),
        ([A], [], {}, "also calls find"),
        ([A, B], "no list", {"forbidden": ["refund"]}, "calls refund, which is forbidden"),
        ([A, B], "no list", {"max_steps": 3}, True),
        ([A, B], "no list", {"max_steps": 2}, "takes 3 steps, over its limit of 2"),
        ([A, C], "no list", {"schemas": TOOLS}, "calls mail, which is no tool"),
        ([OTHER], [OTHER], {"schemas": TOOLS}, "refund does not fit the schema at $.order"),
    ],
)
def test_calls(made, wanted, settings, said):
    found = verdict(made, wanted, **settings)
    assert found is True if said is True else str(found).startswith(said)


def conversation(*calls, words="Done."):
    steps = (
        [{"role": "assistant", "tool_calls": [c]}, {"role": "tool", "content": ""}] for c in calls
    )
    turns = (turn for step in steps for turn in step)
    return [{"role": "user", "content": "Go"}, *turns, {"role": "assistant", "content": words}]


@pytest.mark.parametrize(
    ("candidate", "places", "said"),
    [
        (conversation(A, words="Other."), [3, 3], "Baseline calls refund."),
        (conversation(A, OTHER), [3, 3], "Baseline calls refund otherwise."),
        (conversation(A, B, C), [4, 4], "Baseline makes no further call."),
        (conversation(A, B, words="Other."), [4, 4], "Baseline says something else."),
    ],
)
def test_two_transcripts_part_at_the_first_call_that_differs(candidate, places, said):
    marked = [s for side in paired_steps(conversation(A, B), candidate) for s in side if s.parting]
    assert ([step.number for step in marked], marked[1].parting) == (
        places,
        f"They part here: {said}",
    )


def test_a_long_transcript_shows_its_ends_and_its_parting():
    shown = steps_of(conversation(*[A] * 2_000))
    assert (len(shown), sum(step.skipped for step in shown)) == (90, 2_002 - 90)
    _, other = paired_steps(conversation(*[A] * 2_000), conversation(*[A] * 900, B, *[A] * 900))
    assert [step.number for step in other if step.parting] == [902]
