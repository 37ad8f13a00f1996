"""Calls every other provider through litellm. Importing this takes seconds."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from slicewatch.formats.endings import ending_of, reason_in
from slicewatch.formats.turns import decoded_object
from slicewatch.formats.usage import usage_in
from slicewatch.guest.capture import unobserved
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line, suggest
from slicewatch.model.redaction import HIDDEN_KEY
from slicewatch.model.target import Reply, Request
from slicewatch.providers import network
from slicewatch.providers.chat import Endpoint
from slicewatch.providers.failures import CallFailed, Unavailable
from slicewatch.providers.litellm_hooks import BriefLog, Wire, cost_of_response, current, litellm
from slicewatch.providers.transport import Response

# litellm's "ollama" flattens the messages into one prompt; "ollama_chat" keeps them.
_ROUTES = {"ollama": "ollama_chat"}
_HALF_HIDDEN = re.compile(r'[^\s"]{0,200}REDACTED[^\s"]*')
_TIMEOUT = 24 * 3600  # the runner has the real one
# These are known to send nothing but through the relay.
_REHEARSED = ("openai", "anthropic", "gemini", "ollama_chat")


def check(endpoint: Endpoint) -> None:
    known = [str(getattr(provider, "value", provider)) for provider in litellm.provider_list]
    if endpoint.provider not in known:
        raise InputError(
            f'Unknown provider "{endpoint.provider}". Add it in Settings, or write '
            f"openai/{endpoint.provider}/{endpoint.model} with an api_base. "
            + suggest(endpoint.provider, known, "Providers")
        )


async def warm_up(endpoint: Endpoint) -> None:
    """Makes litellm load modules and build clients now, and not within a call's time limit."""
    litellm.ssl_verify = network.trusted()
    if endpoint.provider.startswith("ollama"):
        # Of a model that isn't listed, litellm asks /api/show, blocking every call in flight.
        listed = {"litellm_provider": "ollama", "mode": "chat"}
        litellm.model_cost.setdefault(_model_of(endpoint), listed)
    if _model_of(endpoint).partition("/")[0] in _REHEARSED:
        request = Request("", 0, {}, [{"role": "user", "content": "."}])
        with suppress(Exception):
            await _complete(endpoint, request, Wire(is_rehearsal=True))


async def ask(endpoint: Endpoint, request: Request) -> Reply:
    if endpoint.provider.startswith("ollama") and any(map(_has_a_pdf, request.messages)):
        raise CallFailed("Ollama takes images, but no PDF.")  # litellm would leave it out
    by_batch = partial(endpoint.by_batch, request) if endpoint.by_batch else None
    wire, started = Wire(by_batch=by_batch), time.perf_counter()
    try:
        response = await _complete(endpoint, request, wire)
    except Exception as error:
        return _refusal(endpoint, request, wire, error, (time.perf_counter() - started) * 1000)
    latency_ms, original = (time.perf_counter() - started) * 1000, ""
    if len(wire.responses) == 1:  # a few providers poll, or have a client of their own
        latency_ms, original = wire.responses[0].latency_ms, wire.responses[0].body
    body = response.model_dump_json(warnings=False)
    return endpoint.reply(request, body, latency_ms, cost_of_response(response), original)


async def _complete(endpoint: Endpoint, request: Request, wire: Wire) -> Any:
    model, messages = _model_of(endpoint), deepcopy(list(request.messages))
    # Without one, litellm would send OPENAI_API_KEY to a self-hosted server.
    key = endpoint.key or ("none" if endpoint.provider == "openai" else None)
    before = current.set(wire)
    try:
        with unobserved():
            return await litellm.acompletion(
                model=model,
                messages=messages,
                api_base=endpoint.address,
                api_key=key,
                max_retries=0,
                timeout=_TIMEOUT,
                litellm_logging_obj=BriefLog(endpoint, model, messages),
                **_settings(endpoint, request),
            )
    finally:
        current.reset(before)


def _has_a_pdf(turn: Mapping[str, Any]) -> bool:
    parts = turn.get("content")
    return isinstance(parts, list) and any(part.get("type") == "file" for part in parts)


def _model_of(endpoint: Endpoint) -> str:
    return f"{_ROUTES.get(endpoint.provider, endpoint.provider)}/{endpoint.model}"


def _settings(endpoint: Endpoint, request: Request) -> dict[str, Any]:
    settings = endpoint.fields_for(request)
    if not endpoint.provider.startswith("ollama"):
        return settings
    # Left to itself, Ollama cuts a prompt that is longer than its context, and says nothing.
    whole = {name: settings.pop(name, False) for name in ("truncate", "shift")}
    return settings | {"extra_body": whole | settings.get("extra_body", {})}


def _has_failed_by_itself(response: Response) -> bool:
    """litellm raises for some answers that the model spoilt or refused. Those are no outage."""
    reply = decoded_object(response.body)
    ending = ending_of(reason_in(reply))
    return ending in ("refused", "malformed", "cut") or reply.get("status") == "completed"


def _refusal(endpoint: Endpoint, request: Request, wire: Wire, error: Any, ms: float) -> Reply:
    if wire.failure:
        raise wire.failure from None
    if wire.responses and (last := wire.responses[-1]).status >= 300:
        return endpoint.refusal(request, last.status, last.body, last.headers, last.latency_ms)
    if wire.responses and _has_failed_by_itself(last):
        usage = usage_in(decoded_object(last.body))._asdict()
        empty = json.dumps({"choices": [{"message": {}}], "usage": usage})
        return endpoint.reply(request, empty, last.latency_ms, None, last.body)
    said = str(error).partition("\nTraceback")[0].removeprefix(f"litellm.{type(error).__name__}: ")
    # litellm hides what looks like a key, and may leave the rest of one standing.
    said = _HALF_HIDDEN.sub(HIDDEN_KEY, endpoint.hide_key(said))
    if isinstance(error, litellm.ContentPolicyViolationError):
        return endpoint.refusal(request, 400, "content_filter", {}, ms)
    if isinstance(error, litellm.APIConnectionError):
        raise Unavailable(
            f"No usable answer from the provider ({one_line(said, 400)}). "
            "Check the address and that it is running."
        ) from None
    headers = getattr(error, "litellm_response_headers", None) or {}
    return endpoint.refusal(request, getattr(error, "status_code", None) or 400, said, headers, ms)
