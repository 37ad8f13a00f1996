"""Forgetting, pruning and deleting. Each only shows what would go, unless it is told `yes`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from unicodedata import east_asian_width

from slicewatch._util.bulk import batches
from slicewatch.admin.api import existing
from slicewatch.baselines.pins import anchor_of
from slicewatch.clock import now
from slicewatch.context import Context
from slicewatch.erasure.text import tally
from slicewatch.jobs import lifecycle
from slicewatch.model import limits
from slicewatch.model.actor import for_anyone, writes
from slicewatch.model.erasure import DELETABLE, Copy, Erasure, checked_keep_days
from slicewatch.model.errors import InputError, NotFound, remedy
from slicewatch.model.job import GateJob, Job
from slicewatch.model.phrases import one_line, suggest, when
from slicewatch.model.redaction import Redaction
from slicewatch.model.run import Progress
from slicewatch.model.trace import public_id
from slicewatch.runs.scores import graders_of
from slicewatch.runs.scoring import answer_of
from slicewatch.store import (
    audit_log,
    audit_sets,
    comparisons,
    door,
    leftovers,
    releases,
    runs,
    samples,
    settings,
    suites,
    traces,
)
from slicewatch.store.erasure import deleting
from slicewatch.store.erasure.documents import Documents
from slicewatch.store.erasure.forgetting import Forgetting
from slicewatch.store.erasure.origins import ToForget
from slicewatch.store.erasure.returned import returned
from slicewatch.store.erasure.sweep import OnStep, Sweep, sweeping

_SECONDS_FOR_ANOTHER_ERASURE = 600


@writes
def forget(
    ctx: Context,
    *,
    text: str | None = None,
    trace: str | None = None,
    case: str | None = None,
    yes: bool = False,
) -> Erasure:
    """`case` is SUITE/ID."""
    return _forget(ctx, _wanted(existing(ctx), text, trace, case), yes)


@writes
def forget_what_returned(ctx: Context) -> None:
    """After a restore."""
    for wanted in returned(ctx):
        with suppress(NotFound):  # it went with an earlier one
            _forget(ctx, wanted, True)


def _forget(ctx: Context, wanted: ToForget, yes: bool) -> Erasure:
    with _erasing(ctx, yes) as sweep:
        forgetting = Forgetting(sweep, wanted)
        forgetting.carry_out(_steps(ctx))
        if not +sweep.goes and not wanted.text:
            listed = "traces list" if wanted.trace else "cases list"
            named = wanted.trace or "/".join(wanted.case or ())
            raise NotFound(
                f'Nothing in the store is of "{one_line(named, 80)}". Its id is '
                "another, or it was forgotten before.",
                remedy("see", command=listed),
            )
        if yes and +sweep.goes:
            what = "a text" if wanted.text else "a trace" if wanted.trace else "a case"
            said = f"Forgot {what}: {tally(sweep.goes)}"
            entries = forgetting.redacted_entries
            audit_log.append(sweep.session, "forget", None, what, said, redacts=entries)
        if yes:
            _empty_work_folder(ctx)
    files = [
        Copy(path, "suite file, and the tables of cases that it names")
        for path in forgetting.suite_files
    ]
    server = [] if ctx.file else [Copy(str(ctx.location), "server's own log and backups")]
    beyond = (*files, *settings.known_copies(ctx), *server)
    return _finished(ctx, sweep.result(out_of_reach=beyond, gates=forgetting.gates))


@writes
def allow_again(ctx: Context, text: str) -> None:
    """Lets a forgotten text into the store again. Nothing that was erased comes back."""
    with existing(ctx).writing() as session:
        marks = door.marks_in(session)
        own = marks.of_text(str(_wanted(ctx, text, None, None).text))
        if not own.keys() <= marks.texts.keys():
            raise NotFound("That text is not kept out. Give it just as it was forgotten.")
        texts = {mark: each for mark, each in marks.texts.items() if mark not in own}
        door.keep_marks(session, replace(marks, texts=texts))
        audit_log.append(session, "forget", None, "a text", "Allowed a forgotten text again")


@writes
def prune(ctx: Context, keep_days: int, *, yes: bool = False) -> Erasure:
    before = now() - timedelta(checked_keep_days(keep_days))
    busy = {run for job in lifecycle.active(existing(ctx)) for run in _runs_of(job)}
    with sweeping(ctx, for_real=yes) as sweep:
        pins = set(_pins(ctx))
        drawn = (row.run for row in audit_sets.every(ctx) if row.run)
        deleting.prune_runs(sweep, before, {*pins, *drawn, *busy}, _steps(ctx))
        deleting.prune_caches(sweep, before, {key for run in pins for key in _judged(ctx, run)})
        if yes and +sweep.goes:
            said = f"Pruned what is older than {keep_days} days: {tally(sweep.goes)}"
            audit_log.append(sweep.session, "prune", None, "the store", said)
    if yes:
        leftovers.give_back_space(ctx.file)
    return sweep.result()


@writes
def delete(ctx: Context, kind: str, name: str, *, yes: bool = False) -> Erasure:
    """A run that a baseline, release or comparison rests on is refused."""
    kind = "audit" if kind == "audit-set" else kind
    suite = _suite_of(existing(ctx), kind, name)
    with _erasing(ctx, yes) as sweep:
        if kind == "run" and (resting := deleting.resting_on_run(sweep, name)):
            return Erasure(done=False, goes={}, depends=resting, is_refused=True)
        depends = {
            noun: names for noun, names in deleting.BY_KIND[kind](sweep, name).items() if names
        }
        Documents(sweep).drop_unused()
        if yes:
            said = f"Deleted the {kind} {name}: {tally(sweep.goes)}"
            audit_log.append(sweep.session, "delete", suite, name, said)
    return _finished(ctx, sweep.result(depends=depends))


@writes
def deletable(ctx: Context, kind: str) -> dict[str, str]:
    """The latest of that kind, each with words to know it by."""
    if kind == "run":
        found = runs.newest_first(ctx, limit=500)
        return {r.id: f"{r.id} · {r.suite} on {r.target} · {when(r.created_at)}" for r in found}
    if kind == "comparison":
        listed = comparisons.newest_first(ctx)
        return {c.comparison: f"{c.comparison} · {c.suite} · {when(c.created_at)}" for c in listed}
    names = suites.names(ctx) if kind == "suite" else [row.name for row in audit_sets.every(ctx)]
    return {name: name for name in names}


@for_anyone
def count_so_far(ctx: Context) -> int:
    """When this changes, whatever was read from the store before may be gone."""
    return audit_log.count_erasures(ctx)


@contextmanager
def _erasing(ctx: Context, yes: bool) -> Iterator[Sweep]:
    """A job that is under way would write back what it has in memory."""
    if not yes:
        with sweeping(ctx, for_real=False, gives_up_damage=True) as sweep:
            yield sweep
        return
    lifecycle.check_none_is_active(ctx)
    with (
        ctx.lock("erasing", _SECONDS_FOR_ANOTHER_ERASURE),
        sweeping(ctx, for_real=True, gives_up_damage=True) as sweep,
    ):
        for (job,) in sweep.rows("job", "id", status=["queued", "running"]):  # begun meanwhile
            raise InputError(f"{job} is running.", remedy("cancel", job=job))
        yield sweep
        # Even if no row had it, since an older version's deletions left their bytes behind.
        leftovers.owe_a_scrub(ctx.location)


def _finished(ctx: Context, erasure: Erasure) -> Erasure:
    why = ctx.finish_erasing() if erasure.done else None
    return replace(erasure, lingers=bool(why), lingers_since=why)


def _wanted(ctx: Context, text: str | None, trace: str | None, case: str | None) -> ToForget:
    if sum(each is not None for each in (text, trace, case)) != 1:
        raise InputError("Name one thing to forget: a text, a trace or a case.")
    if text is not None:
        fewest, most = limits.FORGOTTEN_CHARACTERS
        text = text.strip()
        # A whole Chinese, Japanese or Korean name may have two characters.
        if len(text) > most or sum(1 + (east_asian_width(c) == "W") for c in text) < fewest:
            raise InputError(f"Give a text of {fewest} to {most:,} characters.")
        return ToForget(text=text)
    if case is None:
        own = str(trace).strip()
        is_stored = any(traces.read(ctx, name, [own]) for name in suites.names(ctx))
        return ToForget(trace=own if is_stored else public_id(own, Redaction()))
    # Both a suite's name and an id may hold a slash.
    names = sorted(suites.names(ctx), key=len, reverse=True)
    if not (suite := next((name for name in names if case.startswith(f"{name}/")), None)):
        advice = suggest(case.partition("/")[0], names, "Suites")
        raise InputError(f"Write the case as SUITE/ID, with a stored suite's name. {advice}")
    return ToForget(case=(suite, case.removeprefix(f"{suite}/")))


def _empty_work_folder(ctx: Context) -> None:
    """The log has whatever targets printed, and an interrupted import has left its upload."""
    if (log := ctx.location.worker_log).exists():
        log.write_bytes(b"")
    shutil.rmtree(ctx.location.uploads, ignore_errors=True)
    leftovers.remove_partial_files(ctx.location)


def _suite_of(ctx: Context, kind: str, name: str) -> str | None:
    match kind:
        case "run":
            return runs.get(ctx, name).suite
        case "suite":
            return suites.get(ctx, name).name
        case "comparison":
            return comparisons.get(ctx, name).suite
        case "audit":
            audit_sets.get(ctx, name)
            return None
    raise InputError(
        f'"{one_line(kind, 40)}" can\'t be deleted. {suggest(kind, DELETABLE, "Kinds")}'
    )


def _pins(ctx: Context) -> Iterator[str]:
    """Each branch's baseline with its anchor and reserve, and all that came from a file."""
    for name in suites.names(ctx):
        for run in {pin.branch: pin.run for pin in releases.every_pin(ctx, name)[::-1]}.values():
            reserve = runs.get(ctx, run).plan.reserves.get("pinned")
            yield from filter(None, [run, anchor_of(ctx, run), reserve])
    yield from runs.imported(ctx)


def _runs_of(job: Job) -> list[str]:
    return [job.subject, *([job.spec.baseline] if isinstance(job.spec, GateJob) else [])]


def _judged(ctx: Context, run: str) -> Iterator[str]:
    """The keys of the judges' kept verdicts on a run's answers."""
    graders = graders_of(ctx, run)
    for ids in batches(graders.suite.by_id) if graders.bindings.judges() else ():
        for row in samples.of_cases(ctx, run, ids):
            for dimension, grader in graders.of(row.case_id).items():
                case = graders.suite.by_id[row.case_id]
                answer = answer_of(case, dimension, row.output or "", row.details)
                yield from (judge.judgement_key(answer) for judge in grader.judges)


def _steps(ctx: Context) -> OnStep:
    def report(done: int, total: int) -> None:
        if ctx.on_progress:
            ctx.on_progress(Progress.of_task("sweeping", "the runs", done, total))

    return report
