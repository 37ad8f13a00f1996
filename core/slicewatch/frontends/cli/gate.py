"""Commands that decide releases and show them, and by which people answer the gate."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import admin, gate, model, releases, reports, suites, team
from slicewatch.disk.files import read_bytes
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.screen import Exit, for_each_suite
from slicewatch.model import limits
from slicewatch.model.errors import InputError, SlicewatchError

Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write a pull request comment.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Write the report, as one HTML file.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML, a test a cell.")]
Publish = Annotated[
    str | None, Option(metavar="URL", help="Send it to the team's server, with SLICEWATCH_TOKEN.")
]
Reason = Annotated[str, Option(metavar="TEXT", help="Why.")]


def gate_suites(
    suites: options.Suites,
    target: options.Target = None,
    baseline: Annotated[
        str | None,
        Option(metavar="B", help="A target, run, file or server. Default: the pinned one."),
    ] = None,
    run: options.FinishedRun = None,
    layer: options.Layer = "full",
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    cluster: options.Cluster = None,
    reuse: Annotated[
        bool | None,
        Option(
            help="Take over a model's answers from an earlier gate. Default: if it has weights."
        ),
    ] = None,
    max_traces: Annotated[
        int | None,
        Option(metavar="N", help="Replay a sample this large. Default: gate.max_traces."),
    ] = None,
    reserve: Annotated[
        str | None,
        Option(metavar="FROM", help='Take "traces" or "drafts" into the reserve, to end a hold.'),
    ] = None,
    markdown: Markdown = None,
    junit: Junit = None,
    html: Html = None,
    publish: Publish = None,
    override: Annotated[
        str | None, Option(metavar="REASON", help="Exit 0 on a stop, and record why. Needs --name.")
    ] = None,
    name: options.Name = "",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Decide whether a candidate can ship. Exits 0 to pass, 1 to block and 3 to hold."""
    from slicewatch.frontends.cli.report_files import ReportFiles

    ctx = screen.context(db)
    if override is not None:
        gate.api.check_signature(ctx, name, override)
    files = ReportFiles(ctx, markdown, junit, html)
    # Written first, so that a bad path costs no call and a crash leaves no older verdict standing.
    open_suites = dict.fromkeys(suites, "The gate did not finish. See its log.")
    files.write(open_suites)

    def gate_one(suite: str) -> Exit:
        try:
            with screen.in_workspace(db, cluster) as workspace:
                release = workspace.gate(
                    suite,
                    target=target,
                    baseline=baseline,
                    run=run,
                    layer=layer,
                    repeats=repeats,
                    concurrency=concurrency,
                    max_cost=max_cost,
                    max_calls=max_calls,
                    reuse=reuse,
                    max_traces=max_traces,
                    reserve=reserve,
                    publish=publish,
                )
            if override and release.verdict != "pass" and not release.override:
                was_sent = release.url
                release = workspace.override(str(release.release), name=name, reason=override)
                if was_sent:
                    server = team.server.Server(str(publish))
                    release = team.api.publish_or_keep(ctx, server, release)
            files.add(release)
            open_suites.pop(suite, None)
        except SlicewatchError as error:
            open_suites[suite] = model.messages.explained(error)
            raise
        finally:
            files.write(open_suites)
        if as_json:
            screen.print_json(release.to_dict())
        else:
            reports.terminal_releases.print_release(release)
            screen.print_lines(None, [f"Published: {release.url}"] * bool(release.url))
        return Exit.of(release)

    for_each_suite(suites, gate_one)


def estimate(
    suites: options.Suites,
    target: Annotated[str, Option("--target", "-t", metavar="T", help="The target to price.")],
    repeats: options.Repeats = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Say what smoke, a full gate, a pin and a replay would cost. It makes no call."""

    def estimate_one(suite: str) -> Exit:
        ctx = screen.context(db)
        name, found = ctx.name_of(suite), gate.api.estimate(ctx, suite, target, repeats)
        if as_json:
            screen.print_json({"suite": name, "target": target, **found})
        else:
            reports.terminal.say(f"{name} on {target}", "bold")
            for work, cost in found.items():
                reports.terminal.say(f"  {work.replace('_', ' ')}: {cost.phrase}{cost.savings}")
        return Exit.DONE

    for_each_suite(suites, estimate_one)


def list_releases(
    release: Annotated[
        str | None, Argument(metavar="RELEASE", help="Show it in full. To publish, also a bundle.")
    ] = None,
    suite: options.OnlySuite = None,
    branch: Annotated[str | None, Option(metavar="NAME", help="Only this branch's.")] = None,
    commit: options.Commit = "",
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write the release's cells to a CSV file.")
    ] = None,
    markdown: Markdown = None,
    junit: Junit = None,
    html: Html = None,
    publish: Publish = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """List past releases, newest first, or show one."""
    from slicewatch.frontends.cli.report_files import ReportFiles

    if release is None:
        if csv or markdown or junit or html or publish:
            raise InputError("That is done for one release. Name it.")
        found = slicewatch.Workspace(db).releases(suite, branch=branch, commit=commit)
        if as_json:
            return screen.print_json({"releases": [each.to_dict() for each in found]})
        return reports.terminal_releases.print_releases(found)
    ctx = screen.context(db)
    if publish and release.endswith(".zip"):
        server = team.server.Server(publish)
        content = read_bytes(Path(release), limits.BUNDLE_BYTES)
        url = server.page_of(team.api.send(server, content)["release"])
        return screen.print_lines({"url": url} if as_json else None, [f"Published: {url}"])
    shown = releases.reviews.load_release(ctx, release)
    if publish:
        shown = team.api.publish(ctx, team.server.Server(publish), release)
    if csv:
        admin.api.write_export(ctx, csv, reports.spreadsheets.cells_csv(shown), None)
    files = ReportFiles(ctx, markdown, junit, html)
    files.add(shown)
    files.write()
    if as_json:
        return screen.print_json(shown.to_dict())
    reports.terminal_releases.print_release(shown)
    return screen.print_lines(None, [f"Published: {shown.url}"] * bool(shown.url))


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
    return reports.terminal_releases.print_track_record(record)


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
        previews = [
            gate.thresholds.preview(ctx, release, settings, stored.definition.gate)
            for release in past
        ]
        if save:
            gate.thresholds.save(ctx, stored.name, settings)
    if as_json:
        return screen.print_json({"gate": settings, "saved": save, "releases": previews})
    reports.terminal_releases.print_previews(previews)
    state = "Saved" if save else "Not saved (--save does that)" if values else "Unchanged"
    return reports.terminal.say(f"{state}: {settings.document() or 'the defaults'}")
