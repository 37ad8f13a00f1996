"""Commands that serve the store to others, and the tokens that let them in."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options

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
    from slicewatch.frontends.workspace import Workspace

    listening = server.Listening.checked(host, port, sign_in, anonymous=allow_anonymous)
    store = Workspace(db)._with_suites(suites or ())
    server.serve(store, listening, open_browser=browser, unattended=True)


def mcp(suites: options.SuitesToStore = None, db: options.Db = None) -> None:
    """Serve the store to an agent over MCP, on standard input and output."""
    from slicewatch.frontends import mcp as mcp_server
    from slicewatch.frontends.workspace import Workspace

    mcp_server.build(Workspace(db)._with_suites(suites or ())).run()


def create(
    name: TokenName,
    scope: Annotated[str, Option(metavar="WORD", help="read or write.")] = "read",
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Make a token and print it. It is never shown again."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import tokens

    token = tokens.create(Workspace(db)._store, name, scope)
    screen.print_lines({"name": name, "scope": scope, "token": token} if as_json else None, [token])


def list_tokens(as_json: options.Json = False, db: options.Db = None) -> None:
    """List tokens."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import tokens

    rows = tokens.every(Workspace(db)._store)
    document = {"tokens": [row.model_dump(exclude={"sha"}) for row in rows]}
    lines = [f"{row.name}: {'revoked' if row.revoked_at else row.scope}" for row in rows]
    screen.print_lines(document if as_json else None, lines or ["There is no token."])


def revoke(name: TokenName, db: options.Db = None) -> None:
    """End a token at once."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import tokens

    tokens.revoke(Workspace(db)._store, name)
    print(f'Revoked "{name}".')
