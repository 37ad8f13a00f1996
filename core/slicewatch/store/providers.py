"""Saved providers."""

import re
from functools import partial
from pathlib import Path

from pydantic import Field, field_validator
from sqlmodel import select

from slicewatch.model import limits
from slicewatch.model.actor import reads, writes
from slicewatch.model.environment import (
    KINDS,
    Address,
    Environment,
    Provider,
    ProviderKind,
    built_in_providers,
)
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.phrases import suggest
from slicewatch.model.spec import Spec, checked
from slicewatch.providers.failures import sendable
from slicewatch.store import attachments, audit_log, settings
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import ProviderRow

_TAKEN_NAMES = ("python", "recorded", "http")


class _Entry(Spec):
    name: str
    kind: ProviderKind
    address: Address
    concurrency: int = Field(ge=1, le=limits.CONCURRENCY)
    per_minute: int | None = Field(ge=1)
    timeout: int | None = Field(ge=1, le=limits.TIMEOUT_SECONDS)

    @field_validator("name")
    @classmethod
    def _can_prefix_a_model(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name) or name in _TAKEN_NAMES:
            raise ValueError(
                f"use up to 40 small letters, digits or hyphens; not {', '.join(_TAKEN_NAMES)}."
            )
        return name


@reads
def every(store: Store) -> dict[str, Provider]:
    """The saved providers, then the built-in ones that none replaces."""
    rows = store.rows(select(ProviderRow).order_by(ProviderRow.name))
    saved = {row.name: _as_provider(row) for row in rows}
    return saved | {name: each for name, each in built_in_providers().items() if name not in saved}


def get(store: Store, name: str) -> Provider:
    known = every(store)
    if name not in known:
        raise InputError(f'There is no provider "{name}". {suggest(name, known, "Providers")}')
    return known[name]


def env(store: Store | None, folder: Path) -> Environment:
    if store is None:
        return Environment(folder)
    embedder, stored = settings.get(store, settings.EMBEDDER), partial(attachments.get, store)
    return Environment(
        folder, every(store), store.location.work_folder, embedder, stored_file=stored
    )


@writes
def save(
    store: Store,
    name: str,
    kind: str | None = None,
    address: str | None = None,
    key: str | None = None,
    concurrency: int | None = None,
    per_minute: int | None = None,
    timeout: int | None = None,
) -> Provider:
    """What is None stays as it was. An empty key, or a limit of 0, removes that.

    A new address drops the old key, which was meant for another server.
    """
    before = every(store).get(name)
    kind = kind or (before.kind if before else "openai-compatible")
    if kind not in KINDS:
        raise InputError(f'Unknown kind of provider "{kind}". {suggest(kind, KINDS, "Kinds")}')
    if before and before.kind != kind:
        raise InputError(
            f'"{name}" is already a provider of the kind {before.kind}. Choose another name.'
        )
    usual = before or KINDS[kind]
    rate = before.per_minute if before and per_minute is None else per_minute
    entry = checked(
        _Entry,
        name=name,
        kind=kind,
        address=address or usual.address,
        concurrency=usual.concurrency if concurrency is None else concurrency,
        per_minute=rate or None,
        timeout=before.timeout if before and timeout is None else timeout or None,
    )
    sealed = _seal(sendable(key.strip()), entry.address) if key and key.strip() else None
    with store.writing() as session:
        old = session.get(ProviderRow, name)
        if key is None and old and old.address == entry.address:
            sealed = old.sealed_key
        session.merge(ProviderRow(**entry.model_dump(), sealed_key=sealed))
        audit_log.note_setting(session, "provider", name, "Saved")
    return get(store, name)


@writes
def remove(store: Store, name: str) -> None:
    with store.writing() as session:
        row = session.get(ProviderRow, name)
        if row is None:
            raise InputError(
                f'No provider "{name}" is saved.', remedy("see", command="providers list")
            )
        session.delete(row)
        audit_log.note_setting(session, "provider", name, "Removed")


@writes
def test_connection(store: Store, name: str) -> list[str]:
    """Returns the provider's models, and remembers them for the model menus."""
    from slicewatch.providers.catalogue import list_models

    provider = get(store, name)
    models = list_models(provider)
    settings.put(store, _models_setting(provider), models)
    return models


@reads
def known_models(store: Store, provider: Provider) -> list[str]:
    return list(settings.get(store, _models_setting(provider), []))


def _models_setting(provider: Provider) -> str:
    return f"models at {provider.address}"


def _as_provider(row: ProviderRow) -> Provider:
    key = partial(_unseal, row.sealed_key, row.address) if row.sealed_key else None
    return Provider(**row.model_dump(exclude={"sealed_key"}), saved=True, saved_key=key)


# The vault's libraries are slow to import, and most commands never need a saved key.
def _seal(key: str, address: str) -> bytes:
    from slicewatch.store import vault

    return vault.seal(key, address)


def _unseal(sealed: bytes, address: str) -> str:
    from slicewatch.store import vault

    return vault.unseal(sealed, address)


@reads
def loss_of_saving(store: Store, name: str, address: str | None, *, has_key: bool) -> str | None:
    """What a saved provider would lose, in a sentence."""
    row = (
        store.first(select(ProviderRow).where(ProviderRow.name == name))
        if store.if_it_exists
        else None
    )
    if row and address and address.strip().rstrip("/") != row.address:
        also = ", and drops its key" * bool(row.sealed_key)
        return f'"{name}" is at {row.address}. This replaces that{also}.'
    return (
        f'This replaces the saved key of "{name}".' if row and row.sealed_key and has_key else None
    )
