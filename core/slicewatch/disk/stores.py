"""The store files that SQLite has open here.

Closing any other descriptor of such a file drops all of the process's locks on it, after which
another process may damage it. So nothing else of ours opens them.
"""

from pathlib import Path

from slicewatch.model.errors import InputError

_held: set[Path] = set()


def hold(path: Path) -> None:
    _held.update(Path(f"{path.resolve()}{ending}") for ending in ("", "-wal", "-shm", "-runs"))


def is_held(path: Path) -> bool:
    return bool(_held) and path.resolve() in _held


def refuse(path: Path) -> None:
    if is_held(path):
        raise InputError(f"{path} is the store itself. Name another file.")
