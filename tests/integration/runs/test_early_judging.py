"""Remote judges work while the target is still being sampled."""

import pytest

from slicewatch import RunStopped
from tests.support.files import echo_cases, write_suite
from tests.support.provider import Answer


def run(workspace, provider, judge, delay, verdict='{"reason": "read", "score": 1}'):
    def answer(call):
        return Answer(call.prompt, delay=delay) if call.prompt[1:].isdigit() else verdict

    provider.answer = answer
    suite = write_suite(
        echo_cases(4),
        scorers={"task": {"type": "judge", "judge": "j"}},
        judges={"j": provider.target(model=judge, scale="binary", rubric="Right?")},
        targets={"t": provider.target(concurrency=1)},
    )
    return workspace.run(suite, target="t", repeats=1)


@pytest.mark.parametrize(
    ("judge", "delay", "early"),
    [("openai/judge", 0.6, True), ("openai/small", 0.6, False), ("openai/judge", 0, False)],
)
def test_only_a_judge_that_cannot_slow_the_target_starts_early(
    workspace, provider, judge, delay, early
):
    assert run(workspace, provider, judge, delay).passed == 4
    is_target = [call.prompt[1:].isdigit() for call in provider.calls]
    assert (is_target.count(False), is_target != sorted(is_target, reverse=True)) == (4, early)


def test_an_unreadable_verdict_is_unscored_and_not_asked_for_again(workspace, provider):
    assert run(workspace, provider, "openai/judge", 0.5, "Hmm.").unscored == 4
    assert len(provider.calls) == 4 + 4 * 2


def test_a_judges_refused_key_loses_no_answer(workspace, provider):
    with pytest.raises(RunStopped):
        run(workspace, provider, "openai/judge", 0.5, Answer("no", status=401))
    assert workspace.runs()[0].samples == 4
