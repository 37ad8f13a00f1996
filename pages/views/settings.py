"""Settings: models, schedules, alerts, API tokens, the store, and erasing from it."""

from pages.parts import address, settings
from pages.parts.connection import current_context

_VIEWS = {
    "providers": ("Providers", [settings.show_providers, settings.show_embeddings]),
    "schedules": ("Schedules", [settings.show_schedules]),
    "alerts": ("Alerts", [settings.show_channels]),
    "tokens": ("API tokens", [settings.show_tokens]),
    "store": ("Store", [settings.show_store]),
    "cleanup": ("Clean up", [settings.show_erasure]),
}

_view = address.switch("Show", "view", {name: label for name, (label, _) in _VIEWS.items()})
for _show in _VIEWS[_view][1]:
    _show(current_context())
