"""The whole store: its health, backups, copies and encryption."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from slicewatch.execution import jobs
from slicewatch.model.errors import InputError
from slicewatch.model.finding import do
from slicewatch.model.run import Progress
from slicewatch.monitoring import doctor
from slicewatch.services.context import (
    Context,
    Name,
    writes,
)
from slicewatch.store import backups
from slicewatch.store.location import DEFAULT_PATH as DEFAULT_PATH

set_encrypted = writes(backups.set_encrypted)


@writes
def examine(ctx: Context, suites: Sequence[Name] = ()) -> list[doctor.Check]:
    return list(doctor.examine(ctx, lambda: [*map(ctx.find, suites)]))


@writes
def described(ctx: Context) -> str:
    return f"{ctx.location}{', encrypted with SQLCipher' if ctx.file and ctx.file.key else ''}"


@writes
def back_up(ctx: Context, file: Path) -> None:
    backups.back_up(existing(ctx), file, _counting(ctx))


@writes
def backup_content(ctx: Context) -> bytes:
    # Beside the store, since the system's temporary folder may be open to more people.
    ctx.location.work_folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ctx.location.work_folder) as folder:
        backups.back_up(ctx, Path(folder, "backup"))
        return Path(folder, "backup").read_bytes()


@writes
def restore(ctx: Context, file: Path) -> Path | None:
    """Returns where the store's present content was kept, if it had any."""
    if running := jobs.active(ctx):
        raise InputError(f"{running[0].job} is running.", do("cancel", job=running[0].job))
    return backups.restore(ctx, file, _counting(ctx))


@writes
def copy(ctx: Context, target: str) -> int:
    return backups.copy(existing(ctx), Context(target, ctx.actor), _counting(ctx))


def existing(ctx: Context) -> Context:
    if not ctx.if_it_exists:
        raise InputError(f"{ctx.location}: there is no store.", do("check_store"))
    return ctx


def _counting(ctx: Context) -> Callable[[int, int], None] | None:
    report = ctx.on_progress
    return report and (lambda *counts: report(Progress.of_task("copying", "the store", *counts)))
