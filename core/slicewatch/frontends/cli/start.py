"""Commands that get a user started, and set up providers and the embedding model."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch import admin, reports, store, suites, traces
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.screen import Exit
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count, printable

Name = Annotated[str, Argument(metavar="NAME", help="Its models are then NAME/MODEL.")]


def init(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")] = Path(),
    example: Annotated[
        str, Option(metavar="NAME", help="starter, rag, agent, classifier or judge.")
    ] = "starter",
    app: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="Start from your app, and its --logs.")
    ] = None,
    logs: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A file or folder of its requests.")
    ] = None,
    interpreter: Annotated[
        str | None, Option(metavar="PATH", help="The app's Python. Default: the project's .venv.")
    ] = None,
    mapping: Annotated[
        list[str] | None, Option("--map", metavar="FIELD=NAME", help="What a log's field is.")
    ] = None,
    ci: Annotated[
        str | None, Option("--ci", metavar="SERVICE", help="Write its job for github or gitlab.")
    ] = None,
    server: Annotated[str | None, Option(metavar="URL", help="With --ci: the team's.")] = None,
    target: options.Target = None,
    as_json: options.Json = False,
) -> None:
    """Write a suite that runs as it is: an example, or one for your app from its logs."""
    from slicewatch.frontends.init import write_ci, write_example

    if ci:
        if not (folder / "suite.yaml").exists():
            write_example(folder, example)
        file = write_ci(folder, ci, target, server)
        needs = [f"Name Slicewatch and what your app imports in {folder / 'requirements.txt'}."]
        needs += ["Give the job the secret SLICEWATCH_TOKEN, of the scope ci."] * bool(server)
        needs += ["Include that file in .gitlab-ci.yml."] * (ci == "gitlab")
        return screen.print_lines(
            {"files": [str(file)]} if as_json else None, [f"Wrote {file}.", *needs]
        )
    if app or logs:
        return _init_for_app(folder, app, logs or [], interpreter, mapping or [], as_json)
    written = write_example(folder, example)
    if as_json:
        return screen.print_json({"files": [str(path) for path in written]})
    suite = shlex.quote(str(folder / "suite.yaml"))
    return print(
        f"Wrote {', '.join(map(str, written))}. Next:\n\n"
        f"  slicewatch baseline pin {suite} --target current\n"
        f"  slicewatch gate {suite} --target next\n"
        "  slicewatch ui"
    )


def _init_for_app(
    folder: Path,
    app: str | None,
    logs: list[Path],
    interpreter: str | None,
    mapping: list[str],
    as_json: bool,
) -> None:
    from slicewatch.frontends.init import write_new
    from slicewatch.model.definition import TraceSettings

    if not (app and logs):
        raise InputError("Give both, as in: slicewatch init evals --app app:ask --logs logs")
    given = TraceSettings().changed(mapping, None, None).map
    found = traces.from_an_app.draft_suite(folder, app, logs, interpreter, given)
    written = [str(path) for path in write_new(folder, found.files)]
    suite, baseline = (shlex.quote(str(folder / each)) for each in ("suite.yaml", "baseline.json"))
    steps = [
        *filter(None, [found.to_install]),
        f"slicewatch baseline pin {suite} --target app --output {baseline}",
        f"slicewatch gate {suite} --target app --baseline {baseline}",
    ]
    left_out = f" {found.unusable:,} lack a question or an answer." * bool(found.unusable)
    lines = [
        f"Wrote {' and '.join(written)}: {count(found.cases, 'case')} from "
        f"{count(found.requests, 'request')}.{left_out}",
        *(f"  {field} is read as {name}" for field, name in found.mapping.items()),
        *[f"In {found.masked:,}, any address or number passes for a masked one."]
        * bool(found.masked),
        "A case expects what the app answered then, so mend those that were wrong. Next:\n",
        *(f"  {step}" for step in steps),
    ]
    document = {"files": written, "cases": found.cases, "map": found.mapping, "next": steps}
    screen.print_lines(document if as_json else None, lines)


def ui(
    files: options.SuitesToStore = None,
    port: options.Port = options.DEFAULT_PORT,
    browser: options.Browser = True,
    db: options.Db = None,
) -> None:
    """Open the dashboard. It listens on this machine only."""
    from slicewatch.frontends import server

    ctx = screen.context(db)
    suites.api.keep_all(ctx, files or ())
    server.serve(ctx, server.Listening(port), open_browser=browser)


def demo(
    ui: Annotated[bool, Option(help="Open the dashboard afterwards.")] = True,
    port: options.Port = options.DEFAULT_PORT,
    browser: options.Browser = True,
    as_json: options.Json = False,
    db: Annotated[
        str | None,
        Option("--db", metavar="PATH", help="The demo's own store. Default: .slicewatch/demo.db."),
    ] = None,
) -> None:
    """Block a bad release of a sample support bot. Needs no key and no network."""
    from slicewatch.frontends import server
    from slicewatch.frontends.demo import DEFAULT_STORE, TOUR, run_demo

    with screen.in_workspace(db or DEFAULT_STORE) as workspace:
        release, ctx = run_demo(workspace), workspace._context
    if as_json:
        screen.print_json(release.to_dict())
    else:
        reports.terminal_releases.print_release(release)
        print(TOUR)
        reports.terminal.say(f"This is sample data, kept in {ctx.location}.", "dim")
    if ui:
        server.serve(ctx, server.Listening(port), open_browser=browser)


def doctor(
    files: Annotated[
        list[str] | None, Argument(metavar="SUITE", help="Suite files to check besides the stored.")
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Check the store, providers, keys and local models. Exits 1 if something is wrong."""
    with screen.working(db) as ctx:
        checks = admin.api.examine(ctx, files or ())
    healthy = all(each.status == "ok" for each in checks)
    if as_json:
        screen.print_json({"ok": healthy, "checks": checks})
    for each in () if as_json else checks:
        reports.terminal.say_status(each.status, f"{each.subject}: {each.detail}")
    sys.exit(Exit.DONE if healthy else Exit.BLOCK)


def list_providers(as_json: options.Json = False, db: options.Db = None) -> None:
    """List providers, and where each one's key comes from."""
    fields = ["name", "kind", "address", "key_source", "concurrency", "per_minute"]
    rows = [
        {field: getattr(provider, field) for field in fields}
        for provider in store.providers.every(screen.context(db)).values()
    ]
    if as_json:
        return screen.print_json({"providers": rows})
    shown = [[str(value or "–") for value in row.values()] for row in rows]
    return reports.terminal.print_table([name.replace("_", " ") for name in fields], shown)


def add_provider(
    name: Name,
    kind: Annotated[
        str | None,
        Option(metavar="K", help="ollama, anthropic, openai, gemini or openai-compatible."),
    ] = None,
    address: Annotated[
        str | None, Option(metavar="URL", help="Default: the kind's usual one.")
    ] = None,
    key: Annotated[
        bool, Option("--key", help="Ask for the key, or read it from standard input.")
    ] = False,
    concurrency: Annotated[int | None, Option(metavar="N", help="Most calls at once.")] = None,
    per_minute: Annotated[
        int | None, Option(metavar="N", help="Most calls a minute; 0 for any.")
    ] = None,
    timeout: Annotated[
        int | None, Option(metavar="N", help="Seconds to wait for an answer; 0 for the usual 120.")
    ] = None,
    yes: options.Yes = False,
    db: options.Db = None,
) -> None:
    """Save a provider, or change one. A new address drops the saved key."""
    ctx = screen.context(db)
    if loss := store.providers.loss_of_saving(ctx, name, address, has_key=key):
        screen.ask_before_replacing(loss, yes)
    secret = screen.ask_secret("Key") if key else None
    saved = store.providers.save(ctx, name, kind, address, secret, concurrency, per_minute, timeout)
    print(f'Saved "{saved.name}" at {saved.address}. Key: {saved.key_source or "none"}.')


def remove_provider(name: Name, db: options.Db = None) -> None:
    """Forget a saved provider and its key."""
    store.providers.remove(screen.context(db), name)
    print(f'Removed "{name}".')


def check_provider(name: Name, as_json: options.Json = False, db: options.Db = None) -> None:
    """Test a provider's address and key, and list its models."""
    models = store.providers.test_connection(screen.context(db), name)
    if as_json:
        return screen.print_json({"provider": name, "models": models})
    lines = [f"Connected: {count(len(models), 'model')}.", *(f"  {name}/{each}" for each in models)]
    return print(printable("\n".join(lines)))


def embedder(
    model: Annotated[
        str | None, Argument(metavar="MODEL", help="A sentence-transformers name or folder.")
    ] = None,
    db: options.Db = None,
) -> None:
    """Show the cosine scorer's model, or load another and make it the default."""
    ctx = screen.context(db)
    if model:
        admin.api.choose_embedder(ctx, model)
    print(store.caches.chosen_model(ctx))
