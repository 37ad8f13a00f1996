"""Commands that lead from failures to a better golden set."""

import sys
from dataclasses import asdict
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import curation, improve, jobs, reports, runs, store, suites
from slicewatch.disk.files import read_text
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.screen import Exit
from slicewatch.frontends.cli.suites import scorer_from
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count, listing

if TYPE_CHECKING:
    from slicewatch.improve.improving import Improvement

Model = Annotated[str | None, Option(metavar="M", help="A model target, or PROVIDER/MODEL.")]


def patterns(
    subject: Annotated[str, Argument(metavar="ID", help="A release's id, or a run's.")],
    tag: Annotated[int | None, Option(metavar="N", help="Make this pattern a slice.")] = None,
    name: Annotated[str | None, Option("--as", metavar="KEY=VALUE", help="With --tag.")] = None,
    model: Annotated[str | None, Option(metavar="M", help="A model to word the titles.")] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Group a release's broken cases, or a run's failures, by what they have in common."""
    ctx = screen.context(db)
    found = curation.api.find_failures(ctx, subject)
    found = curation.api.retitled(ctx, found, model) if model else found
    lines = list(curation.text.lines_of_failures(found, runs.browse.suite_of(ctx, found.run)))
    notes = store.curation.notes_of(ctx, found.suite)
    categories = curation.api.categories(notes)
    for category, by_run in categories.items():
        lines.append(f'"{category}": {by_run[found.run]:,} here, {by_run.total():,} in all runs.')
    if tag is not None:
        pattern = curation.api.numbered(found, tag)
        with screen.editing(found.suite, db) as (ctx, _):
            name = curation.api.make_a_slice(ctx, found, pattern, name)
        lines = [
            f"Tagged {count(len(pattern.members), 'case')} as {name}, which is gated from now on."
        ]
    more = {"notes": [each for each in notes if each.run == found.run], "categories": categories}
    screen.print_lines(asdict(found) | more if as_json else None, lines)


def rescore(
    run: options.RunId,
    suite: Annotated[
        str | None, Option(metavar="S", help="Whose scorers to try. Default: the run's suite, now.")
    ] = None,
    scorer: Annotated[str | None, Option(metavar="TYPE", help="Try this one instead.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of --scorer.")
    ] = None,
    rubric: Annotated[str | None, Option(metavar="TEXT", help="Try it on the judge.")] = None,
    dimension: Annotated[str, Option(metavar="D", help="For --scorer and --rubric.")] = "task",
    max_cost: options.MaxCost = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Score a run's stored answers anew, with no call to the target, and show what flips."""
    if settings and not scorer:
        raise InputError("--set is a setting of --scorer. Name that too.")
    tried = scorer_from({"type": scorer}, settings) if scorer else None
    caps = slicewatch.model.budget.RunOptions(max_cost=max_cost)
    with screen.working(db) as ctx:
        trial = curation.api.rescore(
            ctx, run, suite, dimension=dimension, scorer=tried, rubric=rubric, options=caps
        )
    found, flips = runs.api.get(ctx, trial), curation.rescoring.flips(ctx, trial)
    if as_json:
        screen.print_json(found.to_dict() | {"flips": [each._asdict() for each in flips]})
        return
    cases = listing(dict.fromkeys(each.case for each in flips), 20)
    screen.print_lines(None, [f"{curation.rescoring.outcome(ctx, trial)} {cases}".strip()])
    reports.terminal.print_run(found)


def note(
    run: options.RunId,
    case: options.CaseId,
    text: Annotated[str | None, Argument(metavar="NOTE", help="Empty takes it back.")] = None,
    category: Annotated[str | None, Option(metavar="NAME", help="One of your own.")] = None,
    repeat: options.Repeat = 0,
    db: options.Db = None,
) -> None:
    """Give a sample a note or a category of failure. "patterns" counts those."""
    if text is None and category is None:
        raise InputError("Give a note, --category or both.")
    curation.api.note(screen.context(db), run, case, repeat, category=category, text=text)
    print("Saved.")


def lint(suite: options.Suite, as_json: options.Json = False, db: options.Db = None) -> None:
    """Find duplicates, conflicts, leaks, doubtful cases and thin slices. A conflict exits 1."""
    ctx = screen.context(db)
    flaws = suites.api.lint(ctx, found := suites.api.find(ctx, suite))
    document = {"suite": found.name, "findings": flaws} if as_json else None
    screen.print_lines(document, curation.text.lines_of_flaws(flaws))
    sys.exit(int(any(each.kind == "conflict" for each in flaws)))


def improve_prompt(
    suite: options.Suite,
    target: options.Target = None,
    max_calls: Annotated[
        int | None, Option(metavar="N", help="For the search and its gate together.")
    ] = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Writes prompts. Default: the target.")
    ] = None,
    accept: Annotated[str | None, Option(metavar="JOB", help="Save that search's prompt.")] = None,
    max_cost: options.MaxCost = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Search for a better prompt, and gate it on cases it never saw. Exits as a gate does."""
    if accept:
        with screen.editing(suite, db) as (ctx, stored):
            found = improve.api.accept(ctx, stored.name, accept)
        said = ["The prompt is now:", *found.prompt.splitlines()]
        return screen.print_lines(found.to_dict() if as_json else None, said)
    if not target:
        raise InputError(
            'Name a target, as in "slicewatch improve suite.yaml -t v1 --max-calls 500".'
        )
    caps = slicewatch.model.budget.RunOptions(max_calls=max_calls, max_cost=max_cost)
    with screen.working(db) as ctx:
        found = jobs.api.result_of(ctx, improve.api.improve(ctx, suite, target, caps, model))
    sys.exit(report_improvement(found, as_json))


def report_improvement(found: "Improvement", as_json: bool) -> Exit:
    saving = f"To save it: slicewatch improve {quote(found.suite)} --accept {found.job}"
    lines = [*found.lines, *found.diff, *[saving] * (found.verdict == "pass")]
    screen.print_lines(found.to_dict() if as_json else None, lines)
    return {"pass": Exit.DONE, "block": Exit.BLOCK, "hold": Exit.HOLD}[found.verdict]


def generate(
    suite: options.Suite,
    model: Model = None,
    number: Annotated[int, Option("--count", "-n", metavar="N", help="How many at most.")] = 20,
    slice_name: Annotated[
        str | None, Option("--slice", metavar="KEY=VALUE", help="For this slice.")
    ] = None,
    pattern: Annotated[
        str | None, Option(metavar="ID:N", help="Like this pattern of a release or run.")
    ] = None,
    documents: Annotated[
        list[Path] | None, Option("--from", metavar="FILE", help="A text to ask about. Repeat it.")
    ] = None,
    kinds: Annotated[
        list[str] | None, Option("--variant", metavar="KIND", help="typo, case or spacing.")
    ] = None,
    places: Annotated[
        list[str] | None,
        Option(
            "--inject", metavar="PLACE", help="Plant prompt injections: input, context or tool."
        ),
    ] = None,
    max_cost: options.MaxCost = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Draft new cases with a model or, without one, variants. None counts until it is accepted."""
    if (documents and not model) or sum(map(bool, (model, kinds, places))) > 1:
        raise InputError("Give one of --model, --variant and --inject. --from needs --model.")
    texts = {str(file): read_text(file) for file in documents or ()}
    subject, _, nth = (pattern or "").partition(":")
    with screen.working(db) as ctx:
        like = None
        if pattern:
            at = int(nth or 1) if (nth or "1").isdecimal() else 0
            like = curation.api.numbered(curation.api.find_failures(ctx, subject), at)
        if model:
            job = curation.api.generate(
                ctx,
                suite,
                model,
                number,
                slice_name=slice_name,
                like=like,
                documents=texts,
                options=slicewatch.model.budget.RunOptions(max_cost=max_cost),
            )
            found = jobs.api.result_of(ctx, job)
        else:
            make = curation.api.inject if places else curation.api.vary
            found = make(
                ctx, suite, number, places or kinds or (), slice_name=slice_name, like=like
            )
    lines = [curation.text.of_drafts(found), *map(curation.text.line_of_draft, found.drafts)]
    lines += [f"To accept them: slicewatch cases drafts {suite} --accept all"] * bool(found.drafts)
    screen.print_lines(vars(found) if as_json else None, lines)
    if not found.drafts and found.refused["failed call"]:
        sys.exit(Exit.BAD_INPUT)


def drafts(
    suite: options.Suite,
    accept: Annotated[list[str] | None, Option(metavar="ID", help='A draft, or "all".')] = None,
    reject: Annotated[list[str] | None, Option(metavar="ID", help='A draft, or "all".')] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """List the drafts that wait, or accept or reject them."""
    if accept == reject == ["all"]:
        raise InputError("Accept all or reject all, not both.")
    steps = [(reject, curation.drafts.reject), (accept, curation.drafts.accept)]
    with screen.editing(suite, db) as (ctx, stored):
        for ids, act in sorted(steps, key=lambda step: step[0] == ["all"]):
            if ids:
                every = [each.id for each in store.curation.drafts_of(ctx, stored.name)]
                act(ctx, stored.name, every if ids == ["all"] else ids)
    left = store.curation.drafts_of(ctx, stored.name)
    lines = [f"{count(len(left), 'draft')} to review.", *map(curation.text.line_of_draft, left)]
    screen.print_lines({"drafts": left} if as_json else None, lines)
