"""Two stored runs held against each other."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from slicewatch.calibration.notices import judges_of_run
from slicewatch.calibration.trust import doubted
from slicewatch.clock import now
from slicewatch.gate import advice, notes, overrules, rule, smoke, wording
from slicewatch.gate.evidence import Evidence, Scored, gather, paired_cases
from slicewatch.gate.examples import examples
from slicewatch.gate.outcome import Outcome, outcome_of
from slicewatch.gate.release import Layer, Release, Side
from slicewatch.gate.replay import stored
from slicewatch.runs.browse import get_run, suite_of
from slicewatch.runs.depth import FULL_DEPTH, Depth
from slicewatch.runs.event_loop import wait_for
from slicewatch.runs.rulers import Rulers
from slicewatch.runs.scoring import score_again
from slicewatch.runs.tally import Scoresheet
from slicewatch.store import providers, runs
from slicewatch.store.database import Store
from slicewatch.store.schema import RunRow
from slicewatch.suites.gate_settings import GateSettings
from slicewatch.suites.manifest import Manifest
from slicewatch.targets.budget import Budget


class Comparison:
    """Either run may still be growing. The settings default to the candidate's."""

    def __init__(
        self,
        store: Store,
        baseline_run: str,
        candidate_run: str,
        settings: GateSettings | None = None,
        budget: Budget | None = None,
    ) -> None:
        self._store = store
        self._runs = baseline_run, candidate_run
        self._rulers = Rulers.of_run(store, candidate_run)
        self.suite, self._earlier = self._rulers.suite, suite_of(store, baseline_run)
        self.settings = settings or self.suite.definition.gate
        self._budget = budget or self.settings.budget()
        self._paired = paired_cases(self.suite, self._earlier)
        self._judges = judges_of_run(store, candidate_run, self._rulers)
        self._doubted = doubted(self._judges, self.settings.allow_uncalibrated)
        self._last_read: dict[str, tuple[object, Scored]] = {}

    def evidence(self, cases: Collection[str] | None = None) -> Evidence:
        return self._evidence(*self._scored(cases))

    def release(self, layer: Layer, *, capped: bool = False) -> Release:
        """Decides without recording. `capped` says that the cap kept a redraw from being made."""
        before, after = self._scored(smoke.choose_cases(self.suite) if layer == "smoke" else None)
        evidence = self._evidence(before, after)
        replay = None
        if layer == "replay":
            replay = stored.replay_now(self._store, after.side.run, evidence, self._doubted)
        outcome = outcome_of(evidence, layer, replay)
        baseline, candidate = (get_run(self._store, run) for run in self._runs)
        moved = candidate.manifest.moved_since(baseline.manifest)
        cap = self._budget.cap if capped else None
        release = Release(
            release=None,
            suite=self.suite.name,
            verdict=outcome.verdict,
            layer=layer,
            headline=wording.headline(outcome, layer, moved),
            reasons=tuple(advice.reasons(outcome, baseline, candidate, self._doubted, cap)),
            notes=(),
            moved=tuple(moved),
            cells=tuple(outcome.cells),
            examples=tuple(examples(self._store, before.side, after.side, evidence, outcome)),
            changes=tuple(rule.changed_cases(evidence)),
            new_cases=tuple(case for case in self.suite.by_id if case not in self._paired),
            failing_new_cases=tuple(outcome.failing_new),
            removed_cases=tuple(case for case in self._earlier.by_id if case not in self._paired),
            baseline=before.side,
            candidate=after.side,
            mode=self.settings.mode,
            rule="test" if evidence.tested else "threshold",
            rule_version=rule.RULE_VERSION,
            settings=self.settings.model_dump(mode="json"),
            created_at=now(),
            judges=self._judges,
            spent=self._budget.spent,
            replay=replay,
            overrules=overrules.applied(self._store, after.side, self.suite),
        )
        lost = notes.on_lost_slices(self._earlier, self.suite)
        return replace(release, notes=(*lost, *notes.on(release, outcome, baseline, candidate)))

    def _evidence(self, before: Scored, after: Scored) -> Evidence:
        tested = self.settings.rule == "test" and not both_deterministic(self._store, *self._runs)
        return gather(self._earlier, before, after, self.settings, self._doubted, tested=tested)

    def _scored(self, cases: Collection[str] | None) -> tuple[Scored, Scored]:
        baseline, candidate = (runs.get(self._store, run) for run in self._runs)
        wanted = set(self.suite.by_id if cases is None else cases)
        if any(
            baseline.manifest[part] != candidate.manifest[part] for part in ("judge", "dataset")
        ):
            site = providers.site(self._store, Path(candidate.folder))
            due = self._paired & wanted
            wait_for(score_again(self._store, baseline.id, self._rulers, site, due, self._budget))
        asked = candidate.plan.get("gate") or {}
        live_baseline = asked.get("live_baseline") and asked["baseline"] == baseline.id
        return (
            self._read("baseline", baseline, self._paired & wanted, bool(live_baseline)),
            self._read("candidate", candidate, wanted, bool(asked)),
        )

    def _read(self, role: str, row: RunRow, cases: set[str], drawn_by_gate: bool) -> Scored:
        depth, repeats = Depth.of_run(row), row.plan["repeats"]
        redrawable = drawn_by_gate and row.provider != "recorded" and repeats < FULL_DEPTH
        side = Side(
            run=row.id,
            target=f"{row.target} (variant)" if row.plan["variant"] else row.target,
            manifest=Manifest(**row.manifest),
            depth=depth,
            first_look=repeats if redrawable else None,
            overruled=tuple(overrules.cleared(self._store, row.id, self.suite)),
        )
        # A gate looks several times, each time after a draw has ended, and depth tells the draws.
        if role not in self._last_read or self._last_read[role][0] != (side, cases):
            sheet = Scoresheet.read(self._store, row.id, self._rulers, cases)
            self._last_read[role] = (side, cases), Scored(side, sheet)
        return self._last_read[role][1]


def both_deterministic(store: Store, *run_ids: str) -> bool:
    return all(runs.get(store, run).plan["target"].get("deterministic") for run in run_ids)


def outcome_under(store: Store, release: Release, settings: GateSettings) -> Outcome:
    """From the samples that the release rested on, but under `settings`. It makes no call."""
    evidence, replay = _evidence_of(store, release, settings), release.replay
    if replay:
        untrusted = doubted(release.judges, settings.allow_uncalibrated)
        replay = stored.judged(store, release.candidate.run, replay, evidence, untrusted)
    return outcome_of(evidence, release.layer, replay)


def _evidence_of(store: Store, release: Release, settings: GateSettings) -> Evidence:
    rulers = Rulers.of_run(store, release.candidate.run)
    earlier = suite_of(store, release.baseline.run)
    suite = rulers.suite
    cases = set(smoke.choose_cases(suite) if release.layer == "smoke" else suite.by_id)
    before, after = (
        Scored(side, Scoresheet.read(store, side.run, rulers, wanted))
        for side, wanted in (
            (release.baseline, cases & paired_cases(suite, earlier)),
            (release.candidate, cases),
        )
    )
    sides = release.baseline.run, release.candidate.run
    tested = settings.rule == "test" and not both_deterministic(store, *sides)
    untrusted = doubted(release.judges, settings.allow_uncalibrated)
    return gather(earlier, before, after, settings, untrusted, tested=tested)
