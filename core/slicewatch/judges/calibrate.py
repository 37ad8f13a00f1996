"""Holds a judge against an audit set, and records what follows."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields

from slicewatch._util.event_loop import all_of, wait_for
from slicewatch._util.texts import whole_characters
from slicewatch.clock import now
from slicewatch.judges import agreement, audit_set, calibration, pairs, roster
from slicewatch.judges.audit_set import AuditSet, Item
from slicewatch.judges.audit_table import read_score
from slicewatch.judges.calibration import Bars, Calibration, Figures
from slicewatch.judges.roster import JudgeVersion, reported
from slicewatch.judges.text import biases
from slicewatch.model.budget import Budget
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.judge import Scale
from slicewatch.model.messages import with_action
from slicewatch.model.phrases import count, suggest
from slicewatch.model.run import OnProgress
from slicewatch.model.scorer import Inapplicable, Score, ScoringContext, Unscored
from slicewatch.providers.failures import KeyRefused
from slicewatch.providers.pacing import WaitTooLong
from slicewatch.runs.plan import SuiteSource
from slicewatch.runs.scores import graders_of
from slicewatch.scorers.judge import NOT_ASKED, BoundJudge
from slicewatch.scorers.tools import Tools
from slicewatch.store import audit_sets, judges, providers, runs, suites
from slicewatch.store.caches import StoredEmbeddings, StoredJudgements
from slicewatch.store.database import Store
from slicewatch.store.schema.judges import CalibrationRow

_ITEMS_AT_ONCE = 32
_RECORDED_PASS_MARK = 0.5
_USUAL_SCALES = [Scale(*e) for e in ((0, 1), (1, 3), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100))]

Verdicts = dict[str, Score | Unscored | Inapplicable]


def calibrate(
    store: Store,
    judge: str,
    audit_name: str,
    *,
    source: SuiteSource | None = None,
    bars: Bars | None = None,
    may_retire: bool = True,
    judge_scale: str | None = None,
    budget: Budget | None = None,
    on_progress: OnProgress | None = None,
) -> Calibration:
    """A judge that can be called is called afresh. Its recorded scores are never used."""
    store.actor.require("admin")
    bars = bars or Bars()
    version = roster.find(store, judge, source)
    whole = audit_set.load(store, audit_name)
    audit = whole.without(roster.tuned_on(store, version) if version else ())
    items = [item for item in audit.sheet.items if item.id in audit.settled]
    scale, off_scale = audit.sheet.scale, 0
    if audit.sheet.is_of_pairs:
        figures, why_unscored = _on_pairs(
            store, judge, version, audit, items, bars, budget, on_progress
        )
    else:
        if version:
            verdicts = verdicts_of(store, version, audit, items, budget, on_progress)
        else:
            verdicts, scale, off_scale = _recorded(store, judge, audit, items, judge_scale)
        scores = {item: each for item, each in verdicts.items() if isinstance(each, Score)}
        why_unscored = [each.reason for each in verdicts.values() if not isinstance(each, Score)]
        pass_mark = version.spec.pass_mark if version else _RECORDED_PASS_MARK
        figures = agreement.against_raters(
            audit, scores, pass_mark, bars.for_judge(audit.sheet.scale.is_binary)
        )
    raters = agreement.among_raters(audit)
    unreachable = [reason for reason in why_unscored if reason.startswith(NOT_ASKED)]
    state, reasons = calibration.state_for(
        figures, raters, bars, unreachable, Counter(why_unscored)
    )
    reasons += biases(figures.leanings) if figures.leanings else []
    if seen := len(whole.sheet.items) - len(audit.sheet.items):
        reasons.append(f"{count(seen, 'item')} that it was tuned on can't count.")
    if scale != audit.sheet.scale:
        reasons.append(
            f"Its scores are read on a scale of {scale}, and the labels are on {audit.sheet.scale}."
        )
    if off_scale:
        reasons.append(f"{count(off_scale, 'score')} of it lay outside {scale}.")
    is_guessed = scale != audit.sheet.scale or (off_scale and state == "trusted")
    if is_guessed and not judge_scale:
        guess = with_action(
            "That scale is a guess. Say which it is.", remedy("give", option="judge-scale")
        )
        state, reasons = "undecided", [*reasons, guess]
    if audit.sheet.is_disputed:
        unfair = "These answers were picked for being disputed, so they decide no judge's state."
        state, reasons = "undecided", [unfair, *reasons[:1]]
    if state == "retired" and not may_retire:
        state, reasons = "undecided", [*reasons, "This only reports, so the judge's state stays."]
    found = Calibration(
        **{each.name: getattr(figures, each.name) for each in fields(figures)},
        calibration=f"cal-{secrets.token_hex(5)}",
        judge=version.name if version else judge.lower(),
        judge_sha=version.sha if version else roster.recorded_sha(judge),
        judge_kind="recorded" if not version else "local" if version.spec.is_local else "model",
        dimension=audit.sheet.dimension,
        audit_set=audit.name,
        audit_sha=whole.version.sha,
        model_labelled=audit.sheet.model_labelled,
        state=state,
        reasons=(*reasons, *_caveats(audit)),
        raters=raters,
        min_spearman=bars.min_spearman,
        min_kappa=bars.min_kappa,
        created_at=now(),
        labels_needed=figures.labels_to_decide(bars.for_judge(figures.binary)),
    )
    keep(store, whole, found)
    return found


def _on_pairs(
    store: Store,
    judge: str,
    version: JudgeVersion | None,
    audit: AuditSet,
    items: Sequence[Item],
    bars: Bars,
    budget: Budget | None,
    on_progress: OnProgress | None,
) -> tuple[Figures, list[str]]:
    """Also the reason for each pair that has no verdict."""
    if version:
        verdicts = pairs.called(store, version, items, budget, on_progress)
    else:
        verdicts = pairs.recorded(_column_of(store, judge, audit), items)
    unjudged = [each.reason for each in verdicts.values() if each.orders is None]
    return pairs.against_raters(audit, verdicts, bars.min_kappa), unjudged


def verdicts_of(
    store: Store,
    version: JudgeVersion,
    audit: AuditSet,
    items: Sequence[Item],
    budget: Budget | None,
    on_progress: OnProgress | None,
) -> Verdicts:
    spec, env = version.spec, providers.env(store, version.folder)
    scorer = BoundJudge(name=version.name, spec=spec, sha=version.sha, threshold=spec.pass_mark)
    scorer.check(ScoringContext(env))
    paid = StoredJudgements(store)
    verdicts: Verdicts = {}

    async def ask(item: Item, tools: Tools) -> None:
        answer = item.as_answer(audit.sheet.dimension)
        # Kept for this job alone: resumed, it pays for nothing twice, and another one asks afresh.
        key = digest([store.job, item.id, scorer.judgement_key(answer)])
        is_kept = store.job is not None and not spec.is_local
        if is_kept and (known := paid.get(key)):
            verdicts[item.id] = Score(*known)
            return
        verdicts[item.id] = verdict = await scorer.score(answer, tools)
        if is_kept and isinstance(verdict, Score):
            paid.put({key: (verdict.value, whole_characters(verdict.reason))})

    async def ask_all() -> None:
        async with Tools(env, StoredEmbeddings(store), None, budget) as tools:
            for batch in reported(items, spec.at_once(_ITEMS_AT_ONCE), version, on_progress):
                await all_of(ask(item, tools) for item in batch)

    try:
        wait_for(ask_all())
    except (KeyRefused, WaitTooLong) as cause:
        stopped = Unscored(f"{NOT_ASKED}: {cause}")
        return {item.id: stopped for item in items} | verdicts
    return {item.id: verdicts[item.id] for item in items}


def _recorded(
    store: Store, judge: str, audit: AuditSet, items: Sequence[Item], given: str | None
) -> tuple[Verdicts, Scale, int]:
    """Also how many numbers lie outside the scale."""
    column = _column_of(store, judge, audit)
    written = {item.id: read_score(item.recorded.get(column, "")) for item in items}
    numbers = {item: value for item, value in written.items() if value is not None}
    scale = (
        audit_set.scale_named(given) if given else _scale_of([*numbers.values()], audit.sheet.scale)
    )
    on_scale = {item: value for item, value in numbers.items() if scale.low <= value <= scale.high}
    verdicts: Verdicts = {item: Score(scale.share(value)) for item, value in on_scale.items()}
    return verdicts, scale, len(numbers) - len(on_scale)


def _column_of(store: Store, judge: str, audit: AuditSet) -> str:
    columns = audit.sheet.items[0].recorded
    if judge.lower() not in columns:
        raise InputError(
            f'There is no judge "{judge}". If it is in a suite file, name that suite. '
            + suggest(judge, [*roster.versions(store), *columns], "Judges"),
            remedy("give", option="suite"),
        )
    return judge.lower()


def _scale_of(scores: Sequence[float], of_raters: Scale) -> Scale:
    """A few scores off the raters' scale are mistakes. More mean that the judge has another."""
    if len(set(scores)) < 2:
        return of_raters
    # Shares, or passes and fails, would also fit at the foot of a scale that starts at 0.
    choices = (*[of_raters] * (max(scores) > 1), *_USUAL_SCALES, Scale(min(scores), max(scores)))
    fewest = (1 - calibration.MOST_UNSCORED) * len(scores)
    return next(s for s in choices if sum(s.low <= each <= s.high for each in scores) >= fewest)


def _caveats(audit: AuditSet) -> list[str]:
    single = ["There is one rater, so how far raters agree is unknown."]
    by_model = ["The items are model-labelled, so this shows no agreement with people."]
    return single * (len(audit.active_raters) == 1) + by_model * audit.sheet.model_labelled


def keep(store: Store, audit: AuditSet, found: Calibration) -> None:
    audit_sets.freeze(store, audit.name, audit.version, audit.sheet.version)
    row = CalibrationRow(
        id=found.calibration,
        judge=found.judge,
        judge_sha=found.judge_sha,
        dimension=found.dimension,
        state=found.state,
        created_at=found.created_at,
        document=found.to_dict(),
    )
    said = f'The {found.dimension} judge "{found.judge}" was retired. {found.reasons[0]}'
    judges.add_calibration(store, row, said, is_in_use=_is_in_use(store, found))


def _is_in_use(store: Store, found: Calibration) -> bool:
    """It is its name's current version, or a suite's latest run was scored by it."""
    known = roster.versions(store).get(found.judge)
    latest = (run for name in suites.names(store) for run in runs.newest_first(store, name, 1))
    used = (each.sha for run in latest for each in graders_of(store, run.id).bindings.judges())
    return not known or known[-1].sha == found.judge_sha or found.judge_sha in used
