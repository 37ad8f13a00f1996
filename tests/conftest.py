import gc
import os
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from slicewatch import Workspace
from tests.support.files import write_suite
from tests.support.ollama import serving
from tests.support.postgres import new_database, postgres
from tests.support.programs import missing
from tests.support.provider import Provider
from tests.support.script import Script

# Tests run side by side, and threads that wait for each other on busy cores only slow them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(50_000)  # as the server does

# The many stores of tests need not outlive a power cut, and waiting for a disk leaves cores idle.
_IN_MEMORY = Path("/dev/shm")
if (
    _IN_MEMORY.is_dir()
    and shutil.disk_usage(_IN_MEMORY).free > 8 * 2**30
    and not os.statvfs(_IN_MEMORY).f_flag & os.ST_NOEXEC
):
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(_IN_MEMORY))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The slowest first, so that no worker is left with one at the end."""
    for item in items:
        if {"page", "ollama", "postgres_server"} & {*getattr(item, "fixturenames", ())}:
            item.add_marker("slow")
    items.sort(key=lambda item: "page" not in item.fixturenames)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Exception as failure:
        lacking = re.search(r'The model "\S+/\S+" can.t be loaded.*', str(failure))
        if lacking:
            missing(lacking[0])
        raise


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the tests imported


@pytest.fixture(autouse=True)
def _own_folder_and_home(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("SLICEWATCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    for name in list(os.environ):
        if name.startswith("SLICEWATCH_DB") or name.endswith(
            ("_MASTER_KEY", "_SIGNING_KEY", "_API_KEY", "_API_BASE", "_BASE_URL")
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def workspace():
    return Workspace()


@pytest.fixture(scope="session")
def postgres_server():
    with postgres() as address:
        yield address


@pytest.fixture
def on_postgres(postgres_server, monkeypatch):
    """Makes a new database the default store, and returns its URL."""
    monkeypatch.setenv("SLICEWATCH_DB", url := new_database(postgres_server))
    return url


@pytest.fixture
def provider():
    server = Provider()
    yield server
    server.close()


@pytest.fixture
def script(provider):
    return Script(provider)


@pytest.fixture
def pinned(workspace, provider, script):
    def pin(cases, repeats=None, target=None, **settings):
        suite = write_suite(cases, targets={"t": provider.target(**target or {})}, **settings)
        workspace.pin_baseline(suite, target="t", repeats=repeats)
        return suite

    return pin


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    """The address of a real Ollama server that has SmolLM2-135M as "smol"."""
    models = {"smol": "HuggingFaceTB/SmolLM2-135M-Instruct"}
    with serving(tmp_path_factory.mktemp("ollama"), models) as address:
        yield address
