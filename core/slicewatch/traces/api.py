"""Production traces: bringing them in, their coverage, and the cases and incidents they give."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from slicewatch.context import Context, SuiteName, creates
from slicewatch.disk.files import open_bytes
from slicewatch.jobs.api import start
from slicewatch.jobs.lifecycle import Work
from slicewatch.model.actor import writes
from slicewatch.model.definition import TraceSettings
from slicewatch.model.errors import InputError, RunStopped
from slicewatch.model.job import ImportJob, InferJob
from slicewatch.plugins import TRACE_FORMATS
from slicewatch.store import suites
from slicewatch.suites import editing
from slicewatch.traces import backfill, importer, incidents, inference, uploads
from slicewatch.traces.importer import TraceImport
from slicewatch.traces.trace_file import TRACE_SUFFIXES, TraceFile

#: A file on this machine, or an upload's name and content.
File = Path | tuple[str, IO[bytes]]


def accepted_suffixes() -> list[str] | None:
    """None for any, since a plugin may read any kind of file."""
    return None if TRACE_FORMATS else list(TRACE_SUFFIXES)


@creates
def record_incident(
    ctx: Context, /, suite: SuiteName, title: str, slice_name: str, **details: Any
) -> str:
    return incidents.record(ctx, ctx.stored(suite).suite, title, slice_name, **details).incident


@creates
def import_files(
    ctx: Context, suite: SuiteName, files: Sequence[File], settings: TraceSettings | None = None
) -> str:
    """`settings` default to the suite's."""
    paths = _on_disk(ctx, files)
    stored = ctx.stored(suite).suite
    chosen = (settings or stored.definition.traces).document()
    return start(ctx, ImportJob(suite=stored.name, files=paths, settings=chosen), stored.name)


@creates
def start_suite(
    ctx: Context, /, name: str, files: Sequence[File], settings: TraceSettings, **choices: Any
) -> str:
    """`choices` are its `prompt`, its `size`, and the `days` that its cases come from."""
    if not files:
        raise InputError("Choose a file of traces first.")
    paths, name = _on_disk(ctx, files), name.strip()
    is_new = name not in suites.names(ctx)
    job = ImportJob(
        suite=name, files=paths, settings=settings.document(), new_suite=choices, makes_suite=is_new
    )
    return start(ctx, job, name)


@writes
def save_settings(ctx: Context, suite: str, settings: TraceSettings) -> int:
    """Returns how many traces were older than they are now kept, and so are gone."""
    editing.set_trace_settings(ctx, suite, settings)
    return importer.expire(ctx, suite, settings.keep_days)


@creates
def infer_tags(ctx: Context, suite: SuiteName, days: int = 90, near: float = inference.NEAR) -> str:
    name = ctx.stored(suite).suite.name
    return start(ctx, InferJob(suite=name, days=days, near=near), name)


def carry_out_import(ctx: Context, job: ImportJob, work: Work) -> TraceImport | backfill.Started:
    """A trace that is known changes nothing, so a resumed import just reads its files again."""
    settings, may_go_on = TraceSettings.model_validate(job.settings), False
    found: TraceImport | backfill.Started
    try:
        with ExitStack() as stack:
            files = [
                TraceFile(n, stack.enter_context(uploads.opened(ctx.location, Path(at))))
                for n, at in job.files
            ]
            if job.new_suite is None:
                suite = ctx.find(job.suite).suite
                found = importer.import_traces(ctx, suite, files, settings, work.report)
            else:
                found = backfill.start_suite(
                    ctx, job.suite, files, settings, on_progress=work.report, **job.new_suite
                )
    except (RunStopped, KeyboardInterrupt):
        may_go_on = True
        raise
    except Exception:
        if (
            job.makes_suite
            and job.suite in suites.names(ctx)
            and not ctx.find(job.suite).suite.cases
        ):
            suites.remove_unused(ctx, job.suite)
        raise
    finally:
        for _, path in () if may_go_on else job.files:
            uploads.discard(ctx.location, Path(path))
    is_flawed = isinstance(found, TraceImport) and bool(found.skipped)
    work.outcome |= {"said": found.lines, "is_flawed": is_flawed}
    return found


def carry_out_infer(ctx: Context, job: InferJob, work: Work) -> inference.Inference:
    found = inference.infer_tags(ctx, ctx.stored(job.suite), job.days, job.near, work.report)
    work.outcome["said"] = [found.sentence]
    return found


def _on_disk(ctx: Context, files: Sequence[File]) -> list[list[str]]:
    found = []
    for file in files:
        if isinstance(file, Path):
            open_bytes(file).close()  # refuses a missing file before there is a job
            found.append([str(file), str(file.absolute())])
        else:
            found.append([file[0], str(uploads.keep(ctx.location, file[1]))])
    return found
