"""Providers: where a model is served, with which key and within which limits."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator

ProviderKind = Literal["ollama", "anthropic", "openai", "gemini", "openai-compatible"]


def _check_address(address: str) -> str:
    parts = urlsplit(address.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a full address, such as http://127.0.0.1:8000/v1.")
    if parts.username or parts.password or parts.query:
        raise ValueError("an address holds no key or query. Give the key separately.")
    return parts.geturl().rstrip("/")


def _check_variable(name: str) -> str:
    # The value is not repeated in the message, since it may be a key pasted by mistake.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("write the name of an environment variable, never the key itself.")
    return name


Address = Annotated[str, AfterValidator(_check_address)]
KeyVariable = Annotated[str, AfterValidator(_check_variable)]


@dataclass(frozen=True)
class ProviderDefaults:
    """What holds for a kind of provider unless the user says otherwise."""

    label: str
    #: The prefix of its models in a suite file.
    route: str
    address: str
    address_variable: str | None = None
    key_variable: str | None = None
    concurrency: int = 16


KINDS: dict[ProviderKind, ProviderDefaults] = {
    # Ollama queues what it can't serve at once, and the queue would count as latency.
    "ollama": ProviderDefaults(
        "Ollama", "ollama", "http://localhost:11434", "OLLAMA_API_BASE", None, 1
    ),
    "anthropic": ProviderDefaults(
        "Anthropic",
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY",
    ),
    "openai": ProviderDefaults(
        "OpenAI", "openai", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"
    ),
    "gemini": ProviderDefaults(
        "Gemini",
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        "GEMINI_API_BASE",
        "GEMINI_API_KEY",
    ),
    "openai-compatible": ProviderDefaults(
        "OpenAI-compatible", "openai", "http://localhost:1234/v1"
    ),
}


@dataclass(frozen=True)
class Provider:
    name: str
    kind: ProviderKind
    address: str
    concurrency: int
    per_minute: int | None = None
    saved: bool = False
    #: Decrypts the key that was saved for this address, if there is one.
    saved_key: Callable[[], str] | None = field(default=None, repr=False, compare=False)
    #: Seconds to wait for an answer, for targets that name none.
    timeout: int | None = None

    @property
    def defaults(self) -> ProviderDefaults:
        return KINDS[self.kind]

    @property
    def key_variable(self) -> str | None:
        """The environment's key never goes to an address that was typed into Settings."""
        typed_in = self.saved and self.address != _address_in_environment(self.defaults)
        return None if typed_in else self.defaults.key_variable

    @property
    def key_source(self) -> str | None:
        if self.saved_key:
            return "saved"
        return self.key_variable if key_in(self.key_variable) else None

    def key(self) -> str | None:
        return self.saved_key() if self.saved_key else key_in(self.key_variable)


def built_in_providers() -> dict[str, Provider]:
    return {
        kind: Provider(kind, kind, _address_in_environment(usual), usual.concurrency)
        for kind, usual in KINDS.items()
        if kind != "openai-compatible"
    }


def key_in(variable: str | None) -> str | None:
    return os.environ.get(variable or "", "").strip() or None


def _address_in_environment(usual: ProviderDefaults) -> str:
    return os.environ.get(usual.address_variable or "", "").rstrip("/") or usual.address


@dataclass(frozen=True)
class Environment:
    """What a suite needs from the place where it runs."""

    #: What the suite's paths are relative to.
    folder: Path
    providers: Mapping[str, Provider] = field(default_factory=built_in_providers)
    #: Where processes share their providers' limits.
    lock_folder: Path | None = None
    #: The cosine scorer's model, if Settings names one.
    embedder: str | None = None
    #: The specs of the judges that scorers may name.
    judges: Mapping[str, Any] = field(default_factory=dict)
    #: Where the suite's functions run, if its target names no Python of its own.
    interpreter: str | None = None
    #: Gives a stored image or PDF by its hash.
    stored_file: Callable[[str], bytes | None] = field(default=lambda _: None, compare=False)
