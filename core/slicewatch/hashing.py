"""Content addresses: SHA-256 over RFC 8785 JSON, so layout and key order change no hash."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import rfc8785

from slicewatch.errors import InputError
from slicewatch.home import home

_WORTH_REMEMBERING_BYTES = 2**24
_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, sort_keys=True, separators=(",", ":")
).encode


@dataclass(frozen=True, slots=True)
class Version:
    """An immutable document under its hash."""

    sha: str
    body: str

    @classmethod
    def of(cls, document: Any) -> Self:
        try:
            canonical = (
                _encode(document).encode() if _is_plain(document) else rfc8785.dumps(document)
            )
        except (rfc8785.CanonicalizationError, UnicodeEncodeError) as error:
            raise InputError(f"A value can't be stored as JSON: {error}. Quote it.") from None
        return cls(hashlib.sha256(canonical).hexdigest(), canonical.decode())


def _is_plain(value: Any) -> bool:
    """Without numbers and keys beyond ASCII, json writes what RFC 8785 does, many times quicker."""
    kind = type(value)
    if kind is dict:
        for key in value:
            if type(key) is not str or not key.isascii():
                return False
        value = value.values()
    elif kind is not list and kind is not tuple:
        return kind is bool or value is None
    for each in value:  # noqa: SIM110 - a generator would double the time
        if type(each) is not str and not _is_plain(each):
            return False
    return True


def digest(document: Any) -> str:
    return Version.of(document).sha


def digest_path(path: Path) -> str:
    """The hash of a file's bytes, or of a folder's files and their names."""
    if not path.is_dir():
        return _digest_file(path)
    return digest(
        {file.relative_to(path).as_posix(): _digest_file(file) for file in files_in(path)}
    )


def files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Through links too, as whoever loads the folder goes. Dot-files are left out."""
    if (real := folder.resolve()) in above:
        return
    try:
        entries = sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Correct the path in the suite.") from None
    for entry in entries:
        if entry.is_dir():
            yield from files_in(entry, above | {real})
        elif entry.is_file():
            yield entry


def _digest_file(path: Path) -> str:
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
