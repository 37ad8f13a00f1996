"""Settings: models, schedules, alerts, API tokens, the store, and erasing from it."""

from pages.parts import address
from pages.parts.connection import current_context
from pages.parts.settings import (
    show_channels,
    show_embeddings,
    show_erasure,
    show_providers,
    show_schedules,
    show_store,
    show_tokens,
)

_VIEWS = {
    "providers": ("Providers", [show_providers, show_embeddings]),
    "schedules": ("Schedules", [show_schedules]),
    "alerts": ("Alerts", [show_channels]),
    "tokens": ("API tokens", [show_tokens]),
    "store": ("Store", [show_store]),
    "cleanup": ("Clean up", [show_erasure]),
}

_view = address.switch("Show", "view", {name: label for name, (label, _) in _VIEWS.items()})
for _show in _VIEWS[_view][1]:
    _show(current_context())
