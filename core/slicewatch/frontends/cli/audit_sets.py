"""Commands for audit sets and their labels."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from slicewatch import admin, judges, reports
from slicewatch.disk.files import read_bytes
from slicewatch.frontends.cli import options, screen
from slicewatch.model import limits

if TYPE_CHECKING:
    from slicewatch.judges.audit_set import AuditSet

Name = Annotated[str, Argument(metavar="NAME", help="An audit set.")]
NewName = Annotated[str, Option("--name", metavar="NAME", help="What to call it.")]
Dimension = Annotated[str, Option(metavar="D", help="task, faithfulness or safety.")]
Scale = Annotated[str | None, Option(metavar="S", help='The labels\' scale: "1-5", "binary"…')]


def import_audit(
    file: Annotated[Path, Argument(metavar="FILE", help="A table with rater:NAME columns.")],
    name: NewName,
    dimension: Dimension,
    scale: Scale = None,
    model_labelled: Annotated[
        bool, Option("--model-labelled", help="A model, not people, made the labels.")
    ] = False,
    rubric: Annotated[str | None, Option(metavar="TEXT", help="What raters were asked.")] = None,
    mapping: options.Mapping = None,
    encoding: options.Encoding = None,
    keep_labels: Annotated[
        bool, Option("--keep-labels", help="Where the set has another label, that stays.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Read an audit set from a table, or merge the table into the set of that name."""
    ctx = screen.context(db)
    asked = judges.audit_import.Choices(
        name=name,
        dimension=dimension,
        scale=scale,
        rubric=rubric,
        model_labelled=model_labelled,
        overwrite=not keep_labels,
    )
    table = judges.audit_table.read_table(str(file), read_bytes(file, limits.TABLE_BYTES), encoding)
    planned = judges.api.plan_import(ctx, table, options.pairs(mapping), asked)
    if not (as_json or planned.replaces_since) or dry_run:
        screen.print_lines({"summary": planned.summary} if as_json else None, [planned.summary])
    if not dry_run:
        _report(judges.api.import_planned(ctx, planned), as_json)


def draw(
    run: Annotated[
        str, Argument(metavar="RUN", help="A run's id; or a comparison's, for pairs of answers.")
    ],
    name: NewName,
    dimension: Dimension,
    raters: Annotated[
        list[str] | None, Option("--rater", metavar="NAME", help="Repeat it. Default: three.")
    ] = None,
    size: Annotated[int, Option(metavar="N", help="How many items.")] = 130,
    scale: Scale = None,
    rubric: Annotated[str | None, Option(metavar="TEXT", help="What raters are asked.")] = None,
    seed: Annotated[int, Option(metavar="N", min=0)] = 0,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Draw answers from a run, spread over its slices, for people to label."""
    ctx = screen.context(db)
    choices = {"size": size, "scale": scale, "rubric": rubric, "seed": seed}
    drawn = judges.api.draw_audit_set(
        ctx, run, name, dimension, **choices | ({"raters": raters} if raters else {})
    )
    _report(judges.audit_set.load(ctx, drawn), as_json)


def list_audits(as_json: options.Json = False, db: options.Db = None) -> None:
    """List audit sets, and how far each rater has got."""
    ctx = screen.context(db)
    found = [judges.audit_set.load(ctx, name) for name in judges.api.audit_set_names(ctx)]
    if as_json:
        return screen.print_json({"audit_sets": [audit.summary() for audit in found]})
    for audit in found:
        _report(audit, as_json)
    return None if found else print('No audit sets yet. Make one with "slicewatch audit draw".')


def label(
    name: Name,
    item: Annotated[str, Argument(metavar="ITEM", help="An item's id, as an export shows it.")],
    rater: Annotated[str, Option(metavar="NAME")],
    value: Annotated[
        int | None,
        Option(metavar="N", help="For a pair, 1 is a, 2 a tie and 3 b. Left out, it is skipped."),
    ] = None,
    note: Annotated[str, Option(metavar="TEXT")] = "",
    db: options.Db = None,
) -> None:
    """Give or correct one label."""
    from slicewatch.judges.audit_set import RaterLabel

    judges.audit_set.give_labels(
        screen.context(db), name, rater.lower(), [(item, RaterLabel(value, note))]
    )
    print("Saved.")


def freeze(name: Name, as_json: options.Json = False, db: options.Db = None) -> None:
    """Keep an audit set with its present labels under their hash. Calibrating does this too."""
    _report(judges.audit_set.freeze(screen.context(db), name), as_json)


def export(
    name: Name,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Its ending gives the format.")
    ],
    version: Annotated[
        int | None, Option(metavar="N", help="A frozen version, from 1. Default: as it is now.")
    ] = None,
    db: options.Db = None,
) -> None:
    """Write an audit set with its labels and notes as a table."""
    audit = judges.audit_set.load_version(ctx := screen.context(db), name, version)
    admin.api.write_export(
        ctx, output, judges.audit_table.export_audit(audit, str(output)), "audit set"
    )
    print(f"Wrote {output}.")


def _report(audit: "AuditSet", as_json: bool) -> None:

    if as_json:
        screen.print_json(audit.summary())
    else:
        reports.terminal_tables.print_audit(screen.console(), audit)
