"""Commands that serve the store to others, and the tokens that let them in."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import store
from slicewatch.frontends.cli import options, screen

TokenName = Annotated[str, Argument(metavar="NAME", help="The audit log shows it.")]


def serve(
    suites: options.SuitesToStore = None,
    port: options.Port = options.DEFAULT_PORT,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    sign_in: Annotated[
        Path | None, Option(metavar="FILE", help="The OIDC provider, and who has which role.")
    ] = None,
    allow_anonymous: Annotated[
        bool, Option("--allow-anonymous", help="Let anyone who can reach --host be an admin.")
    ] = False,
    browser: options.Browser = False,
    db: options.Db = None,
) -> None:
    """Start the dashboard, the HTTP API and the scheduler, on one port."""
    from slicewatch.frontends import server

    listening = server.Listening.checked(host, port, sign_in, anonymous=allow_anonymous)
    ctx = screen.context(db)
    slicewatch.suites.api.keep_all(ctx, suites or ())
    server.serve(ctx, listening, open_browser=browser, unattended=True)


def mcp(suites: options.SuitesToStore = None, db: options.Db = None) -> None:
    """Serve the store to an agent over MCP, on standard input and output."""
    from slicewatch.frontends.mcp import build

    ctx = screen.context(db)
    slicewatch.suites.api.keep_all(ctx, suites or ())
    build(ctx.but(is_local=False, waits=False)).run()


def create(
    name: TokenName,
    scope: Annotated[str, Option(metavar="WORD", help="read or write.")] = "read",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Make a token and print it. It is never shown again."""
    token = store.tokens.create(screen.context(db), name, scope)
    screen.print_lines({"name": name, "scope": scope, "token": token} if as_json else None, [token])


def list_tokens(as_json: options.Json = False, db: options.Db = None) -> None:
    """List tokens."""
    rows = store.tokens.every(screen.context(db))
    document = {"tokens": [row.model_dump(exclude={"sha"}) for row in rows]}
    lines = [f"{row.name}: {'revoked' if row.revoked_at else row.scope}" for row in rows]
    screen.print_lines(document if as_json else None, lines or ["There is no token."])


def revoke(name: TokenName, db: options.Db = None) -> None:
    """End a token at once."""
    store.tokens.revoke(screen.context(db), name)
    print(f'Revoked "{name}".')
