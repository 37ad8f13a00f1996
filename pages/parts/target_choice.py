"""Chooses what to run on: one of the suite's targets, or a provider and a model."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from pages.parts import address
from slicewatch import admin, runs, store
from slicewatch.context import Context
from slicewatch.model.errors import InputError
from slicewatch.model.suite import Suite


@dataclass(frozen=True)
class TargetChoice:
    ctx: Context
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
            admin.api.remember_model(self.ctx, self.name)
        return self.name


def choose_target(ctx: Context, suite: Suite, key: str) -> TargetChoice:
    """Starts on the target of the suite's last run."""
    targets, known = list(suite.definition.targets), store.providers.every(ctx)
    last_model = admin.api.last_model(ctx)
    tried = [run.target for run in runs.api.newest_first(ctx, suite.name, 1)]
    last = next(iter([*tried, *targets]), last_model)
    # A provider is written with its slash, so that a target may share its name.
    options = [*targets, *(f"{name}/" for name in known)]
    wanted = last if last in targets else last.partition("/")[0] + "/"
    chosen = st.selectbox(
        "Target or provider" if targets else "Provider",
        options,
        options.index(wanted) if wanted in options else 0,
        format_func=address.told_apart({e: e if e in targets else e[:-1] for e in options}),
        key=f"{key}-target-{suite.name}",
    )
    if chosen in targets:
        return TargetChoice(ctx, chosen, is_model=False)
    used = [name.removeprefix(chosen) for name in (last, last_model) if name.startswith(chosen)]
    models = list(dict.fromkeys([*used, *store.providers.known_models(ctx, known[chosen[:-1]])]))
    model = st.selectbox(
        "Model",
        models,
        0 if used or len(models) == 1 else None,
        accept_new_options=True,
        placeholder="Choose or type one",
        key=f"{key}-model-{suite.name}-{chosen}",
    )
    return TargetChoice(ctx, chosen + model.strip() if model else None, is_model=True)


def models_for(ctx: Context, suite: Suite) -> list[str]:
    """As PROVIDER/MODEL, with those that the suite last ran on first."""
    tried = (run.target for run in runs.api.newest_first(ctx, suite.name, 20))
    return list(dict.fromkeys([*(name for name in tried if "/" in name), *known_models(ctx)]))


def known_models(ctx: Context) -> list[str]:
    return [
        f"{name}/{model}"
        for name, each in store.providers.every(ctx).items()
        for model in store.providers.known_models(ctx, each)
    ]


def targets_and_models(ctx: Context, suite: Suite) -> list[str]:
    """Of the suite's targets, only those that are sent a prompt."""
    own = [name for name, spec in suite.definition.targets.items() if spec.takes_messages]
    return list(dict.fromkeys([*own, *models_for(ctx, suite)]))


def choose_model(ctx: Context, suite: Suite, key: str) -> Callable[[], str]:
    """A model that helps, and is not tested. What it returns raises if none is chosen."""
    options = targets_and_models(ctx, suite)
    name = st.selectbox(
        "Model",
        options,
        0 if options else None,
        accept_new_options=True,
        placeholder="Choose, or type provider/model",
        key=f"{key}-helper-{suite.name}",
    )
    return TargetChoice(ctx, name and name.strip(), is_model=False).confirmed
