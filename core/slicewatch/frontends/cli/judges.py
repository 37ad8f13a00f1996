"""Commands for judges and their calibration."""

import sys
from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options
from slicewatch.frontends.cli.outcomes import Exit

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
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Hold a judge against people's labels. Exits 0 trusted, 1 retired, 3 undecided."""
    from slicewatch.frontends.cli import screen
    from slicewatch.judges import calibrate as engine
    from slicewatch.model.calibration import Bars
    from slicewatch.monitoring.delivery import deliver
    from slicewatch.reports import terminal_judges

    bars = Bars(min_spearman, min_kappa, min_rater_kappa)
    with screen.working(db) as workspace:
        source = workspace._find(suite) if suite else None
        found = [
            engine.calibrate(
                workspace._store,
                name,
                audit_set,
                source=source,
                bars=bars,
                on_progress=workspace._on_progress,
            )
            for name in filter(None, (judge, compare))
        ]
        deliver(workspace._store)
    if as_json:
        screen.print_json(
            found[0].to_dict() | ({"compared": found[1].to_dict()} if compare else {})
        )
    else:
        terminal_judges.print_calibrations(screen.console(), found)
    sys.exit(_STATE_STATUS[found[0].state])


def list_judges(as_json: options.Json = False, db: options.Db = None) -> None:
    """List judges with their versions and states, and open alerts."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.judges.roster import read_suites
    from slicewatch.judges.standings import standings
    from slicewatch.reports import terminal_judges
    from slicewatch.store import alerts

    store = Workspace(db)._store
    read_suites(store)
    found, said = standings(store), [alert.message for alert in alerts.open_alerts(store)]
    if as_json:
        return screen.print_json({"judges": [each.to_dict() for each in found], "alerts": said})
    return terminal_judges.print_judges(screen.console(), found, said)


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
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.judges.roster import save_judge

    settings = {
        "model": model,
        "rubric": rubric,
        "scale": scale,
        "threshold": threshold,
        "temperature": temperature,
    }
    print(f"Saved {save_judge(Workspace(db)._store, name, settings).label}.")
