"""Two stored runs held against each other."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from slicewatch.baselines.edits import accepted_since, run_before_edits, terms_of
from slicewatch.baselines.pins import anchor_of
from slicewatch.clock import now
from slicewatch.decision import rule, smoke
from slicewatch.decision.cells import changed_cases, changed_in_reserve
from slicewatch.decision.edits import Terms, cannot_be_undone, edits_between, without_open_edits
from slicewatch.decision.evidence import Evidence, Scored, gather, paired_cases, usage_change
from slicewatch.decision.fields import fields_in
from slicewatch.decision.rule import Outcome
from slicewatch.disk.git import changed_files
from slicewatch.gate import replay as gate_replay
from slicewatch.gate import reserve as gate_reserve
from slicewatch.gate import sides
from slicewatch.gate.unedited import UneditedComparison, with_effects
from slicewatch.judges import spot_check
from slicewatch.judges.notices import judges_of_run
from slicewatch.model.budget import Budget
from slicewatch.model.edit import Edit, EditKind, Unedited
from slicewatch.model.errors import Finding, remedy
from slicewatch.model.gate_settings import GateSettings, Layer, gravest
from slicewatch.model.hashing import PARTS
from slicewatch.model.judge import doubted
from slicewatch.model.messages import sentence
from slicewatch.model.release import Release, ReserveDraw, Side
from slicewatch.model.run import Run
from slicewatch.releases import notes, reviews, stops
from slicewatch.releases.examples import examples
from slicewatch.releases.remedies import GateContext, causes_of, remedies
from slicewatch.releases.stops import GAPS
from slicewatch.runs import scoring
from slicewatch.runs.browse import get_run, suite_of
from slicewatch.runs.inner import inner_changes
from slicewatch.runs.scores import graders_of
from slicewatch.store import jobs, releases, runs
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow


class RunPair:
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
        self._graders = graders_of(store, candidate_run)
        self.suite, self._earlier = self._graders.suite, suite_of(store, baseline_run)
        self.settings = settings or self.suite.definition.gate
        self._budget = budget or self.settings.budget()
        self._paired = paired_cases(self.suite, self._earlier)
        self._judges = judges_of_run(store, candidate_run, self._graders)
        self._doubted = doubted(self._judges, self.settings.allow_uncalibrated)
        anchor = anchor_of(store, baseline_run)
        adds_nothing = anchor == baseline_run and not self.settings.sets_total_drop
        self._anchor = None if adds_nothing else anchor
        self._last_read: dict[str, tuple[object, Scored]] = {}
        self._drawn: ReserveDraw | None = None
        self._terms = Terms(self._graders, self.settings)
        self._pin = run_before_edits(store, baseline_run, self._terms)
        self._pinned, self._accepted = terms_of(store, self._pin), accepted_since(store, self._pin)
        self._edits = edits_between(self._pinned, self._terms, self._accepted)

    @cached_property
    def unedited(self) -> UneditedComparison | None:
        """None if no edit is open."""
        if not any(edit.is_open for edit in self._edits):
            return None
        terms = without_open_edits(self._pinned, self._terms, self._edits, self._accepted)
        if not terms.suite.cases:
            return None
        return UneditedComparison(
            self._store, self._pin, self._runs[1], terms, self._budget, self._anchor
        )

    def evidence(self, layer: Layer) -> Evidence:
        return self._evidence(layer, *self._scored(layer))

    def evidence_without_edits(self, layer: Layer, edited: Evidence | None = None) -> Evidence:
        """The reserve is scored by the present scorers alone, so it is left out if they are new."""
        assert self.unedited
        edited = edited or self.evidence(layer)
        return replace(
            self.unedited.evidence(layer),
            reserve=None if self._has_open("scorer") else edited.reserve,
            skips_reserve=edited.skips_reserve,
            spot_checks=edited.spot_checks,
        )

    def release(
        self, layer: Layer, *, capped: bool = False, named: tuple[str, str | None] | None = None
    ) -> Release:
        """Decides without recording. `capped` says that the cap kept a redraw from being made."""
        before, after, anchor = self._scored(layer)
        evidence = self._evidence(layer, before, after, anchor)
        outcome = rule.decide(evidence, layer)
        if layer == "replay":
            replay = gate_replay.replay_now(self._store, after.side.run, evidence, self._doubted)
            outcome = replace(outcome, replay=replay)
        outcome, edits = self._decided_without_edits(outcome, evidence, layer)
        baseline, candidate = (get_run(self._store, run) for run in self._runs)
        inner = inner_changes(self._store, *self._runs) if candidate.served_models else {}
        tracked = {*candidate.manifest.moved_since(baseline.manifest), *inner}
        moved = [part for part in PARTS if part in tracked]
        files = _changed_files(self._store, baseline, candidate)
        cap, asked = self._budget.cap if capped else None, jobs.gate_of(self._store, candidate.run)
        is_pinned = releases.pinned_run(self._store, baseline.suite) == baseline.run
        named = named or (baseline.suite, None if is_pinned else baseline.run)
        named = named if self._pin == baseline.run else (named[0], None)
        from_file = bool(runs.get(self._store, baseline.run).plan.imported)
        is_anchor = self._anchor == baseline.run
        drawn = self._drawn and replace(
            self._drawn, to_label=outcome.to_label, changes=tuple(changed_in_reserve(evidence))
        )
        gate = GateContext(
            baseline=baseline,
            candidate=candidate,
            doubted=self._doubted,
            cap=cap,
            named=named,
            baseline_is_a_file=from_file,
            baseline_is_the_anchor=is_anchor,
            has_reserve=bool(self.suite.reserve),
            reserve_runs=[get_run(self._store, s.run) for s in (drawn.baseline, drawn.candidate)]
            if drawn
            else [],
            taken=asked.taken if asked else None,
            warns_unaccepted=self._has_open("limit", "mode"),
        )
        found = list(remedies(outcome, gate))
        if layer == "smoke" and not outcome.failed_smoke:
            found.append(Finding("smoke_only", {}, "note", remedy("gate_full")))
        cautions = list(notes.cautions(outcome.cells))
        ends_it = [sentence(each) for each in found if each.severity == "hold"]
        release = Release(
            release=None,
            suite=self.suite.name,
            verdict=outcome.verdict,
            layer=layer,
            headline=stops.headline(outcome, layer, moved, files),
            reasons=(*stops.reasons(outcome, edits), *ends_it),
            remedies=tuple(ends_it),
            findings=tuple(found),
            cautions=tuple(cautions),
            notes=tuple(sentence(each) for each in found if each.severity == "note"),
            moved=tuple(moved),
            cells=tuple(outcome.cells),
            examples=tuple(examples(self._store, before.side, after.side, evidence, outcome)),
            changes=(
                *changed_cases(evidence),
                *(c for f in fields_in(evidence) for c in f.changes),
            ),
            new_cases=tuple(case for case in self.suite.by_id if case not in self._paired),
            failing_new_cases=tuple(outcome.failing_new),
            removed_cases=tuple(case for case in self._earlier.by_id if case not in self._paired),
            protected=tuple(outcome.protected),
            silences=tuple(outcome.silences),
            edits=tuple(edits),
            unedited=outcome.unedited,
            baseline=before.side,
            candidate=after.side,
            anchor=anchor.side if anchor else None,
            git=candidate.git,
            creep=tuple(outcome.creep),
            mode="block" if gate.warns_unaccepted else self.settings.mode,
            tested=evidence.tested,
            rule_version=rule.NUMBER,
            settings=self.settings.model_dump(mode="json"),
            created_at=now(),
            judges=self._judges,
            spent=self._budget.spent,
            usage=usage_change(before, after),
            replay=outcome.replay,
            largest_unseen_drop=outcome.largest_unseen_drop,
            reserve=drawn,
            skips_reserve=evidence.skips_reserve,
            spot_checks=tuple(outcome.spot_checks),
            changed_files=files,
            overrules=reviews.overrules_applied(self._store, after.side, self.suite),
        )
        lost = notes.on_lost_slices(self._earlier, self.suite)
        others = notes.on(release, outcome, baseline, candidate)
        return replace(release, notes=(*cautions, *lost, *release.notes, *others))

    def _decided_without_edits(
        self, outcome: Outcome, evidence: Evidence, layer: Layer
    ) -> tuple[Outcome, list[Edit]]:
        if outcome.verdict == "block" or outcome.failed_smoke or not self.unedited:
            return outcome, self._edits
        as_pinned = self.evidence_without_edits(layer, evidence)
        second = rule.decide(as_pinned, layer)
        if outcome.replay:
            stricter = replace(evidence, settings=as_pinned.settings)
            gaps = gate_replay.judged_again(
                self._store, self._runs[1], outcome.replay, stricter, self._doubted
            )
            second = replace(second, replay=gaps)
        uses_reserve = second.needs_reserve and (
            self._pinned.suite.has_reserve or bool(self._drawn)
        )
        is_unknown = (uses_reserve and self._has_open("scorer")) or any(
            cannot_be_undone(edit, layer, needs_reserve=uses_reserve)
            for edit in self._edits
            if edit.is_open
        )
        unedited = Unedited(
            verdict=gravest(second.verdict, "hold") if is_unknown else second.verdict,
            holds=is_unknown or outcome.hides(second),
            finding=stops.finding(second, layer),
            reasons=tuple(stops.reasons(second, ())),
            is_incomplete=second.verdict == "hold" and not GAPS.isdisjoint(causes_of(second)),
        )
        return replace(outcome, unedited=unedited), with_effects(self._edits, as_pinned)

    def _has_open(self, kind: EditKind, subject: str | None = None) -> bool:
        return any(
            e.is_open and e.kind == kind and subject in (None, e.subject) for e in self._edits
        )

    def _evidence(
        self, layer: Layer, before: Scored, after: Scored, anchor: Scored | None
    ) -> Evidence:
        store, self._drawn = self._store, None
        found = gather(before, after, self.settings, self._doubted, anchor)
        if layer == "smoke":
            return found
        self._drawn = gate_reserve.drawn_for(store, *self._runs, self._budget)
        return replace(
            found,
            reserve=gate_reserve.evidence_of(store, self._drawn, self._doubted),
            skips_reserve=self.suite.has_reserve
            and not (self._drawn or runs.get(store, self._runs[1]).plan.has_no_reserve),
            spot_checks=spot_check.of_runs(store, self._runs, self._graders, found, self._judges),
        )

    def _scored(self, layer: Layer) -> tuple[Scored, Scored, Scored | None]:
        """The baseline, the candidate and the anchor."""
        candidate = runs.get(self._store, self._runs[1])
        wanted = set(smoke.choose_cases(self.suite) if layer == "smoke" else self.suite.by_id)
        asked = jobs.gate_of(self._store, candidate.id)

        def earlier(role: str, run: str) -> Scored:
            row = runs.get(self._store, run)
            cases = paired_cases(self.suite, suite_of(self._store, run)) & wanted
            if any(row.manifest[part] != candidate.manifest[part] for part in ("judge", "dataset")):
                folder = Path(candidate.folder)
                scoring.score_with(self._store, run, self._graders, cases, folder, self._budget)
            is_live = asked and asked.live_baseline and asked.baseline == run
            return self._read(role, row, cases, bool(is_live))

        return (
            earlier("baseline", self._runs[0]),
            self._read("candidate", candidate, wanted, bool(asked)),
            earlier("anchor", self._anchor) if self._anchor and layer != "smoke" else None,
        )

    def _read(self, role: str, row: RunRow, cases: set[str], drawn_by_gate: bool) -> Scored:
        side = sides.side_of(self._store, row, self.suite, drawn_by_gate=drawn_by_gate)
        # A gate looks several times, each time after a draw has ended, and depth tells the draws.
        if role not in self._last_read or self._last_read[role][0] != (side, cases):
            found = sides.scored(self._store, side, self._graders, cases)
            self._last_read[role] = (side, cases), found
        return self._last_read[role][1]


def outcome_under(store: Store, release: Release, settings: GateSettings) -> Outcome:
    """Its samples under today's rule and `settings`, taken as accepted. It makes no call."""
    evidence, replay = _evidence_of(store, release, settings), release.replay
    if replay:
        untrusted = doubted(release.judges, settings.allow_uncalibrated)
        replay = gate_replay.judged_again(store, release.candidate.run, replay, evidence, untrusted)
    still_open = any(edit.is_open and edit.kind != "limit" for edit in release.edits)
    outcome = rule.decide(evidence, release.layer)
    return replace(outcome, replay=replay, unedited=release.unedited if still_open else None)


def _evidence_of(store: Store, release: Release, settings: GateSettings) -> Evidence:
    graders = graders_of(store, release.candidate.run)
    suite = graders.suite
    cases = set(smoke.choose_cases(suite) if release.layer == "smoke" else suite.by_id)

    def earlier(side: Side) -> Scored:
        paired = paired_cases(suite, suite_of(store, side.run))
        return sides.scored(store, side, graders, cases & paired)

    before, after = (
        earlier(release.baseline),
        sides.scored(store, release.candidate, graders, cases),
    )
    anchor = earlier(release.anchor) if release.anchor else None
    # A release names no anchor where that was its baseline, and had no limit of its own.
    if settings.sets_total_drop and anchor_of(store, release.baseline.run) == release.baseline.run:
        anchor = anchor or before
    untrusted = doubted(release.judges, settings.allow_uncalibrated)
    return replace(
        gather(before, after, settings, untrusted, anchor),
        reserve=gate_reserve.evidence_of(store, release.reserve, untrusted),
        skips_reserve=release.skips_reserve,
        spot_checks=release.spot_checks,
    )


def _changed_files(store: Store, baseline: Run, candidate: Run) -> tuple[str, ...] | None:
    if not (baseline.git and candidate.git):
        return None
    return changed_files(Path(runs.get(store, candidate.run).folder), baseline.git, candidate.git)
