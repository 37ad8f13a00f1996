"""Settings: models, schedules, alerts, API tokens, the store, and erasing from it."""

from pages.parts import address
from pages.parts.connection import current_context
from pages.parts.settings.alert_view import show_channels
from pages.parts.settings.erasure_view import show_erasure
from pages.parts.settings.model_view import show_embeddings, show_providers
from pages.parts.settings.schedule_view import show_schedules
from pages.parts.settings.store_view import show_store
from pages.parts.settings.token_view import show_tokens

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
