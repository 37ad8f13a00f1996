"""Content addresses: SHA-256 over RFC 8785 JSON, and the manifest of those behind a run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import rfc8785

from slicewatch.model.errors import InputError

_encode = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, sort_keys=True, separators=(",", ":")
).encode
#: What an answer depends on. The other two parts say how it is judged.
SYSTEM_PARTS = ("model", "prompt", "retrieval", "tools")
PARTS = (*SYSTEM_PARTS, "judge", "dataset")
#: In the document behind `judge`, the key of the suite's `user`. No metric can have this name.
USER = "(user)"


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


@dataclass(frozen=True)
class Manifest:
    model: str
    prompt: str
    retrieval: str
    judge: str
    dataset: str

    def moved_since(self, earlier: "Manifest") -> list[str]:
        return moved_between(vars(earlier), vars(self))


@dataclass(frozen=True)
class AgentManifest(Manifest):
    """Of a target that has tools."""

    tools: str


def manifest_of(hashes: Mapping[str, str]) -> Manifest:
    return AgentManifest(**hashes) if "tools" in hashes else Manifest(**hashes)


def moved_between(earlier: Mapping[str, str], later: Mapping[str, str]) -> list[str]:
    return [part for part in PARTS if earlier.get(part) != later.get(part)]


def system_of(hashes: Mapping[str, str]) -> dict[str, str]:
    return {part: hashes[part] for part in SYSTEM_PARTS if part in hashes}
