"""Commands for judges, their calibration, and audit sets."""

import sys
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from slicewatch import admin, disk, jobs, judges, reports, store
from slicewatch.disk.files import read_bytes
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.screen import Exit
from slicewatch.model import limits

if TYPE_CHECKING:
    from slicewatch.judges.audit_set import AuditSet
    from slicewatch.judges.calibration import Calibration

_STATE_STATUS = {"trusted": Exit.DONE, "retired": Exit.BLOCK, "undecided": Exit.HOLD}
Name = Annotated[str, Argument(metavar="NAME", help="An audit set.")]
NewName = Annotated[str, Option("--name", metavar="NAME", help="What to call it.")]
Judge = Annotated[str, Argument(metavar="JUDGE", help="NAME, or NAME@N for an older version.")]
JudgesSuite = Annotated[
    str | None, Option("--suite", metavar="SUITE", help="The suite that defines the judge.")
]
Dimension = Annotated[str, Option(metavar="D", help="task, faithfulness or safety.")]
Scale = Annotated[str | None, Option(metavar="S", help='The labels\' scale: "1-5", "binary"…')]


def calibrate(
    judge: Judge,
    audit_set: Annotated[str, Option(metavar="NAME", help="The labelled audit set.")],
    suite: JudgesSuite = None,
    compare: Annotated[
        str | None, Option(metavar="JUDGE", help="Also calibrate this one, and show both.")
    ] = None,
    min_spearman: Annotated[float, Option(metavar="X", help="For graded labels.")] = 0.7,
    min_kappa: Annotated[float, Option(metavar="X", help="For binary labels.")] = 0.6,
    min_rater_kappa: Annotated[float, Option(metavar="X", help="Between raters.")] = 0.6,
    judge_scale: Annotated[
        str | None, Option(metavar="S", help='Of scores in the audit set\'s table, such as "1-10".')
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Hold a judge against people's labels. Exits 0 trusted, 1 retired, 3 undecided."""
    from slicewatch.judges.calibration import Bars

    bars = Bars(min_spearman, min_kappa, min_rater_kappa)
    names = list(filter(None, (judge, compare)))
    with screen.working(db) as ctx:
        job = judges.api.calibrate(ctx, names, audit_set, bars, suite, judge_scale=judge_scale)
    sys.exit(report_calibrations(jobs.api.result_of(ctx, job), as_json))


def list_judges(as_json: options.Json = False, db: options.Db = None) -> None:
    """List judges with their versions and states, and open alerts."""
    ctx = screen.context(db)
    judges.roster.read_suites(ctx)
    found = judges.roster.standings(ctx)
    said = [alert.message for alert in store.alerts.open_alerts(ctx)]
    if as_json:
        return screen.print_json({"judges": [each.to_dict() for each in found], "alerts": said})
    return reports.terminal_tables.print_judges(found, said)


def save_judge(
    name: Annotated[str, Argument(metavar="NAME")],
    model: Annotated[str | None, Option(metavar="PROVIDER/MODEL")] = None,
    rubric: Annotated[
        str | None, Option(metavar="TEXT", help="Its question. At first: builtin/task.")
    ] = None,
    scale: Annotated[str | None, Option(metavar="S", help='Such as "1-5" or "binary".')] = None,
    threshold: Annotated[float | None, Option(metavar="X", help="Its pass mark, 0 to 1.")] = None,
    temperature: Annotated[float | None, Option(metavar="X")] = None,
    db: options.Db = None,
) -> None:
    """Save a judge that any suite can name. A change makes a new version, and keeps the rest."""
    settings = {
        "model": model,
        "rubric": rubric,
        "scale": scale,
        "threshold": threshold,
        "temperature": temperature,
    }
    print(f"Saved {judges.roster.change_judge(screen.context(db), name, settings).label}.")


def tune(
    judge: Judge,
    audit_set: Annotated[str, Option(metavar="NAME", help="Half tunes it, and half tests it.")],
    suite: JudgesSuite = None,
    max_cost: options.MaxCost = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Improve a judge's rubric from people's labels, as a new version that is not yet in use."""
    with screen.working(db) as ctx:
        found = jobs.api.result_of(ctx, judges.api.tune(ctx, judge, audit_set, suite, max_cost))
    steps = f"calibrate {found.label} --audit-set {quote(audit_set)}", f"judges use {found.label}"
    then = ["Next:", *(f"  slicewatch {each}" for each in steps)] * found.is_better
    screen.print_lines(found.to_dict() if as_json else None, [*found.lines, *found.diff, *then])


def use(version: Annotated[str, Argument(metavar="NAME@N")], db: options.Db = None) -> None:
    """Make a version of a judge the one that its name means."""
    found, owners = judges.roster.use(screen.context(db), version)
    lines = [f'"{found.name}" is now version {found.number}.']
    if owners:
        lines += [f"In the file of {', '.join(owners)}, write:", judges.text.as_settings(found)]
    screen.print_lines(None, lines)


def more(
    name: Name,
    size: Annotated[int, Option(metavar="N", min=1, help="How many are to wait.")] = 20,
    db: options.Db = None,
) -> None:
    """Draw more answers from an audit set's run, so that there are enough to label."""
    print(f"{judges.api.serve_labels(screen.context(db), name, size):,} wait for a label.")


def report_calibrations(found: "list[Calibration]", as_json: bool) -> Exit:
    if as_json:
        compared = {"compared": found[1].to_dict()} if found[1:] else {}
        screen.print_json(found[0].to_dict() | compared)
    else:
        reports.terminal_tables.print_calibrations(found)
    return _STATE_STATUS[found[0].state]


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
    separator: options.Separator = None,
    header_row: options.HeaderRow = None,
    keep_labels: Annotated[
        bool, Option("--keep-labels", help="Where the set has another label, that stays.")
    ] = False,
    mask: Annotated[bool, Option(help="Hide e-mail addresses, phone and card numbers.")] = True,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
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
        mask=mask,
    )
    layout = disk.tables.table.Layout(encoding, separator, header_row)
    table = judges.audit_table.read_table(str(file), read_bytes(file, limits.TABLE_BYTES), layout)
    planned = judges.api.plan_import(ctx, table, options.pairs(mapping), asked)
    if planned.loses_something and not dry_run:
        screen.ask_before_replacing(planned.summary, yes)
    if not (as_json or planned.replaces_since) or dry_run:
        screen.print_lines({"summary": planned.summary} if as_json else None, [planned.summary])
    if not dry_run:
        _report(judges.api.import_planned(ctx, planned), as_json)


def draw(
    run: Annotated[
        str,
        Argument(
            metavar="RUN", help="A run; a release, for a spot check; a comparison, for pairs."
        ),
    ],
    name: NewName,
    dimension: Dimension,
    raters: Annotated[
        list[str] | None,
        Option("--rater", metavar="NAME", help="Repeat it. Default: three, or one."),
    ] = None,
    size: Annotated[
        int | None,
        Option(metavar="N", help="How many items. Default: 130, or the cases that are due."),
    ] = None,
    scale: Scale = None,
    rubric: Annotated[str | None, Option(metavar="TEXT", help="What raters are asked.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0)] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Draw answers for people to label: from a run, or from both sides of a release."""
    ctx = screen.context(db)
    choices = {
        "size": size,
        "scale": scale,
        "rubric": rubric,
        "seed": seed,
        "raters": raters or None,
    }
    given = {key: value for key, value in choices.items() if value is not None}
    drawn = judges.api.draw_audit_set(ctx, run, name, dimension, **given)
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


def remove_rater(
    name: Name,
    rater: Annotated[str, Argument(metavar="RATER")],
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Take a rater out of an audit set. Their labels stay in a frozen version."""
    _report(judges.audit_set.remove_rater(screen.context(db), name, rater), as_json)


def freeze(name: Name, as_json: options.Json = False, db: options.Db = None) -> None:
    """Keep an audit set with its present labels under their hash. Calibrating does this too."""
    _report(judges.audit_set.freeze(screen.context(db), name), as_json)


def export_audit(
    name: Name,
    output: options.TableOutput,
    version: Annotated[
        int | None, Option(metavar="N", help="A frozen version, from 1. Default: as it is now.")
    ] = None,
    db: options.Db = None,
) -> None:
    """Write an audit set with its labels and notes as a table."""
    audit = judges.audit_set.load_version(ctx := screen.context(db), name, version)
    table = judges.audit_table.export_audit(audit, str(output))
    admin.api.write_export(ctx, output, table, "audit set")
    print(f"Wrote {output}.")


def _report(audit: "AuditSet", as_json: bool) -> None:

    if as_json:
        screen.print_json(audit.summary())
    else:
        reports.terminal_tables.print_audit(audit)
