"""Real processes, and the outside things that some tests need."""

import io
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import httpx
import pytest

from slicewatch.frontends.cli.main import main

CHECKOUT = Path(__file__).resolve().parents[2]
SLICEWATCH = [sys.executable, "-P", "-m", "slicewatch"]


def missing(what):
    """Skips the test, except under CI, where nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or missing(f"{names[0]} is not on PATH")


def public_data(name):
    folder = Path(os.environ.get("SLICEWATCH_TEST_DATA", CHECKOUT.parent / "shared/data")) / name
    return folder if folder.is_dir() else missing(f"the public data set {folder} is not here")


def cli(*arguments, command=None):
    """Runs `command` as a process. Without one it runs here, which saves a second or two."""
    words = list(map(str, arguments))
    if command:
        return subprocess.run([*command, *words], capture_output=True, text=True, timeout=300)
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["slicewatch", *words]),
        mock.patch("warnings.formatwarning"),
        mock.patch("slicewatch.frontends.cli.main.gc"),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return subprocess.CompletedProcess(words, ended.value.code, out.getvalue(), err.getvalue())


def cli_json(*arguments, status=0, command=None):
    result = cli(*arguments, "--json", command=command)
    assert result.returncode == status, result.stderr
    (line,) = result.stdout.splitlines()
    return json.loads(line)


def wait_until(condition, seconds=90):
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "gave up waiting"
        time.sleep(min(0.02 + waited / 20, 0.4))  # asking takes CPU from what is awaited
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(url):
    try:
        # Plain HTTP, so there is no need to load the certificates each time.
        return httpx.get(url, trust_env=False, verify=False).status_code == 200
    except httpx.TransportError:
        return False


@contextmanager
def running(command, **options):
    # A child inherits an ignored Ctrl-C, which is how a shell starts tests in the background.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(timeout=60)


@contextmanager
def dashboard(*arguments, command=SLICEWATCH, verb="ui", port=None, seconds=90):
    port = port or free_port()
    with running([*command, verb, *arguments, "--no-browser", "--port", port]) as process:
        address = f"http://127.0.0.1:{port}"
        wait_until(
            lambda: process.poll() is not None or answers(f"{address}/_stcore/health"), seconds
        )
        assert process.poll() is None
        yield address


def stored_bytes():
    """All that is in the default store's folder, logs too."""
    return b"".join(file.read_bytes() for file in Path(".slicewatch").rglob("*") if file.is_file())


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as store, store:
        return store.execute(statement, values).fetchall()


def blocks(page, language):
    """The code blocks of a page of the manual."""
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)
