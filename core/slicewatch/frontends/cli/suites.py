"""Commands that write and export stored suites."""

import json
import shlex
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from slicewatch import store, suites
from slicewatch.disk.files import read_bytes, read_text, write_file
from slicewatch.frontends.cli import options, screen
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count, printable, when

PromptText = Annotated[str | None, Option("--prompt", metavar="TEXT", help="The prompt.")]
Force = Annotated[bool, Option("--force", help="Replace files that are there.")]
PromptFile = Annotated[Path | None, Option(metavar="FILE", help="A text file with the prompt.")]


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
    db: options.UnusedDb = None,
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
    from slicewatch.model.target import Prompt

    with screen.editing(suite, db) as (ctx, stored):
        name = stored.name
        if (text := _given_prompt(prompt, prompt_file)) is not None:
            saved = suites.editing.set_prompt(ctx, name, text)
            if unfilled := saved.unfilled_in(Prompt(saved.definition.prompt)):
                print(printable(unfilled), file=sys.stderr)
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


def export(
    suite: options.Suite,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Or a .zip file.")],
    force: Force = False,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Write a suite as files that run anywhere with the same hashes."""
    exported = suites.api.export(ctx := screen.context(db), suite)
    if output.suffix == ".zip":
        write_file(output, exported.zipped())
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
