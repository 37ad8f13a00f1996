"""Commands for judges and their calibration."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from slicewatch import jobs, judges, reports, store
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.outcomes import Exit

if TYPE_CHECKING:
    from slicewatch.judges.calibration import Calibration

_STATE_STATUS = {"trusted": Exit.DONE, "retired": Exit.BLOCK, "undecided": Exit.HOLD}


def calibrate(
    judge: Annotated[str, Argument(metavar="JUDGE", help="NAME, or NAME@N for an older version.")],
    audit_set: Annotated[str, Option(metavar="NAME", help="The labelled audit set.")],
    suite: Annotated[
        str | None, Option("--suite", metavar="SUITE", help="The suite that defines the judge.")
    ] = None,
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
    return reports.terminal_tables.print_judges(screen.console(), found, said)


def save(
    name: Annotated[str, Argument(metavar="NAME")],
    model: Annotated[str, Option(metavar="PROVIDER/MODEL")],
    rubric: Annotated[
        str, Option(metavar="TEXT", help="Its question, or builtin/NAME.")
    ] = "builtin/task",
    scale: Annotated[str | None, Option(metavar="S", help='Such as "1-5" or "binary".')] = None,
    threshold: Annotated[float | None, Option(metavar="X", help="Its pass mark, 0 to 1.")] = None,
    temperature: Annotated[float | None, Option(metavar="X")] = None,
    db: options.Db = None,
) -> None:
    """Save a judge that any suite can name. A change makes a new, uncalibrated version."""
    settings = {
        "model": model,
        "rubric": rubric,
        "scale": scale,
        "threshold": threshold,
        "temperature": temperature,
    }
    print(f"Saved {judges.roster.save_judge(screen.context(db), name, settings).label}.")


def report_calibrations(found: "list[Calibration]", as_json: bool) -> Exit:
    if as_json:
        compared = {"compared": found[1].to_dict()} if found[1:] else {}
        screen.print_json(found[0].to_dict() | compared)
    else:
        reports.terminal_tables.print_calibrations(screen.console(), found)
    return _STATE_STATUS[found[0].state]
