"""Starts the dashboard."""

import os
import socket
import subprocess
import sys
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from signal import SIGTERM, default_int_handler, signal

from slicewatch.bundled import APP
from slicewatch.errors import InputError, SlicewatchError
from slicewatch.store.database import Store

_HOST = "127.0.0.1"
# Seeing a folder named pages, Streamlit would greet a fresh server's first deep link with
# "Page not found".
_STREAMLIT = """
from streamlit.runtime.pages_manager import PagesManager
from streamlit.web.cli import main
PagesManager.uses_pages_directory = False
main(prog_name="streamlit")
"""
# As flags these outrank a STREAMLIT_* variable that was meant for another app.
_FIXED_SETTINGS = {
    "server.address": _HOST,
    "server.headless": "true",
    "browser.gatherUsageStats": "false",
    "client.showErrorDetails": "none",
}


def serve(store: Store, port: int, *, open_browser: bool) -> None:
    """Returns on Ctrl-C. Runs that were launched from the dashboard go on."""
    if _is_listening(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    signal(SIGTERM, default_int_handler)
    with suppress(KeyboardInterrupt), _streamlit(store, port) as server:
        while not _is_listening(port):
            if server.poll() is not None:
                raise SlicewatchError(f"The dashboard could not start on port {port}. Try --port.")
            time.sleep(0.1)
        address = f"http://{_HOST}:{port}"
        print(f"The dashboard is at {address}. Ctrl-C stops it.", file=sys.stderr)
        if open_browser and _has_display():
            webbrowser.open(address)
        server.wait()


@contextmanager
def _streamlit(store: Store, port: int) -> Iterator[subprocess.Popen[bytes]]:
    flags = [f"--{name}={value}" for name, value in _FIXED_SETTINGS.items()]
    server = subprocess.Popen(
        [sys.executable, "-P", "-c", _STREAMLIT, "run", APP, f"--server.port={port}", *flags],
        env=os.environ | {"SLICEWATCH_DB": store.location.address},
        stdout=subprocess.DEVNULL,
    )
    try:
        yield server
    finally:
        server.terminate()
        server.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _has_display() -> bool:
    # Without one, Linux would open a text browser over the terminal.
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
