"""Commands for providers and the embedding model."""

from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options

Name = Annotated[str, Argument(metavar="NAME", help="Its models are then NAME/MODEL.")]


def list_providers(as_json: options.Json = False, db: options.Db = None) -> None:
    """List providers, and where each one's key comes from."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.reports import terminal
    from slicewatch.store import providers

    fields = ["name", "kind", "address", "key_source", "concurrency", "per_minute"]
    rows = [
        {field: getattr(provider, field) for field in fields}
        for provider in providers.every(Workspace(db)._store).values()
    ]
    if as_json:
        return screen.print_json({"providers": rows})
    shown = [[str(value or "–") for value in row.values()] for row in rows]
    return terminal.print_table(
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
    db: options.Db = None,
) -> None:
    """Save a provider, or change one. A new address drops the saved key."""
    from slicewatch.frontends.cli.screen import ask_secret
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import providers

    secret = ask_secret("Key") if key else None
    saved = providers.save(
        Workspace(db)._store, name, kind, address, secret, concurrency, per_minute
    )
    print(f'Saved "{saved.name}" at {saved.address}. Key: {saved.key_source or "none"}.')


def remove(name: Name, db: options.Db = None) -> None:
    """Forget a saved provider and its key."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import providers

    providers.remove(Workspace(db)._store, name)
    print(f'Removed "{name}".')


def check(name: Name, as_json: options.Json = False, db: options.Db = None) -> None:
    """Test a provider's address and key, and list its models."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.model.phrases import count, printable
    from slicewatch.store import providers

    models = providers.test_connection(Workspace(db)._store, name)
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
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import embeddings

    store = Workspace(db)._store
    if model:
        embeddings.choose_model(store, model)
    print(embeddings.chosen_model(store))
