"""promptfoo's providers as targets."""

import re
from typing import Any

from slicewatch.suites.promptfoo.assertions import NoEquivalent
from slicewatch.suites.promptfoo.left_out import LeftOut

_ROUTES = {
    **{name: name for name in ("openai", "anthropic", "ollama", "mistral", "groq", "deepseek")},
    **{name: name for name in ("openrouter", "xai", "cohere", "perplexity", "cerebras", "bedrock")},
    "google": "gemini",
    "togetherai": "together_ai",
    "vertex": "vertex_ai",
}
_CHAT_APIS = re.compile(r"^(chat|messages|responses|completion):")
_OTHER_APIS = re.compile(r"(assistant|embeddings?|image|realtime|moderation|agents|video):")
_SETTINGS = {
    **{name: name for name in ("temperature", "max_tokens", "top_p", "seed")},
    **dict.fromkeys(["max_completion_tokens", "maxOutputTokens", "num_predict"], "max_tokens"),
    "topP": "top_p",
}
#: They say where a key goes, so they come only from a file on this machine.
_CONNECTION = {"apiBaseUrl": "api_base", "apiKeyEnvar": "api_key_env"}
_PARAMS = ("stop", "response_format", "reasoning_effort", "frequency_penalty", "presence_penalty")
_FROM_ENVIRONMENT = r"\{\{ *env\.(\w+) *\}\}"
_JSON_PATH = re.compile(r"json((?:\.\w+|\[\d+\])+)")


def as_target(written: Any, left_out: LeftOut, *, is_own_file: bool) -> tuple[str, dict[str, Any]]:
    """Its name and settings. An HTTP one still holds promptfoo's {{prompt}}."""
    provider: dict[str, Any] = {"id": written} if isinstance(written, str) else dict(written)
    if "id" not in provider and len(provider) == 1:
        ((name, rest),) = provider.items()
        provider = {**(rest or {}), "id": name}
    name, config = str(provider["id"]), dict(provider.get("config") or {})
    kind, _, model = name.partition(":")
    if kind in ("http", "https") and is_own_file:
        name, target = "app", _http(name, config)
    elif kind in _ROUTES and model and not _OTHER_APIS.match(model):
        name = _CHAT_APIS.sub("", model)
        known = _SETTINGS | (_CONNECTION if is_own_file else {})
        if config.keys() & _CONNECTION.keys() - known.keys():
            raise NoEquivalent(
                'A provider with its own address or key needs "suite from-promptfoo"'
            )
        target = {"model": f"{_ROUTES[kind]}/{name}"}
        target |= {known[key]: config.pop(key) for key in list(config) if key in known}
        if params := {key: config.pop(key) for key in _PARAMS if key in config}:
            target["params"] = params
    else:
        raise NoEquivalent(f'A "{kind[:40]}" provider is not imported; write it as a target')
    for key in [*config, *provider.keys() - {"id", "label", "config"}]:
        advice = "is never copied; use api_key_env" if key == "apiKey" else "has no equivalent"
        left_out.add(name, f'A provider\'s "{key}" {advice}')
    return str(provider.get("label") or name), target


def _http(name: str, config: dict[str, Any]) -> dict[str, Any]:
    path = _JSON_PATH.fullmatch(transform := str(config.pop("transformResponse", "")))
    if transform and not path:
        raise NoEquivalent("An HTTP provider whose transformResponse is code is not imported")
    key: dict[str, Any] = {}
    for header, value in (config.pop("headers", None) or {}).items():
        scheme = "Bearer " if header.lower() == "authorization" else ""
        if not key and (found := re.fullmatch(scheme + _FROM_ENVIRONMENT, str(value))):
            key = {"key_header": header, "api_key_env": found[1]}
        elif header.lower() != "content-type":
            config[f"header {header}"] = ""
    request = {
        "url": config.pop("url", name),
        "method": str(config.pop("method", "POST")).upper(),
        "body": config.pop("body", None),
        "output": path and ".".join(re.findall(r"\w+", path[1])),
    }
    return {"http": request, **key}
