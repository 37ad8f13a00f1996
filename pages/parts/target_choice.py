"""Chooses what to run on: one of the suite's targets, or a provider and a model."""

from dataclasses import dataclass

import streamlit as st

from slicewatch.model.errors import InputError
from slicewatch.model.suite import Suite
from slicewatch.store import providers, runs, settings
from slicewatch.store.database import Store


@dataclass(frozen=True)
class TargetChoice:
    store: Store
    name: str | None
    is_model: bool

    def confirmed(self) -> str:
        """The target's name. A model is remembered for suites that have not run yet."""
        if self.name is None:
            raise InputError(
                'Choose a model, or type its name. "Test connection" in Settings lists a '
                "provider's models."
            )
        if self.is_model:
            settings.put(self.store, settings.LAST_MODEL, self.name)
        return self.name


def choose_target(store: Store, suite: Suite, key: str, like_run: str = "") -> TargetChoice:
    """Starts on the target of `like_run`, or else of the suite's last run."""
    targets, known = list(suite.definition.targets), providers.every(store)
    last_model = settings.get(store, settings.LAST_MODEL, "")
    earlier = [runs.get(store, like_run)] if like_run else runs.newest_first(store, suite.name, 1)
    tried = [run.target for run in earlier]
    last = next(iter([*tried, *targets]), last_model)
    # A provider is written with its slash, so that a target may share its name.
    options = [*targets, *(f"{name}/" for name in known)]
    wanted = last if last in targets else last.partition("/")[0] + "/"
    chosen = st.selectbox(
        "Target or provider" if targets else "Provider",
        options,
        options.index(wanted) if wanted in options else 0,
        format_func=lambda option: option if option in targets else option[:-1],
        key=f"{key}-target-{suite.name}",
    )
    if chosen in targets:
        return TargetChoice(store, chosen, is_model=False)
    used = [name.removeprefix(chosen) for name in (last, last_model) if name.startswith(chosen)]
    models = list(dict.fromkeys([*used, *providers.known_models(store, known[chosen[:-1]])]))
    model = st.selectbox(
        "Model",
        models,
        0 if used or len(models) == 1 else None,
        accept_new_options=True,
        placeholder="Choose or type one",
        key=f"{key}-model-{suite.name}-{chosen}",
    )
    return TargetChoice(store, chosen + model.strip() if model else None, is_model=True)
