"""Edits to a stored suite's gate settings."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from slicewatch.gate.edits.acceptance import of_saved_thresholds
from slicewatch.model.actor import writes
from slicewatch.model.errors import EditConflict, InputError
from slicewatch.model.gate_settings import GateSettings, spread_over, with_user_drops
from slicewatch.model.phrases import suggest
from slicewatch.model.spec import checked
from slicewatch.model.suite import Suite
from slicewatch.store import suites
from slicewatch.store.database import Store


def changed(
    suite: Suite, settings: GateSettings, values: Mapping[str, Any], slice_name: str | None = None
) -> GateSettings:
    """A name is a key under `gate`, or one such as "max_drop.task". None unsets it."""
    if slice_name is not None and slice_name not in suite.slices:
        advice = suggest(slice_name, suite.slices, "Slices")
        raise InputError(f'No case is in the slice "{slice_name}". {advice}')
    others = suite.definition.other_dimensions
    whole = settings.written_for(others)
    section = whole.setdefault("slices", {}).setdefault(slice_name, {}) if slice_name else whole
    for name, value in values.items():
        group, dot, inner = name.partition(".")
        if dot and not isinstance(section.setdefault(group, {}), dict):
            raise InputError(f'"{group}" has no parts. Write {group}=VALUE.')
        holder, key = (section[group], inner) if dot else (section, name)
        holder[key] = {} if value is None and key in ("max_drop", "slices") else value
    found = checked(GateSettings, **spread_over(with_user_drops(whole, others), others))
    if stray := suite.definition.model_copy(update={"gate": found}).stray_limit():
        raise InputError(stray[1])
    kept = {name: each for name, each in found.slices.items() if each.document()}
    return found.model_copy(update={"slices": kept})


@writes
def save(
    store: Store, name: str, settings: GateSettings, editing: GateSettings | None = None
) -> Suite:
    """Saving accepts them. `editing` is the settings as the user last saw them."""

    def change(suite: Suite) -> Suite:
        if editing and suite.definition.gate != editing:
            raise EditConflict("Someone else changed these thresholds meanwhile. Look again.")
        return replace(suite, definition=suite.definition.model_copy(update={"gate": settings}))

    return suites.edit(store, name, change, accepted=partial(of_saved_thresholds, store.actor.name))
