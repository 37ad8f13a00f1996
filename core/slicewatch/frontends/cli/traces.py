"""Commands that follow production: traces, incidents, coverage and drift."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch import admin, curation, gate, jobs, monitoring, reports, store, suites, traces
from slicewatch.disk.files import read_bytes, read_text
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.screen import Exit
from slicewatch.model import limits
from slicewatch.model.errors import InputError

Files = Annotated[
    list[Path],
    Argument(metavar="FILE", help="Tables, OTLP, Langfuse, LiteLLM or chat logs; also as .gz."),
]
OfSuite = Annotated[str, Option("--suite", metavar="SUITE", help="The suite that they belong to.")]
Mapping = Annotated[
    list[str] | None,
    Option(
        "--map", metavar="FIELD=NAME", help="Take a variable, a column or tag:KEY from a field."
    ),
]
Mask = Annotated[
    bool | None, Option(help="Hide e-mail addresses, phone and card numbers. Default: yes.")
]
KeepDays = Annotated[
    int | None, Option(metavar="N", help="Delete older traces. Default: traces.keep_days.")
]
TraceId = Annotated[str | None, Option(metavar="ID", help="The trace that showed it.")]
Incident = Annotated[str, Argument(metavar="INCIDENT", help="Its id.")]
Postmortem = Annotated[Path | None, Option(metavar="FILE", help="A text file.")]
Expected = Annotated[str, Option(metavar="TEXT", help="What the answer should have been.")]
_SERIES_OF_A_KIND, _FAILING_SHOWN = 5, 10


def import_traces(
    files: Files,
    suite: OfSuite,
    mapping: Mapping = None,
    mask: Mask = None,
    keep_days: KeepDays = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Import traces. Those that are already here are left as they are."""
    with screen.working(db) as ctx:
        usual = suites.api.find(ctx, suite).definition.traces
        job = traces.api.import_files(
            ctx, suite, files, usual.changed(mapping or (), mask, keep_days)
        )
    found = jobs.api.result_of(ctx, job)
    screen.print_lines(found.to_dict() if as_json else None, found.lines)


def start_suite(
    name: Annotated[str, Argument(metavar="NAME", help="A new suite, or one without cases.")],
    files: Files,
    prompt: Annotated[str | None, Option(metavar="TEXT", help="Default: the input alone.")] = None,
    size: Annotated[int, Option(metavar="N", help="Cases to draw.")] = 200,
    days: options.Days = 30,
    mapping: Mapping = None,
    mask: Mask = None,
    keep_days: KeepDays = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Start a suite from a stratified sample of recent traces."""
    from slicewatch.model.definition import TraceSettings

    settings = TraceSettings.parse({}).changed(mapping or (), mask, keep_days)
    with screen.working(db) as ctx:
        job = traces.api.start_suite(
            ctx, name, files, settings, prompt=prompt, size=size, days=days
        )
    started = jobs.api.result_of(ctx, job)
    screen.print_lines(asdict(started) if as_json else None, started.lines)


def score(
    suite: options.Suite,
    sample: Annotated[
        float | None, Option(metavar="SHARE", help="Save the share to score.")
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="DOLLARS", help="Save what judges may cost a day.")
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Score the traces that wait, and look for falls. Exits 1 while one is open."""
    if (sample, max_cost) != (None, None):
        with screen.editing(suite, db) as (ctx, stored):
            suite = suites.editing.set_live(ctx, stored.name, sample=sample, max_cost=max_cost).name
    with screen.working(db) as ctx:
        found = monitoring.api.score(ctx, suite)
        monitoring.alerts.deliver(ctx)
    more = ['To follow one up: "slicewatch traces fall ID".'] * bool(found.falls)
    screen.print_lines(found.to_dict() if as_json else None, [*found.lines, *more])
    sys.exit(Exit.BLOCK if found.falls else Exit.DONE)


def follow_fall(
    fall: Annotated[str, Argument(metavar="ID", help='As "traces score" gives it.')],
    incident: Annotated[bool, Option("--incident", help="Record one, with cases.")] = False,
    reserve: Annotated[bool, Option("--reserve", help="Add its slice's traces to it.")] = False,
    accept: Annotated[bool, Option("--accept", help="Take the new level as usual.")] = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Show a fall's failing traces and their patterns, or act on it."""
    ctx = screen.context(db)
    found, follow_up = store.live.get_fall(ctx, fall), monitoring.follow_up
    acts = ((incident, follow_up.make_incident), (reserve, follow_up.fill_reserve))
    done = [act(ctx, found) for is_asked, act in acts if is_asked]
    found = monitoring.api.accept_fall(ctx, fall) if accept else found
    lines = [f"{found.state.capitalize()}: {found.headline}.", *done]
    if done or accept:
        return screen.print_lines(found.to_dict() | {"done": done} if as_json else None, lines)
    failures, traffic = follow_up.patterns_of(ctx, found)
    lines += [f"{curation.text.of_failures(failures)}."]
    lines += [f"  {each.title}: {len(each.cases):,}" for each in failures.patterns]
    lines += [f"  {each}: {traffic.by_id[each].label}" for each in failures.cases[:_FAILING_SHOWN]]
    more = {"traces": failures.cases, "patterns": failures.patterns}
    return screen.print_lines(found.to_dict() | more if as_json else None, lines)


def disputed(
    suite: options.Suite,
    name: Annotated[str, Option("--name", metavar="NAME", help="Of the new audit set.")],
    dimension: Annotated[str | None, Option(metavar="D", help="Default: the first.")] = None,
    raters: Annotated[
        list[str] | None, Option("--rater", metavar="NAME", help="Who labels.")
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Make an audit set of the traces on which users and the judge disagree."""
    ctx = screen.context(db)
    stored, names = suites.api.stored(ctx, suite), raters or [ctx.actor.name]
    audit = monitoring.follow_up.draw_disputed(ctx, stored, name, dimension, names)
    said = f'"{audit.name}" has {len(audit.sheet.items):,} to label, on the Labelling page.'
    screen.print_lines(audit.summary() if as_json else None, [said])


def list_traces(
    suite: options.Suite,
    slice_name: options.Slice = "all",
    days: options.Days = 36_500,
    search: Annotated[str, Option(metavar="TEXT", help="In its id, input or output.")] = "",
    limit: Annotated[int, Option(metavar="N", min=1, help="The most to show.")] = 50,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """List a suite's traces, newest first."""
    ctx = screen.context(db)
    stored = suites.api.find(ctx, suite)
    ids = list(traces.traffic.recent(ctx, stored, days, slice_name, search))
    found = monitoring.live_view.scored_traces(ctx, stored.name, ids[:limit])
    if as_json:
        return screen.print_json({"total": len(ids), "traces": [e.to_dict() for e in found]})
    reports.terminal_tables.print_traces([each.trace for each in found])
    return print(f"{len(found):,} of {len(ids):,}")


def infer(
    suite: options.Suite,
    days: options.Days = 90,
    near: Annotated[
        float, Option(metavar="COSINE", help="How like a case a trace must be.")
    ] = 0.65,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Give untagged traces the tags of their nearest golden cases, and group the rest."""
    with screen.working(db) as ctx:
        found = jobs.api.result_of(ctx, traces.api.infer_tags(ctx, suite, days, near))
    screen.print_lines(asdict(found) if as_json else None, [found.sentence])


def adopt(
    suite: options.Suite,
    candidate: Annotated[str, Argument(metavar="CANDIDATE", help="As coverage names it.")],
    tag: Annotated[str, Argument(metavar="KEY=VALUE", help="The slice that it becomes.")],
    db: options.Db = None,
) -> None:
    """Make a candidate slice a slice, by tagging its traces."""
    ctx = screen.context(db)
    tagged = traces.inference.adopt(ctx, suites.api.find(ctx, suite).name, candidate, tag)
    print(f"Tagged {tagged:,} traces.")


def expire(suite: options.Suite, keep_days: KeepDays = None, db: options.Db = None) -> None:
    """Delete the traces that have passed the retention limit."""
    ctx = screen.context(db)
    stored = suites.api.find(ctx, suite)
    days = stored.definition.traces.changed((), None, keep_days).keep_days
    if days is None:
        raise InputError('No limit is set. Give --keep-days, or "keep_days" under "traces".')
    print(f"Deleted {traces.importer.expire(ctx, stored.name, days):,} traces.")
    if copies := store.traces.count_outlived(ctx, stored.name):
        print(
            f"Copies of {copies:,} stay in replay runs, as the evidence of their releases. "
            '"slicewatch prune --keep-days N" drops them from runs older than N days.'
        )


def add_incident(
    suite: options.Suite,
    title: Annotated[str, Argument(metavar="TITLE", help="What went wrong, in a line.")],
    slice_name: options.Slice = "all",
    trace: TraceId = None,
    postmortem: Postmortem = None,
    expected: Expected = "",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Record an incident. It is overdue after 48 hours without a case."""
    ctx = screen.context(db)
    text = read_text(postmortem) if postmortem else ""
    new = traces.api.record_incident(
        ctx, suite, title, slice_name, postmortem=text, trace=trace, expected=expected
    )
    every = traces.incidents.of_suite(ctx, suites.api.find(ctx, suite))
    (found,) = (each for each in every if each.incident == new)
    said = f"Recorded. To make it a case: slicewatch incidents case {new}"
    screen.print_lines(asdict(found) if as_json else None, [said])


def incident_case(
    incident: Incident,
    trace: TraceId = None,
    expected: Expected = "",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Turn an incident's trace into a case in the replay bucket."""
    suite = store.traces.get_incident(screen.context(db), incident).suite
    with screen.editing(suite, db) as (ctx, _):
        found = traces.incidents.make_case(ctx, incident, trace, expected)
    screen.print_lines(asdict(found) if as_json else None, [f"Added the case {found.case}."])


def edit_incident(
    incident: Incident,
    title: Annotated[str | None, Option(metavar="TEXT", help="What went wrong.")] = None,
    slice_name: Annotated[str | None, Option("--slice", metavar="KEY=VALUE")] = None,
    trace: TraceId = None,
    postmortem: Postmortem = None,
    expected: Annotated[str | None, Option(metavar="TEXT", help="The right answer.")] = None,
    delete: Annotated[bool, Option("--delete", help="Remove it. Its case stays.")] = False,
    db: options.Db = None,
) -> None:
    """Change or delete an incident."""
    ctx, text = screen.context(db), read_text(postmortem) if postmortem else None
    if delete:
        store.traces.remove_incident(ctx, incident)
    else:
        given = {"title": title, "slice_name": slice_name, "trace": trace, "expected": expected}
        traces.incidents.change(ctx, incident, postmortem=text, **given)
    print("Deleted." if delete else "Saved.")


def list_incidents(
    suite: options.Suite, as_json: options.Json = False, db: options.Db = None
) -> None:
    """List a suite's incidents. Exits 1 if one is overdue."""
    ctx = screen.context(db)
    found = traces.incidents.of_suite(ctx, suites.api.find(ctx, suite))
    if as_json:
        screen.print_json({"incidents": found})
    else:
        reports.terminal_tables.print_incidents(found)
    sys.exit(Exit.BLOCK if any(each.state == "overdue" for each in found) else Exit.DONE)


def coverage(
    suite: options.Suite,
    days: options.Days = 90,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Hold each slice's share of traffic against the golden set. Exits 1 if a backfill is due."""
    ctx = screen.context(db)
    found = traces.traffic.coverage(ctx, suites.api.stored(ctx, suite), days)
    candidates = traces.inference.candidate_slices(ctx, found.suite, found.traces, days)
    if as_json:
        screen.print_json(found.to_dict() | {"candidate_slices": candidates})
    else:
        reports.terminal_tables.print_coverage(found, candidates)
    sys.exit(Exit.BLOCK if found.due else Exit.DONE)


def restratify(
    suite: options.Suite,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the proposal, to review.")
    ] = None,
    reviewed: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Add the cases of a reviewed proposal.")
    ] = None,
    accept: Annotated[bool, Option("--accept", help="Add the proposal as it is.")] = False,
    expect_outputs: Annotated[
        bool, Option("--expect-outputs", help="Where nothing is expected, take what was answered.")
    ] = False,
    size: Annotated[
        int | None, Option(metavar="N", help="Default: what is due, or up to 50.")
    ] = None,
    slice_name: options.Slice = "all",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Propose a diverse sample of traces as new cases. Adding them records the date."""
    from slicewatch.model.suite import Suite

    with screen.editing(suite, db) as (ctx, stored):
        if reviewed:
            content = read_bytes(reviewed, limits.TABLE_BYTES)
            table = suites.case_import.read_cases(stored, str(reviewed), content)
            cases = list(suites.case_import.plan_import(stored, table, {}).cases)
        else:
            proposal = traces.backfill.propose(ctx, stored, size, slice_name)
            cases = [e.with_output_expected() if expect_outputs else e.case for e in proposal]
        if not cases:
            raise InputError("No recent trace is new to the golden set. Import traces first.")
        if output:
            proposed = Suite(stored.definition, tuple(cases))
            admin.api.write_export(
                ctx, output, suites.export.export_cases(proposed, output.name), "cases"
            )
        added = accept or reviewed is not None
        if added and (lacking := traces.backfill.without_expected(stored, cases)):
            raise InputError(
                f"{len(lacking):,} of the cases have no expected answer. Write them to a file "
                "with -o, fill those in and add it with --from; or give --expect-outputs."
            )
        if added:
            traces.backfill.accept(ctx, stored.name, cases)
    step = f"Review {output}, then add it with --from." if output else "-o FILE writes them."
    lines = (
        [f"Added {len(cases):,} cases."]
        if added
        else [
            *(f"{case.id}  {case.label}" for case in cases if not output),
            f"Proposed {len(cases):,} cases. {step}",
        ]
    )
    document = {"added": len(cases) * added, "cases": [case.written() for case in cases]}
    screen.print_lines(document if as_json else None, lines)


def drift(
    suite: options.Suite,
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="quality, coverage, judge or production.")
    ] = None,
    days: options.Days = 30,
    dimension: Annotated[str | None, Option(metavar="D", help="Only this dimension.")] = None,
    tag: Annotated[str | None, Option(metavar="KEY", help="Only this tag's slices.")] = None,
    branch: Annotated[
        str | None, Option(metavar="NAME", help='Default: the main line. ":all" is every branch.')
    ] = None,
    commit: options.Commit = "",
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write every point.")] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Show the four kinds of drift, worst first."""
    from slicewatch.model.run import EVERY_BRANCH, MAIN_LINE, GitFilter
    from slicewatch.monitoring.drift import KINDS

    ctx = screen.context(db)
    stored = suites.api.stored(ctx, suite)
    kinds = [kind] if kind else KINDS
    at = GitFilter(branch or (EVERY_BRANCH if commit else MAIN_LINE), commit)
    groups = [
        monitoring.drift.series(ctx, stored, each, days, dimension, tag, at) for each in kinds
    ]
    every = [each for group in groups for each in group]
    lights = monitoring.overview.summary(ctx, stored.name, at).lights
    if csv:
        admin.api.write_export(ctx, csv, reports.spreadsheets.series_csv(every), None)
    if as_json:
        return screen.print_json({"suite": stored.name, "lights": lights, "series": every})
    worst = [each for group in groups for each in group[:_SERIES_OF_A_KIND]]
    return reports.terminal_tables.print_drift(lights, every if kind else worst)


def explain(
    release: options.ReleaseId,
    estimate: Annotated[bool, Option("--estimate", help="Only say what it would cost.")] = False,
    repeats: Annotated[int | None, Option(metavar="N", help="Samples a case. Default: 8.")] = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Measure how much of a release's drop each input that moved has caused."""
    with screen.in_workspace(db) as workspace:
        explainer = gate.api.explainer(workspace._context, release, repeats)
        cost, notes = explainer.cost, explainer.crossing.notes
        if not estimate:
            print(f"Explaining takes {cost.phrase}.")
            found = workspace.explain(
                release, repeats=repeats, max_cost=max_cost, max_calls=max_calls
            )
    if estimate:
        document = {"release": release, "estimate": cost, "notes": notes}
        screen.print_lines(document if as_json else None, [f"It takes {cost.phrase}.", *notes])
    elif as_json:
        screen.print_json(found.to_dict())
    else:
        reports.terminal_tables.print_explanation(found)
