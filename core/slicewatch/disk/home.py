"""The folder for one user's keys."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock

from slicewatch.model.errors import InputError


def home() -> Path:
    named = os.environ.get("SLICEWATCH_HOME")
    return Path(named or platformdirs.user_config_dir("slicewatch")).expanduser()


def read_secret(name: str) -> str | None:
    file = home() / name
    if not file.is_file():
        return None
    if os.name == "posix" and file.stat().st_mode & 0o077:
        raise InputError(f"Others can read {file}. Run: chmod 600 {file}")
    return file.read_text().strip()


@contextmanager
def creating_a_secret() -> Iterator[None]:
    """Two processes that start together must end up with the same one."""
    try:
        home().mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(home() / "keys.lock"):
            yield
    except OSError as error:
        raise InputError(
            f"{home()}: {error.strerror}. Set SLICEWATCH_HOME to a folder that you can write."
        ) from None


def write_secret(name: str, secret: str) -> None:
    partial = home() / f"{name}.partial"
    partial.touch(mode=0o600)
    partial.write_text(secret)
    partial.replace(home() / name)
