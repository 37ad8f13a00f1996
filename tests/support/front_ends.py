"""Where each front end is found. tests/compat knows no internal name but through this."""

from starlette.testclient import TestClient
from typer.main import get_command

from slicewatch import Workspace
from slicewatch.context import Context, account
from slicewatch.frontends.cli.main import app
from slicewatch.frontends.http.app import build
from slicewatch.frontends.mcp import build as build_mcp
from slicewatch.store import providers
from tests.support.programs import cli_json


def as_a_server():
    return Context(None, account())


def command_line():
    return get_command(app)


def http_client(name="client", scope="write"):
    """For the default store."""
    token = cli_json("tokens", "create", name, "--scope", scope)["token"]
    return TestClient(build(as_a_server()), headers={"Authorization": f"Bearer {token}"})


def mcp_server():
    return build_mcp(as_a_server())


def saved_key(provider):
    return providers.get(Workspace()._context, provider).key()
