"""Commands that write and export stored suites and their cases."""

import json
import shlex
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import slicewatch
from slicewatch import admin, disk, reports, store, suites, team
from slicewatch._util.addresses import is_a_url
from slicewatch.disk.files import read_bytes, read_text
from slicewatch.frontends.cli import options, screen
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count, listing, one_line, printable, when

PromptText = Annotated[str | None, Option("--prompt", metavar="TEXT", help="The prompt.")]
Force = Annotated[bool, Option("--force", help="Replace files that are there.")]
PromptFile = Annotated[Path | None, Option(metavar="FILE", help="A text file with the prompt.")]
CaseIds = Annotated[list[str], Argument(metavar="CASE", help="Cases' ids.")]


def create(
    name: Annotated[str, Argument(metavar="NAME")],
    prompt: PromptText = None,
    prompt_file: PromptFile = None,
    db: options.Db = None,
) -> None:
    """Start a stored suite with no cases."""
    text = _given_prompt(prompt, prompt_file)
    if text is None:
        raise InputError("Give the prompt with --prompt or --prompt-file.")
    print(f'Created the suite "{suites.api.create(screen.context(db), name, text)}".')


def from_promptfoo(
    file: Annotated[Path, Argument(metavar="FILE", help="Its YAML, or a table of its tests.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where to write the suite.")
    ] = Path(),
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Default: the name of FILE's folder.")
    ] = None,
    prompt: PromptText = None,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Turn promptfoo's prompts, providers and tests into a suite, and list what is left out."""

    content, named = read_bytes(file, limits.TABLE_BYTES), name or file.resolve().parent.name
    found, files = suites.api.convert_promptfoo(file, content, named, prompt, output)
    files.write(output, overwrite=force)
    suite, left_out, (carried, of) = found.suite, found.left_out, found.assertions
    cases, targets = len(suite.cases), list(suite.definition.targets)
    written, target = output / "suite.yaml", next(iter(targets), "PROVIDER/MODEL")
    lines = [
        f"Wrote {written} with {count(cases, 'case')} and {count(len(targets), 'target')}.",
        f"{carried:,} of {count(of, 'assertion')} came along.",
        *(f"Left out: {each}" for each in left_out),
        f"Next: slicewatch run {shlex.quote(str(written))} --target {shlex.quote(target)}",
    ]
    document = {"file": written, "cases": cases, "targets": targets, "left_out": left_out}
    screen.print_lines(document if as_json else None, lines)


def prompt(
    suite: options.Suite,
    prompt: PromptText = None,
    prompt_file: PromptFile = None,
    restore: Annotated[int | None, Option(metavar="N", help="Go back to version N.")] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Change a stored suite's prompt, or show its versions."""

    with screen.editing(suite, db) as (ctx, stored):
        name = stored.name
        if (text := _given_prompt(prompt, prompt_file)) is not None:
            suites.editing.set_prompt(ctx, name, text)
        elif restore is not None:
            suites.history.restore_prompt(ctx, name, restore)
    found = suites.history.prompt_history(ctx, name)
    if as_json:
        return screen.print_json({"versions": list(map(asdict, found))})
    shown = [f"Version {each.number}, {when(each.created_at)}\n{each.text}" for each in found]
    return print(printable("\n\n".join(shown)))


def scoring(
    suite: options.Suite,
    scorer: Annotated[str | None, Option(metavar="TYPE", help="Such as exact, or none.")] = None,
    dimension: Annotated[str, Option(metavar="D", help="What it scores.")] = "task",
    metric: Annotated[
        str | None, Option(metavar="NAME", help="A metric of your own, in place of --dimension.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting of the scorer, such as graded=true."),
    ] = None,
    judge: Annotated[str | None, Option(metavar="NAME", help="With --scorer judge.")] = None,
    threshold: Annotated[float | None, Option(metavar="X", help="With --scorer.")] = None,
    model: Annotated[str | None, Option(metavar="M", help="A judge's or cosine's model.")] = None,
    length_tag: Annotated[bool | None, Option(help="Slice cases by their length.")] = None,
    db: options.Db = None,
) -> None:
    """Change how a stored suite is scored and sliced."""
    if scorer is None and length_tag is None:
        raise InputError("Give --scorer, --length-tag or --no-length-tag.")
    with screen.editing(suite, db) as (ctx, stored):
        if scorer:
            given = {"type": scorer, "threshold": threshold, "model": model, "judge": judge}
            chosen = None if scorer == "none" else scorer_from(given, settings)
            if metric:
                suites.editing.set_metric(ctx, stored.name, metric, chosen)
            else:
                suites.editing.set_scorer(ctx, stored.name, chosen, dimension)
        if length_tag is not None:
            suites.editing.set_length_tag(ctx, stored.name, length_tag)
    print("Saved.")


def rename(
    suite: options.Suite, name: Annotated[str, Argument(metavar="NAME")], db: options.Db = None
) -> None:
    """Give a stored suite another name. One that has a file or a receipt keeps its own."""
    with screen.working(db) as ctx:
        new = suites.renaming.rename(ctx, suites.api.stored(ctx, suite).name, name)
    print(printable(f'It is now "{new}".'))


def revert(
    suite: options.Suite,
    undo: Annotated[bool, Option("--undo", help="Bring the edits back.")] = False,
    db: options.Db = None,
) -> None:
    """Drop a stored suite's edits, and follow its file again."""
    with screen.editing(suite, db) as (ctx, stored):
        act = suites.history.bring_edits_back if undo else suites.history.follow_file
        act(ctx, stored.name)
    print(
        "The edits are back." if undo else "The suite follows its file again; --undo undoes that."
    )


def export_suite(
    suite: options.Suite,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Or a .zip file.")],
    force: Force = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Write a suite as files that run anywhere with the same hashes."""
    exported = suites.api.export(ctx := screen.context(db), suite)
    if output.suffix == ".zip":
        admin.api.write_export(ctx, output, exported.zipped(), "suite")
    else:
        exported.write(output, overwrite=force)
        store.settings.note_copy(ctx, output, "suite")
    for note in exported.notes:
        print(f"Warning: {note}", file=sys.stderr)
    if as_json:
        return screen.print_json({"files": list(exported.files), "notes": exported.notes})
    return print(f"Wrote {', '.join(exported.files)} to {output}.")


def scorer_from(given: dict[str, Any], settings: list[str] | None) -> dict[str, Any]:
    spec = {key: value for key, value in given.items() if value is not None}
    return spec | dict(map(_setting, settings or ()))


def _setting(written: str) -> tuple[str, Any]:
    key, sign, value = written.partition("=")
    if not sign:
        raise InputError(f'"{written}" is not a setting. Write KEY=VALUE, such as k=5.')
    with suppress(ValueError):
        return key.strip(), json.loads(value) if value.startswith(("[", "{")) else value
    return key.strip(), value


def _given_prompt(text: str | None, file: Path | None) -> str | None:

    if text is not None and file is not None:
        raise InputError("Give --prompt or --prompt-file, not both.")
    return read_text(file).removesuffix("\n") if file else text


def list_cases(suite: options.Suite, as_json: options.Json = False, db: options.Db = None) -> None:
    """List cases with their last outcome, the bucket mix, and slices too small to gate."""

    ctx = screen.context(db)
    found = suites.api.find(ctx, suite)
    statuses = suites.status.statuses(ctx, found)
    mix, sizes = suites.status.bucket_mix(found), suites.status.slice_sizes(found)
    if not as_json:
        return reports.terminal_tables.print_cases(found, statuses, mix, sizes)
    return screen.print_json(
        {
            "cases": [case.written() | {"status": statuses[case.id].word} for case in found.cases],
            "archived": [case.written() for case in found.archived],
            "buckets": list(map(asdict, mix)),
            "slices": [asdict(size) | {"too_small": size.too_small} for size in sizes],
        }
    )


def import_cases(
    suite: options.Suite,
    file: Annotated[
        Path, Argument(metavar="FILE", help="CSV, TSV, JSON, JSON Lines or xlsx; also promptfoo's.")
    ],
    mapping: options.Mapping = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    header_row: options.HeaderRow = None,
    replace: Annotated[
        bool, Option("--replace", help="A row takes the whole place of its case, archived or not.")
    ] = False,
    only_new: Annotated[bool, Option("--only-new", help="Change no case that is there.")] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Add a table's cases to a stored suite. A known case takes the cells that are filled."""
    with screen.editing(suite, db) as (ctx, stored):
        content = read_bytes(file, limits.TABLE_BYTES)
        layout = disk.tables.table.Layout(encoding, separator, header_row)
        table = suites.case_import.read_cases(stored, str(file), content, layout)
        planned = suites.case_import.plan_import(
            stored,
            table,
            options.pairs(mapping),
            "keep" if only_new else "replace" if replace else "merge",
            file.parent,
        )
        if not dry_run:
            if lost := dict.fromkeys(each.case for each in planned.changes if each.before):
                cases = f"{count(len(lost), 'case')} ({listing(lost, 3)})"
                screen.ask_before_replacing(f"This changes cells of {cases}.", yes or replace)
            suites.api.import_planned(ctx, planned)
    counts = planned.counts
    if as_json:
        more = {"left_out": planned.left_out, "changes": planned.changes}
        return screen.print_json({"suite": planned.suite, **counts, **more})
    words = ", ".join(f"{number:,} {word}" for word, number in counts.items())
    said = f"Would be: {words}." if dry_run else f"{words}."
    changes = [
        f"  {each.case}, {each.column}: {one_line(each.before, 40)} → {one_line(each.after, 40)}"
        for each in planned.changes * dry_run
    ]
    return screen.print_lines(None, [said, *changes, *(f"Left out: {e}" for e in planned.left_out)])


def undo(suite: options.Suite, db: options.Db = None) -> None:
    """Take back the last edit or import of cases."""
    with screen.editing(suite, db) as (ctx, stored):
        suites.editing.undo(ctx, stored.name)
    print("Undone.")


def export_cases(
    suite: options.Suite,
    output: options.TableOutput,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Write a suite's cases as a table."""
    found = suites.api.find(ctx := screen.context(db), suite)
    table = suites.export.export_cases(found, str(output))
    admin.api.write_export(ctx, output, table, "cases", [suite])
    if as_json:
        return screen.print_json({"suite": found.name, "cases": len(found.cases)})
    return print(f"Wrote {count(len(found.cases), 'case')} to {output}.")


def write_back(
    suite: options.Suite,
    origin: Annotated[
        str | None,
        Option("--from", metavar="URL", help="The team's server, or edits that were downloaded."),
    ] = None,
    dry_run: options.DryRun = False,
    as_patch: Annotated[bool, Option("--patch", help="Print a patch, and write nothing.")] = False,
    db: options.Db = None,
) -> None:
    """Write edited cases and thresholds into the suite's own files, which otherwise stay."""
    ctx, only_plans = screen.context(db), dry_run or as_patch
    source = ctx.find(suite)
    name, file = source.suite.name, source.file
    if origin and file is None:
        raise InputError("Name the suite's file in this checkout.")
    if origin and is_a_url(origin):
        edits = team.api.edits_on(team.server.Server(origin), name)
    elif origin:
        edits = suites.write_back.read_edits(origin, read_bytes(Path(origin), limits.TABLE_BYTES))
    else:
        source.save(ctx)
        edits = suites.write_back.edits_of(ctx, name)
    if file and (origin or store.suites.file_of(ctx, name) != str(source.env.folder / file.name)):
        done = suites.write_back.plan(file, edits, source.env)
        if not only_plans:
            done.carry_out()
    else:
        done = (suites.write_back.plan_own if only_plans else suites.write_back.write_own)(
            ctx, name
        )
    if as_patch:
        print(done.as_a_patch().decode(errors="replace"), end="")
    else:
        print(f"{done.file}: {'would have ' * dry_run}{done.phrase}.")


def save_case(
    suite: options.Suite,
    cells: Annotated[list[str], Argument(metavar="COLUMN=VALUE", help="As in a case table.")],
    db: options.Db = None,
) -> None:
    """Add a case, or with the id of one that is there, change those of its columns."""
    with screen.editing(suite, db) as (ctx, stored):
        print(f"Saved {suites.api.change_case(ctx, stored, options.pairs(cells)).id}.")


def duplicate(suite: options.Suite, case: options.CaseId, db: options.Db = None) -> None:
    """Copy a case under a new id."""
    with screen.editing(suite, db) as (ctx, stored):
        print(f"Saved {suites.api.duplicate_case(ctx, stored.name, case)}.")


def archive(
    suite: options.Suite,
    cases: CaseIds,
    undo: Annotated[bool, Option("--undo", help="Bring them back.")] = False,
    db: options.Db = None,
) -> None:
    """Take cases out of runs without deleting them."""
    with screen.editing(suite, db) as (ctx, stored):
        (suites.editing.restore_cases if undo else suites.editing.archive_cases)(
            ctx, stored.name, cases
        )
    print("Restored." if undo else "Archived.")


def tag(
    suite: options.Suite,
    tag: Annotated[str, Argument(metavar="KEY=VALUE", help='"KEY=" removes the tag.')],
    cases: CaseIds,
    db: options.Db = None,
) -> None:
    """Set one tag on several cases."""
    with screen.editing(suite, db) as (ctx, stored):
        suites.editing.tag_cases(ctx, stored.name, cases, tag)
    print("Tagged.")


def accept_answer(
    run: options.RunId,
    case: options.CaseId,
    repeat: options.Repeat = 0,
    db: options.Db = None,
) -> None:
    """Make a run's answer the case's expected one."""
    with screen.editing(slicewatch.Workspace(db).get_run(run).suite, db) as (ctx, _):
        print(f"Saved {suites.editing.accept_output(ctx, run, case, repeat).id}.")
