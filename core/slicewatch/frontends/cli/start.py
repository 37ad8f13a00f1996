"""Commands that get a user started, and set up providers and the embedding model."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch import admin, reports, store, suites
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.screen import Exit
from slicewatch.model.phrases import count, printable

Name = Annotated[str, Argument(metavar="NAME", help="Its models are then NAME/MODEL.")]


def init(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write it.")] = Path(),
    example: Annotated[
        str, Option(metavar="NAME", help="starter, rag, agent, classifier or judge.")
    ] = "starter",
    as_json: options.Json = False,
) -> None:
    """Write a small suite that runs as it is, to edit into your own."""
    from slicewatch.frontends.init import write_example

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
        reports.terminal_releases.print_release(screen.console(), release)
        print(TOUR)
        reports.terminal.say(
            screen.console(), f"This is sample data, kept in {ctx.location}.", "dim"
        )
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
        reports.terminal.say_status(screen.console(), each.status, f"{each.subject}: {each.detail}")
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
    return reports.terminal.print_table(
        screen.console(), [name.replace("_", " ") for name in fields], shown
    )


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
