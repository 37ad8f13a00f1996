"""Commands for providers and the embedding model."""

from typing import Annotated

from typer import Argument, Option

from slicewatch import admin, reports, store
from slicewatch.frontends.cli import options, screen
from slicewatch.model.phrases import count, printable

Name = Annotated[str, Argument(metavar="NAME", help="Its models are then NAME/MODEL.")]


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


def add(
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
    db: options.Db = None,
) -> None:
    """Save a provider, or change one. A new address drops the saved key."""
    secret = screen.ask_secret("Key") if key else None
    saved = store.providers.save(
        screen.context(db), name, kind, address, secret, concurrency, per_minute, timeout
    )
    print(f'Saved "{saved.name}" at {saved.address}. Key: {saved.key_source or "none"}.')


def remove(name: Name, db: options.Db = None) -> None:
    """Forget a saved provider and its key."""
    store.providers.remove(screen.context(db), name)
    print(f'Removed "{name}".')


def check(name: Name, as_json: options.Json = False, db: options.Db = None) -> None:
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
