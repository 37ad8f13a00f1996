"""Asks a provider for its models, which tests the address and the key at no cost."""

import httpx

from slicewatch.model.environment import Provider
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line
from slicewatch.model.redaction import redact
from slicewatch.providers import network
from slicewatch.providers.failures import sendable

_TIMEOUT_SECONDS = 10
# route -> path, the field with the list, the field with a model's name
_LISTS = {
    "ollama": ("/api/tags", "models", "name"),
    "anthropic": ("/v1/models?limit=1000", "data", "id"),
    "openai": ("/models", "data", "id"),
    "gemini": ("/models?pageSize=1000", "models", "name"),
}


def list_models(provider: Provider) -> list[str]:
    key = provider.key()
    if provider.defaults.key_variable and not key:
        variable = f", or set {provider.key_variable}" if provider.key_variable else ""
        raise InputError(f'"{provider.name}" has no key. Save one{variable}.')
    path, list_field, name_field = _LISTS[provider.defaults.route]
    try:
        response = httpx.get(
            provider.address + path,
            headers=_headers(provider, sendable(key)) if key else {},
            timeout=_TIMEOUT_SECONDS,
            **network.for_httpx(provider.address),
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(
            f"No answer from {provider.address} ({type(error).__name__}). Check the address and "
            "that the server is running."
        ) from None
    body = redact(response.text, [key])
    if response.status_code != 200:
        refused = response.status_code in (400, 401, 403)
        fix = "Check the key." if refused else "Check the address. Many end in /v1."
        raise InputError(
            f"{provider.address} said HTTP {response.status_code}: {one_line(body, 300)} {fix}"
        )
    try:
        models = response.json()[list_field] or []
        return sorted(redact(model[name_field], [key]).removeprefix("models/") for model in models)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{provider.address} answered, but not as {provider.defaults.label} does. Check the "
            "address; an OpenAI-compatible one usually ends in /v1."
        ) from None


def ollama_digest(address: str, model: str, key: str | None) -> str | None:
    """None if the server does not list one. The run's own calls will say what is wrong."""
    try:
        listed = httpx.get(
            f"{address}/api/tags",
            headers={"Authorization": f"Bearer {sendable(key)}"} if key else {},
            timeout=_TIMEOUT_SECONDS,
            **network.for_httpx(address),
        ).json()["models"]
        digests = {each["name"].lower().removesuffix(":latest"): each["digest"] for each in listed}
        return str(digests[model.lower().removesuffix(":latest")]).removeprefix("sha256:")
    except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _headers(provider: Provider, key: str) -> dict[str, str]:
    if provider.kind == "anthropic":
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}
    if provider.kind == "gemini":
        return {"x-goog-api-key": key}
    return {"Authorization": f"Bearer {key}"}
