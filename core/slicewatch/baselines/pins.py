"""Pinning a run as a suite's baseline, and the anchor, which promotions don't move."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import dropwhile
from pathlib import Path

from slicewatch.baselines import drawing, reserve
from slicewatch.baselines.drawing import for_a_pin, is_chosen_by_noise, is_noisy
from slicewatch.decision.guards import breached_walls
from slicewatch.decision.tally import MOST_MISSING
from slicewatch.model.actor import reads
from slicewatch.model.budget import Budget
from slicewatch.model.errors import Finding, InputError, RunStopped, remedy
from slicewatch.model.figures import figure
from slicewatch.model.job import PinJob
from slicewatch.model.messages import warn
from slicewatch.model.phrases import count, joined, listing, one_line
from slicewatch.model.release import Release
from slicewatch.model.run import NOISY_PIN, UNLIMITED, Depth, OnProgress, Run, side_branch_of
from slicewatch.model.target import Prompt
from slicewatch.releases.reviews import load_release
from slicewatch.runs.browse import finished_run, get_run, suite_of
from slicewatch.runs.plan import Plan, replan
from slicewatch.runs.runner import close_again, executing, reopen
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.store import jobs, releases, runs, samples, standing, suites
from slicewatch.store.database import Store

_ONLY_JUST = 0.7


@dataclass(frozen=True)
class Pin:
    run: Run
    pinned_at: datetime
    #: The release that was promoted, if one was.
    release: str | None


def anchor_of(store: Store, baseline_run: str) -> str | None:
    """None for a run that was never pinned. A first pin is an anchor even if it was promoted."""
    row = runs.get(store, baseline_run)
    if row.plan.imported:
        return row.plan.anchor or baseline_run
    seen = releases.pins(store, row.suite)
    pins = (
        seen if any(p.run == baseline_run for p in seen) else releases.every_pin(store, row.suite)
    )
    earlier = list(dropwhile(lambda pin: pin.run != baseline_run, pins))
    up_to_it = [pin for pin in earlier if pin.branch in (None, earlier[0].branch)]
    by_people = (pin.run for pin in up_to_it if pin.release is None)
    return next(by_people, up_to_it[-1].run if up_to_it else None)


def plan_to_deepen(
    store: Store, run: str, repeats: int | None = None, concurrency: int | None = None
) -> tuple[Plan, int] | None:
    """The plan and depth, or None if the run can only be pinned as it is."""
    row = runs.get(store, _pinnable(store, run).run)
    was_pinned = any(pin.run == run for pin in releases.every_pin(store, row.suite))
    lacks_reserve = suite_of(store, run).has_reserve and not reserve.pinned_for(store, run)
    if was_pinned or row.plan.is_foreign or (row.provider == "recorded" and not lacks_reserve):
        return None
    try:
        plan = replan(store, row, concurrency)
    except InputError as changed:
        warn("pinned_as_it_is", run=run, cause=str(changed))
        return None
    depth = repeats or for_a_pin(plan)
    if not repeats and is_chosen_by_noise(plan) and plan.repeats >= depth and is_noisy(store, run):
        depth = NOISY_PIN
    is_shallow = plan.calls_to_reach(dict.fromkeys(plan.suite.by_id, depth))
    return (plan, depth) if is_shallow or lacks_reserve else None


def carry_out(
    store: Store,
    pin: PinJob,
    plan_of: Callable[[str], Plan],
    budget: Budget,
    on_progress: OnProgress,
) -> None:
    """Starts drawing a run deep, or goes on with that, and then pins it."""
    run = pin.run
    if runs.get(store, run).status == "finished" and plan_to_deepen(store, run, pin.repeats):
        reopen(store, run)  # it was cancelled, and is resumed
    try:
        if runs.get(store, run).status != "finished":
            with executing(store, run, plan_of(run), budget, on_progress) as execution:
                old = drawing.draw_pin(store, execution, pin, budget)
                if samples.outcome_counts(store, run).keys() & {"passed", "failed"}:
                    last = old.source if old else None
                    reserve.draw_for_a_pin(store, run, execution.plan, last, budget, on_progress)
    except RunStopped as stop:
        if runs.get(store, run).plan.settled is None or not jobs.is_cancelled(store):
            raise
        close_again(store, run)
        raise RunStopped(run, "The pin was cancelled, and the run is as it was.") from stop
    releases.pin(store, _pinnable(store, run).suite, run, pin.release)


@reads
def is_promotable(store: Store, release: Release) -> bool:
    cleared = release.standing == "overridden" or _beats_the_baseline(store, release)
    return cleared and release.layer != "smoke" and release.release is not None


def _brings_open_edits(store: Store, release: Release) -> bool:
    """As the team's baseline, a branch's looser limits would count as accepted for everyone."""
    is_of_a_branch = side_branch_of(release.git) and runs.is_published(store, release.candidate.run)
    return bool(is_of_a_branch and not release.override and any(e.is_open for e in release.edits))


def _beats_the_baseline(store: Store, release: Release) -> bool:
    """Any run passes against one that is as bad."""
    pinned = releases.pinned_run(store, release.suite)
    sides = None, release.baseline.run, release.candidate.run
    return release.verdict == release.standing == "pass" and pinned in sides


def check_promotable(store: Store, release: Release) -> None:
    if release.layer == "smoke":
        raise InputError(
            f"{release.release} ran only the smoke layer, so it can't be a baseline. "
            "Promote a release of the full layer.",
            remedy("gate_full"),
        )
    if (later := release.superseded_by) and later.standing in ("block", "hold"):
        raise InputError(
            f"{release.release} no longer counts. {later.release} does: {later.headline}.",
            remedy("override", release=later.release),
        )
    if _brings_open_edits(store, release):
        raise InputError(
            f"{release.release} edits the suite on a branch, and nobody has signed for that. Merge "
            "it, and promote the main line's release."
        )
    if release.verdict == "pass" and not is_promotable(store, release):
        raise InputError(
            f"{release.release} passed against {release.baseline.run}, which is not the baseline. "
            "Only a pass against the baseline can take its place.",
            remedy("decide_against_pinned", suite=release.suite, run=release.candidate.run),
        )
    if not is_promotable(store, release):
        raise InputError(
            f"{release.release} did not pass. Promote one that did, or override it first.",
            remedy("override", release=release.release),
        )


@reads
def standing_stop(store: Store, run: str) -> Release | None:
    """The release that stopped this run, unless it was overridden or the run has passed since."""
    now = standing.of_run(store, run)
    return load_release(store, now.line.id) if now and now.is_stopped else None


@reads
def doubts(store: Store, run: str) -> list[Finding]:
    """What a person should know before this run becomes the baseline."""
    row, stop = runs.get(store, run), standing_stop(store, run)
    if stop:
        values = {"release": stop.release, "headline": stop.headline}
        return [Finding("run_was_stopped", values, "warning")]
    own = [load_release(store, line.id) for line in releases.newest_first(store, None, run, 1)]
    same = releases.of_manifest(store, row.suite, row.manifest)
    blocks = own[0].earlier_blocks if own else [each.id for each in same if each.verdict == "block"]
    found = [each for one in own for each in one.findings if each.code == "baseline_replaced"]
    blocked = Finding("blocked_before", {"times": len(blocks), "releases": list(blocks)}, "warning")
    last = load_release(store, same[0].id) if same and not own else None
    is_in_doubt = last and (last.awaits_evidence or any(c.cause == "unsettled" for c in last.cells))
    held = [Finding("held_before", {"release": same[0].id}, "warning")] if is_in_doubt else []
    if runs.is_published(store, run) and (branch := side_branch_of(row.git)):
        found.append(Finding("of_a_branch", {"branch": branch}, "warning"))
    return found + [blocked] * bool(blocks) + held


def pinned_run(store: Store, suite: str, file: Path | None = None) -> str:
    if run := releases.pinned_run(store, suite, file.parent if file else None):
        return run
    branches = dict.fromkeys(str(pin.branch) for pin in releases.every_pin(store, suite))
    elsewhere = listing(branches, 3) if branches else ""
    raise InputError(
        f'The suite "{suite}" has no baseline'
        + f" here, only on {elsewhere}" * bool(elsewhere)
        + ".",
        remedy("pin", suite=str(file or suite), target="TARGET"),
    )


@reads
def history(store: Store, suite: str) -> list[Pin]:
    """Newest first, so the first is the baseline."""
    return [
        Pin(get_run(store, pin.run), pin.created_at, pin.release)
        for pin in releases.pins(store, suite)
    ]


@reads
def weaknesses(store: Store, baseline: Run) -> list[str]:
    """What would stop every release that is held against this baseline, or blunt the gate."""
    settings = suite_of(store, baseline.run).definition.gate
    found = [
        f"The baseline itself breaches the {cell.dimension} wall on {cell.slice}: "
        f"{figure(cell.dimension, cell.value)}."
        for cell in breached_walls(baseline.cells, settings)
    ]
    if flaky := _flaky_protected_cases(store, baseline.run):
        found.append(
            f"These critical or replay cases only just pass, so chance alone will block some "
            f"releases: {listing(flaky, 5)}. Mend them, or take that mark off."
        )
    missing = baseline.errors + baseline.unscored
    if missing > MOST_MISSING * baseline.samples:
        found.append(
            f"{missing:,} of {count(baseline.samples, 'sample')} are errors or unscored, so gates "
            "against this baseline will hold. Mend the cause and pin again."
        )
    if len(baseline.served_models) > 1:
        found.append(
            f"Its answers came from {joined(baseline.served_models)}, so the provider may have "
            "changed the model meanwhile. Pin a fresh run."
        )
    return found


def _flaky_protected_cases(store: Store, run: str) -> list[str]:
    graders = graders_of(store, run)
    protected = {case.id for case in graders.suite.cases if case.is_protected}
    tallies = scoresheet(store, run, graders, protected).tally(Depth(UNLIMITED))
    shares = (
        (case, each.passed / len(each.values))
        for by_case in tallies.values()
        for case, each in by_case.items()
        if each.values
    )
    return sorted({case for case, share in shares if 0.5 < share <= _ONLY_JUST})


@reads
def is_of_the_saved_prompt(store: Store, run: Run) -> bool:
    suite = suites.current(store, run.suite)
    own = suite.definition.targets.get(run.target)
    saved = suite.prompt_for(own) if own else Prompt(suite.definition.prompt)
    return saved.version.sha == run.manifest.prompt


def _pinnable(store: Store, run: str) -> Run:
    found = finished_run(store, run)
    if found.variant and not is_of_the_saved_prompt(store, found):
        raise InputError(
            f"{run} tried a prompt that is not the suite's. Save that prompt, then pin it."
        )
    if not found.passed + found.failed:
        cause = f' ("{one_line(found.commonest_error, 300)}")' if found.commonest_error else ""
        raise InputError(
            f"{run} was not pinned: none of its samples has a score{cause}. Mend that first."
        )
    return found
