"""Calls every other provider through litellm. Importing this takes seconds."""

import asyncio
import json
import os
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from copy import deepcopy
from typing import Any

from aiohttp import web

from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line, suggest
from slicewatch.model.target import Call, Reply, Request
from slicewatch.providers import network
from slicewatch.providers.chat import Endpoint
from slicewatch.providers.endings import is_filtered
from slicewatch.providers.failures import (
    NEWER_LIMIT,
    CallFailed,
    Unavailable,
    wants_the_newer_limit,
)
from slicewatch.providers.secrets import HIDDEN_KEY

# Without these, importing litellm downloads tables and loads any .env file that it finds.
os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
from litellm.llms.custom_httpx.aiohttp_transport import LiteLLMAiohttpTransport

litellm.suppress_debug_info = True
# It has no setting for this, and would send calls to a local Ollama through HTTP_PROXY.
LiteLLMAiohttpTransport._proxy_from_env = lambda _, url: network.proxy_for(str(url))

_SHORTEST_GAP, _LONGEST_GAP = 0.012, 0.08
# litellm's "ollama" flattens the messages into one prompt; "ollama_chat" keeps them.
_ROUTES = {"ollama": "ollama_chat"}
_OWN_REASON: dict[str, Callable[[Any], str]] = {
    "anthropic": lambda reply: reply["stop_reason"],
    "ollama_chat": lambda reply: reply["done_reason"] if reply["done"] else "done: false",
}
_HALF_HIDDEN = re.compile(r'[^\s"]{0,200}REDACTED[^\s"]*')
_TIMEOUT = 24 * 3600  # the runner has the real one
_WARM_UP_REPLIES: dict[str, dict[str, Any]] = {
    "openai": {"choices": [{"message": {"content": "."}, "finish_reason": "stop"}]},
    "ollama_chat": {"message": {"role": "assistant", "content": "."}, "done": True},
    "anthropic": {
        "model": "warm-up",
        "content": [{"type": "text", "text": "."}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    },
    "gemini": {
        "candidates": [{"content": {"parts": [{"text": "."}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    },
}


def check(endpoint: Endpoint) -> None:
    known = [str(getattr(provider, "value", provider)) for provider in litellm.provider_list]
    if endpoint.provider not in known:
        raise InputError(
            f'Unknown provider "{endpoint.provider}". Add it in Settings, or write '
            f"openai/{endpoint.provider}/{endpoint.model} with an api_base. "
            + suggest(endpoint.provider, known, "Providers")
        )


def listed_price(provider: str, model: str) -> tuple[float, float] | None:
    """From the table that litellm ships, for a million tokens."""
    listed = litellm.model_cost.get(f"{provider}/{model}") or litellm.model_cost.get(model) or {}
    asked, answered = (listed.get(f"{side}_cost_per_token") for side in ("input", "output"))
    return None if asked is None or answered is None else (asked * 1e6, answered * 1e6)


class _Pace:
    """litellm spends milliseconds of CPU on a call, so calls that overlap would time each other.

    Starts are spaced so that the thread is idle half of the time, however slow the machine is.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._cpu_so_far = time.thread_time()
        self._cpu_a_call = _SHORTEST_GAP

    async def wait(self) -> None:
        async with self._turn:
            await asyncio.sleep(max(_SHORTEST_GAP, self._cpu_a_call))
            before, self._cpu_so_far = self._cpu_so_far, time.thread_time()
            spent = min(self._cpu_so_far - before, _LONGEST_GAP)
            self._cpu_a_call += (spent - self._cpu_a_call) / 8


_connected: set[_Pace] = set()


@asynccontextmanager
async def connect(endpoint: Endpoint) -> AsyncIterator[Call]:
    route = _ROUTES.get(endpoint.provider, endpoint.provider)
    model = f"{route}/{endpoint.model}"
    if endpoint.provider.startswith("ollama"):
        # Of a model that isn't listed, litellm asks /api/show, blocking every call in flight.
        litellm.model_cost.setdefault(model, {"litellm_provider": "ollama", "mode": "chat"})
    pace, limit = _Pace(), "max_tokens"
    litellm.ssl_verify = network.trusted()

    async def call(request: Request) -> Reply:
        nonlocal limit
        await pace.wait()
        settings = _settings(endpoint, request) | endpoint.offered
        if "max_tokens" in settings:
            settings[limit] = settings.pop("max_tokens")
        started = time.perf_counter()
        logged: dict[str, Any] = {}
        try:
            response = await litellm.acompletion(
                model=model,
                messages=deepcopy(list(request.messages)),
                api_base=endpoint.address,
                api_key=endpoint.key,
                max_retries=0,
                timeout=_TIMEOUT,
                logger_fn=logged.update if route in _OWN_REASON else None,
                **settings,
            )
        except Exception as error:
            status, said = getattr(error, "status_code", 0), f"{_code_of(error)} {error}"
            if isinstance(error, litellm.ContentPolicyViolationError) or is_filtered(status, said):
                return endpoint.refusal(request, (time.perf_counter() - started) * 1000)
            if wants_the_newer_limit(status, said) and "max_tokens" in settings:
                limit = NEWER_LIMIT
                return await call(request)
            raise _failure(endpoint, request, error) from None
        latency_ms = _provider_ms(response) or (time.perf_counter() - started) * 1000
        # litellm prices a model that it doesn't know at 0.
        cost = (
            None if endpoint.has_own_price else response._hidden_params.get("response_cost") or None
        )
        body, finish = response.model_dump_json(warnings=False), _own_reason(route, logged)
        return endpoint.reply(request, body, latency_ms, cost, finish)

    _connected.add(pace)
    try:
        await _warm_up(model)
        yield call
    finally:
        _connected.remove(pace)
        if not _connected:  # this closes every client of the process, also those in use
            await litellm.close_litellm_async_clients()


def _settings(endpoint: Endpoint, request: Request) -> dict[str, Any]:
    settings = endpoint.settings_for(request)
    if not endpoint.provider.startswith("ollama"):
        return settings
    # Left to itself, Ollama cuts a prompt that is longer than its context, and says nothing.
    whole = {name: settings.pop(name, False) for name in ("truncate", "shift")}
    return settings | {"extra_body": whole | settings.get("extra_body", {})}


def _own_reason(route: str, logged: dict[str, Any]) -> str | None:
    """From the provider's reply itself, since litellm reports some unfinished ones as whole."""
    with suppress(LookupError, TypeError, ValueError):
        return _OWN_REASON[route](json.loads(logged["original_response"]))
    return None


def _provider_ms(response: Any) -> float | None:
    """The call without litellm's own work, such as pricing it. Not every route reports this."""
    whole, own = map(response._hidden_params.get, ("_response_ms", "litellm_overhead_time_ms"))
    return None if whole is None or own is None else float(whole - own)


async def _warm_up(model: str) -> None:
    """Makes litellm load modules and build clients now, and not inside the first latencies.

    The provider is not called: a server of our own answers in its place.
    """
    messages = [{"role": "user", "content": "."}]
    await litellm.acompletion(model="openai/warm-up", messages=messages, mock_response=".")
    canned = _WARM_UP_REPLIES.get(model.partition("/")[0])
    if canned is None:
        return

    async def answer(_request: web.BaseRequest) -> web.Response:
        return web.json_response(canned)

    runner = web.ServerRunner(web.Server(answer), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        address = f"http://127.0.0.1:{runner.addresses[0][1]}"
        with suppress(Exception):  # a cold start is slower, but still right
            await litellm.acompletion(
                model=model,
                messages=messages,
                api_base=address,
                api_key="-",
                max_retries=0,
                timeout=_TIMEOUT,
            )
    finally:
        await runner.cleanup()


def _failure(endpoint: Endpoint, request: Request, error: Any) -> CallFailed:
    said = str(error).partition("\nTraceback")[0].removeprefix(f"litellm.{type(error).__name__}: ")
    # litellm hides what looks like a key, and may leave the rest of one standing.
    said = _HALF_HIDDEN.sub(HIDDEN_KEY, endpoint.hide_key(said))
    if isinstance(error, litellm.APIConnectionError):
        return Unavailable(
            f"No usable answer from the provider ({one_line(said, 400)}). "
            "Check the address and that it is running."
        )
    headers = getattr(error, "litellm_response_headers", None) or {}
    status = getattr(error, "status_code", None) or 400
    code = _code_of(error)
    return endpoint.failure(request, status, said if code in said else f"{said} ({code})", headers)


def _code_of(error: BaseException | None) -> str:
    """The provider's own word for the error, which litellm leaves in one that it has wrapped."""
    while error:
        if isinstance(code := getattr(error, "code", None), str) and not code.isdecimal():
            return code
        error = error.__context__
    return ""
