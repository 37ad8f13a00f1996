"""Starts the server in a process of its own, which is `server_process`, and the scheduler."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from signal import SIGTERM, default_int_handler, signal
from typing import Self

from slicewatch import monitoring, store, traces
from slicewatch._util.addresses import is_loopback
from slicewatch.admin import sign_in
from slicewatch.context import Context, without_keys
from slicewatch.model.errors import InputError, SlicewatchError
from slicewatch.model.phrases import printable

_SECONDS_BETWEEN_JOBS, _SECONDS_BETWEEN_DELIVERIES = 30, 3
_LOOPBACK = "127.0.0.1"
_SECONDS_TO_STOP = 10


@contextmanager
def scheduling(ctx: Context) -> Iterator[None]:
    """Alerts and live scores have threads of their own, so that neither waits for a long gate."""
    stopped = threading.Event()

    def run_jobs() -> None:
        for done in monitoring.api.run_due(ctx):
            print(printable(f"{done.schedule}: {done.outcome}"), file=sys.stderr)

    def score(suite: str) -> None:
        if monitoring.api.watch_all(ctx, suite):  # a judge that fails is left alone for a while
            stopped.wait(_SECONDS_BETWEEN_JOBS)

    watched: set[str] = set()

    def score_traffic() -> None:
        """A thread for each suite, since one may wait for a batch."""
        for name in store.suites.names(ctx):
            if name not in watched and monitoring.watch.has_news(ctx, name):
                watched.add(name)
                turns = partial(score, name), _SECONDS_BETWEEN_DELIVERIES, stopped
                threading.Thread(target=_repeat, args=turns, daemon=True).start()

    for work, seconds in (
        (run_jobs, _SECONDS_BETWEEN_JOBS),
        (score_traffic, _SECONDS_BETWEEN_DELIVERIES),
        (lambda: monitoring.alerts.deliver(ctx), _SECONDS_BETWEEN_DELIVERIES),
    ):
        threading.Thread(target=_repeat, args=(work, seconds, stopped), daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def _repeat(work: Callable[[], object], seconds: float, stopped: threading.Event) -> None:
    while not stopped.is_set():
        try:
            work()
        except Exception as error:  # such as a full disk, which may be gone by the next turn
            said = without_keys(f"The scheduler will try again. {type(error).__name__}: {error}")
            print(printable(said), file=sys.stderr)
        stopped.wait(seconds)


@dataclass(frozen=True)
class Listening:
    port: int
    host: str = _LOOPBACK
    sign_in_file: Path | None = None
    #: The names under which a browser may reach it. Any other could be DNS rebinding, which
    #: gains nothing against sign-in.
    names: tuple[str, ...] = (_LOOPBACK, "localhost")

    @classmethod
    def checked(cls, host: str, port: int, file: Path | None, *, anonymous: bool) -> Self:
        file = file or (Path(named) if (named := os.environ.get(sign_in.VARIABLE)) else None)
        if file:
            settings = sign_in.read(file)
            settings.streamlit_secrets()
            # A proxy may put its own name for us in the Host header, as nginx does by default.
            return cls(port, host, file.absolute(), ("*",))
        if is_loopback(host):
            return cls(port, host, names=(*cls.names, host))
        if anonymous:
            return cls(port, host, names=("*",))
        raise InputError(
            f"On {host}, anyone who can reach this machine could spend your keys. Give --sign-in "
            "FILE, or --allow-anonymous if something in front of it keeps them out."
        )

    @property
    def own_host(self) -> str:
        return {"0.0.0.0": _LOOPBACK, "::": "::1"}.get(self.host, self.host)

    @property
    def address(self) -> str:
        if self.sign_in_file:
            return sign_in.read(self.sign_in_file).address
        return (
            f"http://{f'[{self.own_host}]' if ':' in self.own_host else self.own_host}:{self.port}"
        )

    def answers(self) -> bool:
        with suppress(OSError), socket.create_connection((self.own_host, self.port), timeout=1):
            return True
        return False


def serve(
    ctx: Context, listening: Listening, *, open_browser: bool, unattended: bool = False
) -> None:
    """`unattended` adds the API and the scheduler. Runs that were launched outlive Ctrl-C."""
    if listening.answers():
        raise InputError(f"Port {listening.port} is in use. Choose another with --port.")
    signal(SIGTERM, default_int_handler)
    if unattended:
        traces.receiver.expect_spans(ctx)
    with suppress(KeyboardInterrupt), _server(ctx, listening, unattended) as server:
        while not listening.answers():
            if server.poll() is not None:
                raise SlicewatchError(
                    f"The server could not start on {listening.host}, port {listening.port}. Try "
                    "another --port."
                )
            time.sleep(0.1)
        parts = "dashboard and the API are" if unattended else "dashboard is"
        print(f"The {parts} at {listening.address}. Ctrl-C stops it.", file=sys.stderr)
        if open_browser and _has_display():
            webbrowser.open(listening.address)
        with scheduling(ctx) if unattended else nullcontext():
            if server.wait():
                raise SlicewatchError("The server ended with an error. See above, and start again.")


@contextmanager
def _server(ctx: Context, listening: Listening, api: bool) -> Iterator[subprocess.Popen[bytes]]:
    # Given here, these outrank a STREAMLIT_* variable that was meant for another app.
    config = {
        "server.address": listening.host,
        "server.port": listening.port,
        "server.allowedHosts": listening.names,
        "server.corsAllowedOrigins": [listening.address],
        "server.headless": True,
        "browser.gatherUsageStats": False,
        "client.showErrorDetails": "none",
    }
    own = {"SLICEWATCH_DB": ctx.location.address}
    own |= {sign_in.VARIABLE: str(listening.sign_in_file or "")}
    module = "slicewatch.frontends.server_process"
    server = subprocess.Popen(
        [sys.executable, "-P", "-m", module, json.dumps({"config": config, "api": api})],
        env=os.environ | own,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    try:
        yield server
    finally:
        server.terminate()
        try:
            server.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:  # a page's thread is busy; the store survives a kill
            server.kill()
            server.wait()


def _has_display() -> bool:
    # Without one, Linux would open a text browser over the terminal.
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
