"""What calls will cost, said before they are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from os.path import commonprefix

from slicewatch.model.batch import SHARE_PAID
from slicewatch.model.budget import Budget
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.judge import JudgeSpec, rubric_text
from slicewatch.model.phrases import count, dollars, joined
from slicewatch.model.run import MeanUsage
from slicewatch.runs.plan import CACHED_FROM, Plan
from slicewatch.scorers.graders import Graders
from slicewatch.scorers.judge import model_of
from slicewatch.store import runs, samples
from slicewatch.store.database import Store
from slicewatch.targets.model import ModelSpec, ModelTarget

_CHARACTERS_A_TOKEN = 4
_GUESSED_ANSWER_TOKENS = 250
_JUDGE_FRAME_TOKENS, _VERDICT_TOKENS = 150, 80
_RUNS_SEARCHED = 50


@dataclass(frozen=True)
class Estimate:
    calls: int = 0
    #: At most: an answer that a judge has seen before is not judged again.
    judge_calls: int = 0
    #: US dollars for the calls that have a price.
    cost: float = 0.0
    #: The models that have none.
    unpriced: tuple[str, ...] = ()
    #: True if a sample may take more calls than the one that is counted.
    has_steps: bool = False
    #: US dollars less with `batch: true`, and if providers' prompt caches are hit.
    batch_saves: float = 0.0
    cache_saves: float = 0.0
    is_batched: bool = False

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.calls + other.calls,
            self.judge_calls + other.judge_calls,
            self.cost + other.cost,
            tuple(dict.fromkeys(self.unpriced + other.unpriced)),
            self.has_steps or other.has_steps,
            self.batch_saves + other.batch_saves,
            self.cache_saves + other.cache_saves,
            self.is_batched or other.is_batched,
        )

    @property
    def phrase(self) -> str:
        text = "at least " * self.has_steps + count(self.calls, "call")
        if self.judge_calls:
            text += f" and up to {count(self.judge_calls, 'judge call')}"
        if self.cost:
            text += f", about {dollars(self.cost)}" + " in batches" * self.is_batched
        return text + (f" (no price for {joined(self.unpriced)})" if self.unpriced else "")

    @property
    def savings(self) -> str:
        ways = {"batch: true would": self.batch_saves, "prompt caching may": self.cache_saves}
        return "".join(f"; {way} save {dollars(saved)}" for way, saved in ways.items() if saved)

    def fits(self, budget: Budget) -> bool:
        return budget.allows(self.calls, self.cost)

    def check_against(self, budget: Budget) -> None:
        if self.unpriced and budget.max_cost is not None:
            raise InputError(
                f"No price is known for {joined(self.unpriced)}, so a cap in dollars can't be "
                'kept. Give it "price: {input: DOLLARS, output: DOLLARS}" for a million tokens.',
                remedy("cap_by_calls"),
            )
        if not self.fits(budget):
            raise InputError(
                f"This takes {self.phrase}, over the cap of {budget.cap}. No call was made. "
                "Fewer repeats or the smoke layer take less.",
                remedy("raise_cap"),
            )


def estimate(store: Store | None, plan: Plan, calls: Mapping[str, int] | None = None) -> Estimate:
    """`calls` counts the new samples of each case. By default, it is the whole plan."""
    calls = plan.repeats_by_case if calls is None else calls
    total = sum(calls.values())
    graders = Graders(plan.suite, plan.bindings)
    judged = any(not judge.spec.is_local for judge in plan.bindings.judges())
    if not total or not (plan.target.is_live or judged):
        return Estimate()
    usual = _usual_sample(store, plan)
    characters = sum(number * plan.characters_of(case) for case, number in calls.items())
    most = plan.spec.max_tokens if isinstance(plan.spec, ModelSpec) else None
    asked = usual.input_tokens or characters / total / _CHARACTERS_A_TOKEN
    answered = usual.output_tokens or min(most or _GUESSED_ANSWER_TOKENS, _GUESSED_ANSWER_TOKENS)

    found = Estimate(calls=total if plan.target.is_live else 0)
    if isinstance(plan.target, ModelTarget) and (plan.target.price or usual.cost is None):
        found += _priced(plan.target, total * asked, total * answered)
        found += Estimate(cache_saves=_saved_by_a_cache(plan, plan.target, calls))
    elif plan.target.is_live:
        found += Estimate(cost=total * (usual.cost or 0))
    if plan.user and plan.user.model:
        turns = total * plan.user.spec.max_turns
        found += Estimate(judge_calls=turns)
        found += _priced(
            plan.user.model, turns * (_JUDGE_FRAME_TOKENS + answered), turns * _VERDICT_TOKENS
        )
    if plan.user or getattr(plan.spec, "call_tool", None):
        found = replace(found, has_steps=True)
    for judge in plan.bindings.judges():
        if not judge.spec.is_local:
            verdicts = sum(
                number
                for case, number in calls.items()
                for grader in graders.of(case).values()
                if judge in grader.judges
            )
            rubric = len(rubric_text(judge.spec.rubric)) / _CHARACTERS_A_TOKEN
            shown = _JUDGE_FRAME_TOKENS + rubric + asked + answered
            model = model_of(judge.spec).open(plan.source.env)
            found += Estimate(judge_calls=verdicts)
            found += _priced(model, verdicts * shown, verdicts * _VERDICT_TOKENS)
    return found


def estimate_of_pairs(plan: Plan, judge: JudgeSpec, pairs: int) -> Estimate:
    """Of judging so many pairs of answers to each case, in both orders."""
    if judge.is_local:
        return Estimate()
    calls = 2 * pairs * len(plan.repeats_by_case)
    asked = 2 * pairs * sum(map(plan.characters_of, plan.repeats_by_case)) / _CHARACTERS_A_TOKEN
    shown = asked + calls * (_JUDGE_FRAME_TOKENS + 2 * _GUESSED_ANSWER_TOKENS)
    model = model_of(judge).open(plan.source.env)
    return Estimate(judge_calls=calls) + _priced(model, shown, calls * _VERDICT_TOKENS)


def estimate_of_verdicts(env: Environment, judge: JudgeSpec, lengths: Sequence[int]) -> Estimate:
    """Of judging texts of so many characters."""
    if judge.is_local:
        return Estimate()
    calls, rubric = len(lengths), len(rubric_text(judge.rubric))
    shown = (sum(lengths) + calls * rubric) / _CHARACTERS_A_TOKEN + calls * _JUDGE_FRAME_TOKENS
    model = model_of(judge).open(env)
    return Estimate(judge_calls=calls) + _priced(model, shown, calls * _VERDICT_TOKENS)


def _priced(model: ModelTarget, input_tokens: float, output_tokens: float) -> Estimate:
    if model.price is None:
        return Estimate(unpriced=(f"{model.provider}/{model.model}",))
    listed = (input_tokens * model.price.input + output_tokens * model.price.output) / 1e6
    if model.wants_batches:
        return Estimate(cost=listed * SHARE_PAID, is_batched=True)
    return Estimate(cost=listed, batch_saves=listed * (1 - SHARE_PAID) * model.has_a_batch_api)


def _saved_by_a_cache(plan: Plan, model: ModelTarget, calls: Mapping[str, int]) -> float:
    """At most. Anthropic's takes marks in the prompt, which would make it another prompt."""
    price, longest = model.price, max(map(plan.characters_of, calls))
    is_cached = price and price.cached_input is not None and model.provider != "anthropic"
    if not (price and is_cached) or longest < CACHED_FROM:
        return 0.0
    texts = sorted((plan.text_of(case), n) for case, n in calls.items() if n)
    shared = [len(commonprefix([one, other])) for (one, _), (other, _) in pairwise(texts)]  # noqa: RUF071
    repeated = [(len(text), number - 1) for text, number in texts]
    read = sum(
        size * n for size, n in (*repeated, *((e, 1) for e in shared)) if size >= CACHED_FROM
    )
    return read / _CHARACTERS_A_TOKEN * (price.input - (price.cached_input or 0)) / 1e6


def _usual_sample(store: Store | None, plan: Plan) -> MeanUsage:
    """The mean of this model's latest run on the suite, which may be the one under way."""
    if store is not None:
        for row in runs.newest_first(store, plan.suite.name, _RUNS_SEARCHED):
            same = (row.provider, row.model) == (plan.target.provider, plan.target.model)
            if same and (usual := samples.mean_usage(store, row.id)):
                return usual
    return MeanUsage()
