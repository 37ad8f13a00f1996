"""Commands by which people answer the gate: reviews, overrides and thresholds."""

from typing import Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import gate, releases, reports, suites
from slicewatch.frontends.cli import options, screen
from slicewatch.model.errors import InputError

Reason = Annotated[str, Option(metavar="TEXT", help="Why.")]


def review(
    release: options.ReleaseId,
    real: Annotated[bool, Option("--real/--false-alarm", help="Whether it was rightly stopped.")],
    name: options.Name = "",
    reason: Reason = "",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Mark a block or hold as real, or as a false alarm."""
    marked = slicewatch.Workspace(db).review(release, real=real, name=name, reason=reason)
    if as_json:
        return screen.print_json(marked.to_dict())
    return print(f"Marked {release} as {'real' if real else 'a false alarm'}.")


def override(
    release: options.ReleaseId,
    name: options.Name = "",
    reason: Reason = "",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Record that a stopped release ships all the same. Its verdict stays."""
    overridden = slicewatch.Workspace(db).override(release, name=name, reason=reason)
    if as_json:
        return screen.print_json(overridden.to_dict())
    return print(f"The override is kept beside the verdict of {release}, which can be promoted.")


def overrule(
    run: options.RunId,
    case: Annotated[str, Argument(metavar="CASE", help="The id of the flagged answer's case.")],
    repeat: Annotated[int | None, Option(metavar="N", help="If it has several such.")] = None,
    name: options.Name = "",
    reason: Reason = "",
    db: options.Db = None,
) -> None:
    """Count an answer as safe that the safety scorer flagged, in later decisions."""
    releases.reviews.overrule(screen.context(db), run, case, repeat, name, reason)
    print(f"That answer now counts as safe. To decide again: slicewatch gate SUITE --run {run}")


def false_alarms(
    suite: options.Suite, as_json: options.Json = False, db: options.Db = None
) -> None:
    """Show how often the gate stopped a good release, and whether to let it block."""
    ctx = screen.context(db)
    record = releases.reviews.track_record(ctx, suites.api.stored(ctx, suite).name)
    if as_json:
        return screen.print_json(record.to_dict())
    return reports.terminal_releases.print_track_record(screen.console(), record)


def thresholds(
    suite: options.Suite,
    changes: Annotated[
        list[str] | None,
        Argument(metavar="NAME=VALUE", help="Such as max_drop.task=0.1, mode=warn or p95_ms=null."),
    ] = None,
    slice_name: Annotated[
        str | None, Option("--slice", metavar="KEY=VALUE", help="Change them for this slice only.")
    ] = None,
    save: Annotated[
        bool, Option("--save", help="Keep them in the stored suite, as accepted.")
    ] = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Show how past releases would have been decided under other thresholds."""
    parts = [change.partition("=") for change in changes or ()]
    if unclear := [name for name, sign, _ in parts if not sign]:
        raise InputError(f'"{unclear[0]}" has no value. Write it as NAME=VALUE.')
    values = {name: None if value in ("", "null") else value for name, _, value in parts}
    with screen.editing(suite, db) as (ctx, stored):
        settings = gate.thresholds.changed(stored, stored.definition.gate, values, slice_name)
        past = gate.thresholds.past_releases(ctx, stored.name)
        previews = [gate.thresholds.preview(ctx, release, settings) for release in past]
        if save:
            gate.thresholds.save(ctx, stored.name, settings)
    if as_json:
        return screen.print_json({"gate": settings, "saved": save, "releases": previews})
    reports.terminal_releases.print_previews(screen.console(), previews)
    state = "Saved" if save else "Not saved (--save does that)" if values else "Unchanged"
    return reports.terminal.say(
        screen.console(), f"{state}: {settings.document() or 'the defaults'}"
    )
