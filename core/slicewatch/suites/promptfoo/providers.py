"""promptfoo's providers as targets."""

import json
import re
from typing import Any

from slicewatch.providers.prices import listing_of
from slicewatch.suites.promptfoo.assertions import LeftOut, NoEquivalent
from slicewatch.suites.promptfoo.code import Code, is_a_file

_ROUTES = {
    **{name: name for name in ("openai", "anthropic", "ollama", "mistral", "groq", "deepseek")},
    **{name: name for name in ("openrouter", "xai", "cohere", "perplexity", "cerebras", "bedrock")},
    "google": "gemini",
    "togetherai": "together_ai",
    "vertex": "vertex_ai",
}
_CHAT_APIS = re.compile(r"^(chat|messages|responses|converse):")
_OTHER_APIS = re.compile(
    r"(assistant|completion|embeddings?|image|realtime|live|moderation|agents?|video|transcription"
    r"|chatkit|codex(-[a-z]+)*|claude-agent-sdk|claude-code|kb|voice)(:|$)"
    r"|.*(embed|dall-e|whisper|imagen|-image|-tts|-realtime|sora-|veo-|-moderation)"
)
#: promptfoo sends these a temperature of 0 unless it is told otherwise, but no reasoning model.
_COLD = re.compile(
    r"(openai|anthropic|mistral|groq|deepseek|openrouter|xai|together_ai)/(?!o\d|gpt-[5-9])"
)
_TAKES_ONE = "supports_sampling_params"
_SETTINGS = {
    **{name: name for name in ("temperature", "max_tokens", "top_p", "seed")},
    **dict.fromkeys(
        ["max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict"],
        "max_tokens",
    ),
    "topP": "top_p",
}
#: They say where a key goes, so they come only from a file on this machine.
_CONNECTION = {"apiBaseUrl": "api_base", "apiKeyEnvar": "api_key_env"}
_PARAMS = (
    "stop",
    "response_format",
    "reasoning_effort",
    "frequency_penalty",
    "presence_penalty",
    "tool_choice",
)
_NOT_COPIED = re.compile(r"(?i)api.?key|secret|password|token\b|authorization|file://|\{\{")
_FROM_ENVIRONMENT = r"\{\{ *env\.(\w+) *\}\}"
_JSON_PATH = re.compile(r"json((?:\.\w+|\[\d+\])+)")


def as_target(
    written: Any, left_out: LeftOut, code: Code, *, is_own_file: bool
) -> tuple[str, dict[str, Any]]:
    """Its name and settings. An HTTP one still holds promptfoo's {{prompt}}."""
    provider: dict[str, Any] = {"id": written} if isinstance(written, str) else dict(written)
    if "id" not in provider:
        name, rest = next(iter(provider.items()), ("", None))
        if len(provider) != 1 or not isinstance(rest, dict | None):
            raise NoEquivalent("A provider without an id is not imported")
        provider = {**(rest or {}), "id": name}
    name, config = str(provider["id"]), dict(provider.get("config") or {})
    kind, _, model = name.partition(":")
    if kind in ("http", "https") and is_own_file:
        name, target = "app", _http(name, config)
    elif is_a_file(name):
        # A key is never copied, and nothing fills in a template.
        safe = [key for key in config if not _NOT_COPIED.search(f"{key} {config[key]}")]
        target = {"python": code.provider(name, {key: config.pop(key) for key in safe})}
        name = re.sub(r".*[/:](.+)\.py", r"\1", name).replace(":", "-")
    elif kind in _ROUTES and model and not _OTHER_APIS.match(model):
        name = _CHAT_APIS.sub("", model)
        known = _SETTINGS | (_CONNECTION if is_own_file else {})
        if config.keys() & _CONNECTION.keys() - known.keys():
            raise NoEquivalent(
                'A provider with its own address or key needs "suite from-promptfoo"'
            )
        target = {"model": f"{_ROUTES[kind]}/{name}"}
        target |= {"temperature": 0} if _is_sent_a_temperature(target["model"]) else {}
        if isinstance(tools := config.get("tools"), list) and all(map(_is_a_function, tools)):
            target["tools"] = config.pop("tools")
        target |= {known[key]: config.pop(key) for key in list(config) if key in known}
        if params := {key: config.pop(key) for key in _PARAMS if key in config}:
            target["params"] = params
    else:
        raise NoEquivalent(f'A "{kind[:40]}" provider is not imported; write it as a target')
    for key in [*config, *provider.keys() - {"id", "label", "config"}]:
        advice = "is never copied; use api_key_env" if key == "apiKey" else "has no equivalent"
        left_out.add(name, f'A provider\'s "{key}" {advice}')
    return str(provider.get("label") or name), target


def _is_sent_a_temperature(model: str) -> bool:
    provider, _, name = model.partition("/")
    return bool(_COLD.match(model)) and listing_of(provider, name).get(_TAKES_ONE) is not False


def _is_a_function(tool: Any) -> bool:
    """A provider's own tool, such as its web search, has no parameters."""
    return isinstance(tool, dict) and bool(tool.keys() & {"function", "parameters", "input_schema"})


def _body(written: Any) -> Any:
    if not isinstance(written, str):
        return written
    try:
        return json.loads(written)
    except ValueError:
        raise NoEquivalent("An HTTP provider whose body is no JSON is not imported") from None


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
        "body": _body(config.pop("body", None)),
        "output": path and ".".join(re.findall(r"\w+", path[1])),
    }
    return {"http": request, **key}
