"""The server's process: the dashboard, and with `slicewatch serve` the API on the same port."""

import gc
import json
import os
import signal
import sys
import threading
import time
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import Route

from slicewatch._util.package import APP
from slicewatch.admin import sign_in
from slicewatch.context import Context, log_if_asked
from slicewatch.frontends import streamlit_hooks
from slicewatch.frontends.streamlit_hooks import SignInMiddleware
from slicewatch.model.actor import Actor

_SECONDS_TO_STOP = 10


def api_routes() -> list[Route]:
    from slicewatch.frontends.http import app

    service = app.build(_nobody())
    return [Route(path, service) for path in app.PATHS]


def main(config: dict[str, Any], api: bool) -> None:
    log_if_asked()
    gc.set_threshold(50_000)  # the default rescans what imports and tables have just built
    streamlit_hooks.change_habits()
    threading.Thread(target=_end_with_the_command, daemon=True).start()
    sys.argv = [str(APP)]  # it finds .streamlit/ and pages/ beside this
    settings = sign_in.of_this_server()
    secrets = settings.streamlit_secrets() if settings else None
    doorkeeper = [Middleware(SignInMiddleware, ctx=_nobody())] if settings else []
    routes = api_routes() if api else []
    st.App(APP, routes=routes, middleware=doorkeeper, secrets=secrets).run(config=config)


def _nobody() -> Context:
    return Context(None, Actor("anyone", "viewer"))


def _end_with_the_command() -> None:
    """Our input ends when the command that started us does, even by `kill -9`."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_STOP)
    os._exit(1)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
