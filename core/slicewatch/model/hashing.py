"""Content addresses: SHA-256 over RFC 8785 JSON, so layout and key order change no hash."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import rfc8785

from slicewatch.model.errors import InputError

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
