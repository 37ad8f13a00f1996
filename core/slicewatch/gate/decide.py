"""Holds a stored candidate against a stored baseline."""

import secrets
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from slicewatch.calibration.notices import judges_of_run
from slicewatch.calibration.trust import may_decide
from slicewatch.errors import InputError
from slicewatch.gate import rule, wording
from slicewatch.gate.evidence import examples
from slicewatch.gate.release import Cell, Release, Side
from slicewatch.phrases import count, listing
from slicewatch.runs.browse import get_run, suite_of
from slicewatch.runs.event_loop import wait_for
from slicewatch.runs.judge_notice import JudgeNotice
from slicewatch.runs.results import Run
from slicewatch.runs.rulers import Rulers
from slicewatch.runs.scoring import score_again
from slicewatch.runs.tally import CaseTally, Tallies, tally
from slicewatch.scoring.base import Dimension
from slicewatch.store import providers, releases, runs, suites
from slicewatch.store.database import Store
from slicewatch.store.schema import ReleaseRow, now
from slicewatch.suites.gate_settings import GateSettings
from slicewatch.suites.suite import Suite
from slicewatch.targets.failures import KeyRefused
from slicewatch.targets.retries import WaitTooLong

_RELEASE = TypeAdapter(Release)


def finished_run(store: Store, run: str, suite: str | None = None) -> Run:
    found = get_run(store, run)
    if suite is not None and found.suite != suite:
        raise InputError(f'{run} belongs to the suite "{found.suite}". Choose a run of "{suite}".')
    if found.status != "finished":
        raise InputError(
            f"{run} is {found.status}, and only finished runs are compared. "
            f"Let it finish, or continue it: slicewatch run --resume {run}"
        )
    if found.partial:
        raise InputError(f"{run} covers only some of the suite's cases. Run the whole suite.")
    return found


def compare(
    store: Store, baseline_run: str, candidate_run: str, settings: GateSettings | None = None
) -> Release:
    """Decides without recording. The settings default to those that the candidate ran with."""
    candidate = finished_run(store, candidate_run)
    baseline = finished_run(store, baseline_run, candidate.suite)
    suite, earlier = suite_of(store, candidate_run), suite_of(store, baseline_run)
    settings = settings or suite.definition.gate
    paired = {
        case.id
        for case in suite.cases
        if case.id in earlier.by_id and case.asks_the_same_as(earlier.by_id[case.id])
    }
    new = [case for case in suite.cases if case.id not in paired]
    moved = candidate.manifest.moved_since(baseline.manifest)

    rulers = Rulers.of_run(store, candidate_run)
    if {"judge", "dataset"} & set(moved):
        _score_with(
            store, baseline_run, rulers, Path(runs.get(store, candidate_run).folder), paired
        )
    judges = judges_of_run(store, candidate_run, rulers)
    doubted = [each for each in judges if not may_decide(each.state, settings.allow_uncalibrated)]
    evidence = rule.Evidence(
        reworded={case.id for case in new if case.id in earlier.by_id},
        must_pass={case.id for case in new if case.critical or case.bucket == "replay"},
        untrusted=_cases_judged_by(rulers, doubted),
        slices=suite.slices,
        baseline=tally(store, baseline_run, rulers, paired),
        candidate=_with_walled_latency(
            tally(store, candidate_run, rulers, suite.by_id), suite, settings
        ),
        settings=settings,
        tested=settings.rule == "test" and not _deterministic(store, baseline_run, candidate_run),
    )
    cells, changes = rule.judge_cells(evidence), rule.changed_cases(evidence)
    failing_new = [case for case in sorted(evidence.must_pass) if rule.mostly_fails(evidence, case)]
    verdict = rule.verdict_on(cells, failing_new)
    new_ids = tuple(case.id for case in new)
    removed = tuple(case.id for case in earlier.cases if case.id not in paired)
    return Release(
        release=None,
        suite=suite.name,
        verdict=verdict,
        headline=wording.headline(verdict, cells, failing_new, moved),
        reasons=tuple(wording.reasons(cells, failing_new, baseline, candidate, doubted)),
        notes=(
            *(each.sentence for each in judges),
            *_notes(cells, baseline, candidate, new_ids, removed),
        ),
        moved=tuple(moved),
        cells=tuple(cells),
        examples=tuple(examples(store, baseline_run, candidate_run, cells, changes)),
        changes=tuple(changes),
        new_cases=new_ids,
        removed_cases=removed,
        baseline=Side(run=baseline.run, target=baseline.label, manifest=baseline.manifest),
        candidate=Side(run=candidate.run, target=candidate.label, manifest=candidate.manifest),
        mode=settings.mode,
        rule="test" if evidence.tested else "threshold",
        rule_version=rule.RULE_VERSION,
        settings=settings.model_dump(mode="json"),
        created_at=now(),
        judges=judges,
    )


def record(store: Store, comparison: Release) -> Release:
    release_id = f"rel-{secrets.token_hex(5)}"
    release = replace(comparison, release=release_id, created_at=now())
    row = ReleaseRow(
        id=release_id,
        suite=release.suite,
        baseline_run=release.baseline.run,
        candidate_run=release.candidate.run,
        verdict=release.verdict,
        headline=release.headline,
        created_at=release.created_at,
        document=release.to_dict(),
    )
    releases.add(store, row)
    return release


def decide(store: Store, suite: Suite, baseline_run: str, candidate_run: str) -> Release:
    """Records a release under the settings of `suite`, which may be newer than the candidate."""
    found = compare(store, baseline_run, candidate_run, suite.definition.gate)
    if _what_is_scored(suite) != _what_is_scored(suite_of(store, candidate_run)):
        note = (
            "The suite's cases, prompt or scorers were edited after the candidate ran. This "
            "verdict is on the older version; gate a target to test the new one."
        )
        found = replace(found, notes=(note, *found.notes))
    return record(store, found)


def decide_again(store: Store, release: Release) -> Release:
    """On the same samples, with the judges' present states and the suite's present settings."""
    return decide(
        store, suites.current(store, release.suite), release.baseline.run, release.candidate.run
    )


def load_release(store: Store, release: str) -> Release:
    return _RELEASE.validate_python(releases.get(store, release).document)


def _what_is_scored(suite: Suite) -> tuple[object, ...]:
    return suite.by_id, suite.definition.prompt, suite.definition.scorers


def _score_with(store: Store, run: str, rulers: Rulers, folder: Path, cases: set[str]) -> None:
    try:
        wait_for(score_again(store, run, rulers, providers.site(store, folder), cases))
    except (KeyRefused, WaitTooLong) as cause:
        raise InputError(f"The baseline could not be scored again. {cause}") from None


def _deterministic(store: Store, *run_ids: str) -> bool:
    return all(runs.get(store, run).plan["target"].get("deterministic") for run in run_ids)


def _with_walled_latency(tallies: Tallies, suite: Suite, settings: GateSettings) -> Tallies:
    """A latency limit must not pass just because the candidate recorded no latency."""
    if "latency" in tallies or not any(settings.wall(name, "p95_ms") for name in suite.slices):
        return tallies
    return {**tallies, "latency": {case: CaseTally(samples=1) for case in suite.by_id}}


def _cases_judged_by(rulers: Rulers, doubted: list[JudgeNotice]) -> dict[Dimension, set[str]]:
    cases: dict[Dimension, set[str]] = {}
    for notice in doubted:
        for case in rulers.suite.by_id:
            ruler = rulers.of(case).get(notice.dimension)
            if ruler and any(judge.sha == notice.sha for judge in ruler.judges):
                cases.setdefault(notice.dimension, set()).add(case)
    return cases


def _notes(
    cells: list[Cell], baseline: Run, candidate: Run, new: tuple[str, ...], removed: tuple[str, ...]
) -> list[str]:
    notes = [wording.explain(cell) for cell in cells if cell.cause == "underpowered"]
    if candidate.run == baseline.run:
        notes.append("Both sides are the same run, so nothing can differ.")
    if candidate.variant:
        notes.append("The candidate used a trial prompt, not the suite's.")
    if candidate.manifest.judge != baseline.manifest.judge:
        notes.append("The scorers changed, so both sides were scored with the candidate's.")
    if new:
        notes.append(f"{count(len(new), 'new or reworded case')}, not compared: {listing(new, 5)}.")
    if removed:
        notes.append(f"{count(len(removed), 'case')} only in the baseline: {listing(removed, 5)}.")
    for side, run in (("baseline", baseline), ("candidate", candidate)):
        if run.errors or run.unscored:
            notes.append(
                f"The {side} has {count(run.errors, 'error')} and {run.unscored:,} unscored among "
                f"{count(run.samples, 'sample')}. They are no part of any value."
            )
    return notes
