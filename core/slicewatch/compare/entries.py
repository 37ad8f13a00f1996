"""What a comparison will run: an entry for each target and prompt, and the runs that it reuses."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from slicewatch.clock import now
from slicewatch.decision.tally import MOST_MISSING
from slicewatch.model import limits
from slicewatch.model.comparison import Entry
from slicewatch.model.errors import InputError
from slicewatch.model.judge import JudgeSpec
from slicewatch.model.messages import warn
from slicewatch.runs.estimate import Estimate, estimate, estimate_of_pairs
from slicewatch.runs.plan import Plan, SuiteSource, create_run, plan_run
from slicewatch.store import runs
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow

#: For a system that is known by its name alone.
_KEEPS_FOR = timedelta(hours=24)
_RUNS_SEARCHED = 200


@dataclass(frozen=True)
class Planned:
    name: str
    prompt: str | None
    plan: Plan
    #: A stored run that stands for it.
    known: str | None

    def create(self, store: Store, comparison: str) -> Entry:
        run = self.known or create_run(store, self.plan, comparison=comparison)
        target = self.plan.target_name
        return Entry(
            name=self.name, target=target, prompt=self.prompt, run=run, reused=bool(self.known)
        )


def plan_entries(
    store: Store | None,
    source: SuiteSource,
    targets: Sequence[str],
    prompts: Mapping[str, str],
    *,
    repeats: int | None,
    cases: Sequence[str],
    fresh: bool,
) -> list[Planned]:
    """`prompts` are texts by their names. Without any, each target has its own."""
    named = list(dict.fromkeys(targets))
    variants: list[tuple[str | None, str | None]] = [*prompts.items()] or [(None, None)]
    if not 2 <= (size := len(named) * len(variants)) <= limits.ENTRIES:
        raise InputError(
            f"A comparison has 2 to {limits.ENTRIES} entries, one for each target and prompt, but "
            f"this makes {size}. Choose several targets, several prompts, or both."
        )
    found = []
    for target in named:
        is_recorded = hasattr(source.suite.target(target), "recorded")
        for label, text in variants:
            depth = repeats or (None if is_recorded else 1)
            plan = plan_run(source, target, depth, cases=cases, prompt=text)
            if plan.variant and not plan.spec.takes_messages:
                warn("prompt_not_sent", target=target)
            name = " · ".join(filter(None, [target, label if len(variants) > 1 else None]))
            found.append(
                Planned(name, label, plan, None if fresh or not store else _stored(store, plan))
            )
    # A provider's calls at once are shared, and an entry that hangs must not hold them all.
    sharing = Counter(
        e.plan.target.provider for e in found if e.plan.spec.takes_messages and not e.known
    )
    return [
        replace(e, plan=replace(e.plan, concurrency=max(1, e.plan.concurrency // among)))
        for e in found
        for among in [
            1 if e.plan.target.provider == "ollama" else sharing[e.plan.target.provider] or 1
        ]
    ]


def cost(store: Store | None, entries: Sequence[Planned], judge: JudgeSpec | None) -> Estimate:
    drawn = sum((estimate(store, each.plan) for each in entries if not each.known), Estimate())
    pairs = math.comb(len(entries), 2)
    return drawn + estimate_of_pairs(entries[0].plan, judge, pairs) if judge else drawn


def _stored(store: Store, plan: Plan) -> str | None:
    """A whole run of the same manifest, if nothing can have changed behind that since."""
    spec, wanted = plan.spec, min(plan.repeats_by_case.values())
    if plan.target.is_live and (not spec.takes_messages or getattr(spec, "call_tool", None)):
        return None  # a function, an app or a tool may read anything
    is_fixed = not plan.target.is_live or '"weights":' in plan.versions["model"].body

    def stands_for_it(row: RunRow) -> bool:
        found = row.summary or {}
        is_whole = row.status == "finished" and row.plan.only is None and not row.plan.is_foreign
        return (
            is_whole
            and not row.pruned_at
            and (row.manifest, row.plan.user) == (plan.manifest, plan.user_sha)
            and row.plan.depth.repeats >= (wanted if plan.target.is_live else plan.repeats)
            and (is_fixed or now() - row.created_at < _KEEPS_FOR)
            and found["errors"] <= MOST_MISSING * found["samples"]
            and (
                found["unscored"] <= MOST_MISSING * found["samples"]
                or not plan.suite.every_scorer()
            )
        )

    stored = runs.newest_first(store, plan.suite.name, _RUNS_SEARCHED)
    return next((row.id for row in stored if stands_for_it(row)), None)
