import gc
import os
import shutil
import subprocess

import pytest
from hypothesis import settings

from slicewatch import Workspace
from tests.support.files import write_suite
from tests.support.postgres import new_database, postgres
from tests.support.programs import answers, free_port, program, running, wait_until
from tests.support.provider import Provider
from tests.support.script import Script

# Tests run side by side, and threads that wait for each other on busy cores only slow them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(50_000)  # as the server does

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

CHATML = '''FROM .
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop "<|im_end|>"
PARAMETER num_thread 1
'''


def pytest_collection_modifyitems(items):
    """The slowest first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: "page" not in item.fixturenames)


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
    executable = program("ollama")
    from huggingface_hub import snapshot_download

    home = tmp_path_factory.mktemp("ollama")
    download = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        allow_patterns=["*.json", "merges.txt", "model.safetensors"],
    )
    model = shutil.copytree(download, home / "model")
    (model / "Modelfile").write_text(CHATML)
    host = f"127.0.0.1:{free_port()}"
    env = os.environ | {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    with (
        (home / "log").open("w") as log,
        running([executable, "serve"], env=env, stdout=log, stderr=log),
    ):
        wait_until(lambda: answers(f"http://{host}/api/tags"))
        create = [executable, "create", "smol", "-q", "q8_0"]
        subprocess.run(create, cwd=model, env=env, check=True, stdout=log, stderr=log)
        yield f"http://{host}"
    shutil.rmtree(home)
