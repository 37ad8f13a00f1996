"""The server's process: the dashboard, and with `slicewatch serve` the API on the same port."""

import gc
import json
import sys
from typing import Any

import streamlit as st
from starlette.routing import Route
from streamlit import net_util
from streamlit.runtime.pages_manager import PagesManager

from slicewatch._util.bundled import APP
from slicewatch.model.actor import Actor
from slicewatch.services import sign_in
from slicewatch.services.context import Context, log_if_asked


def api_routes() -> list[Route]:
    from slicewatch.frontends.http import app

    service = app.build(Context(None, Actor("anyone", "viewer")))
    return [Route(path, service) for path in app.PATHS]


def main(config: dict[str, Any], api: bool) -> None:
    log_if_asked()
    gc.set_threshold(50_000)  # the default rescans what imports and tables have just built
    # Seeing a folder named pages, Streamlit would greet a first deep link with "Page not found".
    PagesManager.uses_pages_directory = False
    # It would ask a service on the internet for this machine's address.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    sys.argv = [str(APP)]  # it finds .streamlit/ and pages/ beside this
    settings = sign_in.of_this_server()
    secrets = settings.streamlit_secrets() if settings else None
    st.App(APP, routes=api_routes() if api else [], secrets=secrets).run(config=config)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
