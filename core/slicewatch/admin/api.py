"""The whole store: its health, settings, backups, copies and encryption."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from slicewatch import erasure
from slicewatch.baselines import file as baseline_file
from slicewatch.context import Context, SuiteName
from slicewatch.disk.files import write_file
from slicewatch.jobs import lifecycle
from slicewatch.model.actor import for_anyone, reads, writes
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.run import Progress
from slicewatch.store import backups, caches, settings
from slicewatch.store.leftovers import partial_file
from slicewatch.suites import own_files

if TYPE_CHECKING:
    from slicewatch.admin.doctor import Check


@writes
def examine(ctx: Context, suites: Sequence[SuiteName] = ()) -> "list[Check]":
    from slicewatch.admin import doctor  # it loads all that it checks

    return list(doctor.examine(ctx, lambda: [*map(ctx.find, suites)]))


@writes
def described(ctx: Context) -> str:
    return f"{ctx.location}{', encrypted with SQLCipher' if ctx.file and ctx.file.key else ''}"


@writes
def back_up(ctx: Context, file: Path) -> None:
    backups.back_up(existing(ctx), file, _counting(ctx))
    settings.note_copy(ctx, file, "backup")


@writes
def backup_content(ctx: Context) -> bytes:
    # Beside the store, since the system's temporary folder may be open to more people.
    with partial_file(ctx.location, ctx.location.work_folder / "download") as file:
        file.unlink()  # only its name is wanted, as a backup replaces nothing
        backups.back_up(ctx, file)
        return file.read_bytes()


@writes
def restore(ctx: Context, file: Path) -> Path | None:
    """Returns where the store's present content was kept, if it had any."""
    lifecycle.check_none_is_active(ctx)
    kept = backups.restore(ctx, file, _counting(ctx))
    erasure.api.forget_what_returned(ctx)
    return kept


@writes
def copy(ctx: Context, target: str) -> int:
    rows = backups.copy(existing(ctx), other := Context(target, ctx.actor), _counting(ctx))
    settings.note_copy(ctx, str(other.location), "copy of the store")
    return rows


@for_anyone
def write_export(
    ctx: Context, file: Path, content: bytes, what: str | None, suites: Sequence[str] = ()
) -> None:
    """`what` it is, if it holds users' texts, so that "forget" can name it later.

    It replaces no file of a suite, such as one of these `suites`, and no baseline but by another.
    Any other file that is not as it was last written is put aside first.
    """
    own_files.refuse_if_one(ctx.if_it_exists, file, suites)
    if not baseline_file.is_one(file):
        own_files.put_aside(ctx, file, content)
    elif what != "baseline file":
        raise InputError(f"{file} is a baseline file, and stays as it is. Name another file.")
    write_file(file, content, make_folder=True)
    if what:
        settings.note_copy(ctx, file, what)


@for_anyone
def existing(ctx: Context) -> Context:
    if not ctx.if_it_exists:
        raise InputError(f"{ctx.location}: there is no store.", remedy("check_store"))
    return ctx


def _counting(ctx: Context) -> Callable[[int, int], None] | None:
    report = ctx.on_progress
    return report and (lambda *counts: report(Progress.of_task("copying", "the store", *counts)))


@writes
def choose_embedder(ctx: Context, model: str) -> None:
    caches.choose_model(ctx, model, folders=ctx.is_local)


@reads
def last_model(ctx: Context) -> str:
    return str(settings.get(ctx, settings.LAST_MODEL, ""))


@writes
def remember_model(ctx: Context, model: str) -> None:
    settings.put(ctx, settings.LAST_MODEL, model)


@for_anyone
def is_sample_data(ctx: Context) -> bool:
    return bool(settings.get(ctx, settings.SAMPLE_DATA))
