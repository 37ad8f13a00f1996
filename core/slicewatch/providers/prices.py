"""Models' listed prices and traits, from the table that litellm ships."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from slicewatch.model.target import Price

_RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cached_input": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}


@cache
def _table() -> dict[str, Any]:
    """Read as a file, since importing litellm takes seconds."""
    package = find_spec("litellm")
    assert package
    file = Path(str(package.origin)).with_name("model_prices_and_context_window_backup.json")
    return dict(json.loads(file.read_bytes()))


def listing_of(provider: str, model: str) -> dict[str, Any]:
    """Empty for a model that it does not know."""
    names = (f"{provider}/{model}", model, *([] if provider else [model.partition("/")[2]]))
    return next(filter(None, map(_table().get, names)), {})


@cache
def listed_price(provider: str, model: str) -> Price | None:
    listed = listing_of(provider, model)
    rates = {name: listed[key] * 1e6 for name, key in _RATES.items() if listed.get(key) is not None}
    return Price(**rates) if {"input", "output"} <= rates.keys() else None
