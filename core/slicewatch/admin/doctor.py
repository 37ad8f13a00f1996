"""Looks for whatever would make the next run fail. It asks no model for an answer."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from slicewatch.model import limits
from slicewatch.model.environment import Provider, built_in_providers
from slicewatch.model.errors import InputError, SlicewatchError, remedy
from slicewatch.model.messages import explained
from slicewatch.model.phrases import count, joined, listing, suggest
from slicewatch.plugins import SCORERS, TARGETS, TRACE_FORMATS
from slicewatch.providers.catalogue import list_models
from slicewatch.receipts import envelope, verification
from slicewatch.receipts.envelope import Envelope
from slicewatch.receipts.verification import Trusted
from slicewatch.runs.plan import SuiteSource, plan_run
from slicewatch.scorers import local_models
from slicewatch.store import (
    alerts,
    audit_log,
    backups,
    caches,
    leftovers,
    providers,
    receipts,
    suites,
    vault,
)
from slicewatch.store.database import Store
from slicewatch.store.location import Location
from slicewatch.suites.sources import stored_suite
from slicewatch.targets.model import ModelTarget

_LEAST_FREE_MIB = 100


@dataclass(frozen=True)
class Check:
    subject: str
    status: Literal["ok", "failed"]
    detail: str


def examine(of: Store, extra: Callable[[], list[SuiteSource]] = list) -> Iterator[Check]:
    """`extra` gives suites that may not be stored."""
    store, location = None, of.location
    try:
        store = of.open() if location.may_exist else None
    except SlicewatchError as error:
        yield Check("store", "failed", explained(error))
        return
    yield _checked("store", partial(_store, store, location))
    yield _checked("signing key", _signing_key)
    if left := leftovers.remove_partial_files(location):
        said = (
            f"A killed backup or restore had left {joined(list(map(str, left)))}. It is gone now."
        )
        yield Check("partial copies", "ok", said)
    if store:
        yield _checked("receipts and audit log", partial(_records, store))
        yield _checked("alerts", partial(_alerts, store))
    known = providers.every(store) if store else built_in_providers()
    for provider in known.values():
        if provider.saved or provider.key_source:
            yield _checked(f"provider {provider.name}", partial(_provider, provider))
    yield _checked("local models", partial(_local_models, store))
    for kinds in (SCORERS, TARGETS, TRACE_FORMATS):
        working, flaws = kinds.loaded()
        yield from (Check("plugin", "failed", flaw) for flaw in flaws)
        yield from (Check("plugin", "ok", name) for name in working if name in kinds.installed)
    sources = {source.suite.name: source for source in extra()}
    for name in suites.names(store) if store else ():
        try:
            if store and name not in sources:
                sources[name] = stored_suite(store, name)
        except SlicewatchError as error:
            yield Check(f"suite {name}", "failed", explained(error))
    for name, source in sources.items():
        for target in source.suite.definition.targets:
            yield _checked(f"{name} on {target}", partial(_target, source, target))


def _checked(subject: str, check: Callable[[], str]) -> Check:
    try:
        return Check(subject, "ok", check())
    except SlicewatchError as error:
        return Check(subject, "failed", explained(error))


def _store(store: Store | None, location: Location) -> str:
    if store is None:
        return f"There is none yet. The first run makes {location}."
    if flaws := backups.flaws(store):
        raise InputError(f"{location} is damaged ({listing(flaws, 3)}). Restore a backup.")
    if why := store.finish_erasing():
        raise InputError(f"Erased bytes are still in its files. {why}")
    if not store.file:
        return f"{location} answers, and is up to date."
    free = shutil.disk_usage(store.file.path).free // limits.MIB
    if free < _LEAST_FREE_MIB:
        raise InputError(f"Its disk has {free} MiB left. Free some space.")
    return f"{location} is whole{' and encrypted' * bool(store.file.key)}; {free:,} MiB are free."


def _signing_key() -> str:
    key = envelope.own_key()
    return (
        f"Its id is {envelope.key_id(key.public_key())[:16]}."
        if key
        else "The first gate makes one."
    )


def _records(store: Store) -> str:
    if flaws := audit_log.checked(store)[1]:
        raise InputError(f"{flaws[0]} Restore a backup.")
    key = envelope.own_key()
    envelopes = [Envelope.read(each) for each in receipts.envelopes(store)]
    signers = {signer for each in envelopes if each for signer, _ in each.signatures}
    if key is None or signers != {envelope.key_id(key.public_key())}:
        others = " Other keys signed receipts, which only those keys verify." * bool(signers)
        return f"The audit log is whole.{others}"
    found = verification.verify_store(store, Trusted([key.public_key()]))
    if not found.valid:
        raise InputError(f"{found.problems[0]} Restore a backup.")
    return " ".join(found.checked)


def _alerts(store: Store) -> str:
    channels = alerts.channels(store)
    for channel in channels:
        vault.unseal(channel.sealed, channel.host)
    if failing := sorted({each.channel for each, _ in alerts.undelivered(store) if each.error}):
        raise InputError(
            f"Alerts have not reached {joined(failing)}.", remedy("see", command="alerts list")
        )
    return f"{count(len(channels), 'channel')}, and no delivery is failing."


def _provider(provider: Provider) -> str:
    models = count(len(list_models(provider)), "model")
    return f"{provider.address} has {models}. Key: {provider.key_source or 'none'}."


def _local_models(store: Store | None) -> str:
    if find_spec("sentence_transformers") is None:
        return 'Not installed. The cosine scorer and the nli judge need pip install ".[local]".'
    from huggingface_hub import try_to_load_from_cache

    chosen = caches.chosen_model(store) if store else local_models.DEFAULT_MODEL
    hub_name = chosen if "/" in chosen else f"sentence-transformers/{chosen}"
    if not Path(chosen).is_absolute() and not try_to_load_from_cache(hub_name, "config.json"):
        return f"{chosen} is not here yet. The first cosine score downloads it."
    local_models.load_embedder(*local_models.locate(chosen, Path.cwd()))
    return f"{chosen} loads."


def _target(source: SuiteSource, name: str) -> str:
    plan = plan_run(source, name)
    plan.check()
    if not isinstance(plan.target, ModelTarget) or (listed := plan.target.listed_models()) is None:
        return "Its files, keys and scorers are in order."
    model = plan.target.model
    if plan.target.provider == "ollama" and not {model, f"{model}:latest"} & set(listed):
        raise InputError(f'Ollama has no "{model}". Pull it. {suggest(model, listed, "Models")}')
    return "Its server answers, and its files, keys and scorers are in order."
