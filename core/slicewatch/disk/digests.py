"""The hashes of files and folders."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from slicewatch.disk.files import is_held, refuse
from slicewatch.disk.home import home
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest

_WORTH_REMEMBERING_BYTES = 2**24


def digest_path(path: Path) -> str:
    """The hash of a file's bytes, or of a folder's files and their names."""
    if not path.is_dir():
        return _digest_file(path)
    return digest(
        {file.relative_to(path).as_posix(): _digest_file(file) for file in files_in(path)}
    )


def files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Through links too, as whoever loads the folder goes. Dot-files and the store are left out."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Correct the path in the suite.") from None
    for entry in filterfalse(is_held, entries):
        if entry.is_dir():
            yield from files_in(entry, above | {real})
        elif entry.is_file():
            yield entry


def _digest_file(path: Path) -> str:
    refuse(path)
    try:
        facts = path.stat()
        note = _note_on(path, facts) if facts.st_size >= _WORTH_REMEMBERING_BYTES else None
        if note and note.is_file() and len(known := note.read_text()) == 64:
            return known
        with path.open("rb") as file:
            sha = hashlib.file_digest(file, "sha256").hexdigest()
        if note:
            with suppress(OSError):  # it is only read again next time
                note.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                note.write_text(sha)
        return sha
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Correct the path in the suite.") from None


def _note_on(path: Path, facts: os.stat_result) -> Path:
    """Where a large file's hash is kept. Any write moves ctime, which no program can set back."""
    state = path.resolve(), facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
    return home() / "hashes" / hashlib.sha256(ascii(state).encode()).hexdigest()
