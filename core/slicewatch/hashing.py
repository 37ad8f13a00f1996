"""Content addresses: SHA-256 over RFC 8785 JSON, so layout and key order change no hash."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import rfc8785

from slicewatch.errors import InputError


@dataclass(frozen=True)
class Version:
    """An immutable document under its hash."""

    sha: str
    body: str

    @classmethod
    def of(cls, document: Any) -> Self:
        try:
            canonical = rfc8785.dumps(document)
        except rfc8785.CanonicalizationError as error:
            raise InputError(f"A value can't be stored as JSON: {error}. Quote it.") from None
        return cls(hashlib.sha256(canonical).hexdigest(), canonical.decode())


def digest(document: Any) -> str:
    return Version.of(document).sha


def digest_path(path: Path) -> str:
    """The hash of a file's bytes, or of a folder's files and their names, dot-files aside."""
    if not path.is_dir():
        return _digest_file(path)
    names = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
    visible = [name for name in names if not any(part[0] == "." for part in name.parts)]
    return digest({name.as_posix(): _digest_file(path / name) for name in visible})


def _digest_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Correct the path in the suite.") from None
