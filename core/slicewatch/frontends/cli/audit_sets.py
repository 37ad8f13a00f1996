"""Commands for audit sets and their labels."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options
from slicewatch.model.audit_set import USUAL_RATERS

if TYPE_CHECKING:
    from slicewatch.model.audit_set import AuditSet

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
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Read an audit set from a table. Under a name that is taken, it is the next version."""
    from slicewatch.disk.text import read_bytes
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.judges import audit_import, audit_table
    from slicewatch.model import limits
    from slicewatch.model.errors import SlicewatchWarning

    content = read_bytes(file, limits.TABLE_BYTES)
    audit = audit_table.read_audit(
        str(file), content, name, dimension, scale=scale, model_labelled=model_labelled
    )
    audit, left_behind = audit_import.keep(Workspace(db)._store, audit, scale_given=bool(scale))
    if left_behind:
        warnings.warn(left_behind, SlicewatchWarning, stacklevel=1)
    _report(audit, as_json)


def draw(
    run: options.RunId,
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
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.judges import audit_draw

    chosen = raters or USUAL_RATERS
    store = Workspace(db)._store
    _report(
        audit_draw.draw(
            store,
            run,
            name,
            dimension,
            raters=chosen,
            size=size,
            scale=scale,
            rubric=rubric,
            seed=seed,
        ),
        as_json,
    )


def list_audits(as_json: options.Json = False, db: options.Db = None) -> None:
    """List audit sets, and how far each rater has got."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.judges import audit_set
    from slicewatch.store import audit_sets

    store = Workspace(db)._store
    found = [audit_set.load(store, row.name) for row in audit_sets.every(store)]
    if as_json:
        return screen.print_json({"audit_sets": [audit.summary() for audit in found]})
    for audit in found:
        _report(audit, as_json)
    return None if found else print('No audit sets yet. Make one with "slicewatch audit draw".')


def label(
    name: Name,
    item: Annotated[str, Argument(metavar="ITEM", help="An item's id, as an export shows it.")],
    rater: Annotated[str, Option(metavar="NAME")],
    value: Annotated[int | None, Option(metavar="N", help="Left out, the item is skipped.")] = None,
    note: Annotated[str, Option(metavar="TEXT")] = "",
    db: options.Db = None,
) -> None:
    """Give or correct one label."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.judges.audit_set import give_labels
    from slicewatch.model.audit_set import Label

    give_labels(Workspace(db)._store, name, rater.lower(), [(item, Label(value, note))])
    print("Saved.")


def freeze(name: Name, as_json: options.Json = False, db: options.Db = None) -> None:
    """Keep an audit set with its present labels under their hash. Calibrating does this too."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.judges import audit_set

    _report(audit_set.freeze(Workspace(db)._store, name), as_json)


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
    from slicewatch.disk.text import write_file
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.judges import audit_set, audit_table

    audit = audit_set.load_version(Workspace(db)._store, name, version)
    write_file(output, audit_table.export_audit(audit, str(output)))
    print(f"Wrote {output}.")


def _report(audit: "AuditSet", as_json: bool) -> None:
    from slicewatch.frontends.cli import screen
    from slicewatch.reports import terminal_judges

    if as_json:
        screen.print_json(audit.summary())
    else:
        terminal_judges.print_audit(screen.console(), audit)
