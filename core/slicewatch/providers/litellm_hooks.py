"""All that leans on litellm's private names: it is made quiet, relayed, and to keep no logs."""

import json
import math
import os
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import httpx

from slicewatch.clock import now
from slicewatch.formats.usage import Usage
from slicewatch.model.errors import InputError
from slicewatch.providers.chat import Endpoint
from slicewatch.providers.failures import CallFailed
from slicewatch.providers.relay import relayed
from slicewatch.providers.transport import Response

# Without these, importing litellm downloads tables and loads any .env file that it finds.
os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm as litellm
from litellm.litellm_core_utils.litellm_logging import Logging
from litellm.llms.custom_httpx.aiohttp_transport import LiteLLMAiohttpTransport

litellm.suppress_debug_info = True

# They describe the bytes on the wire, which the relay packs and unpacks itself.
_OF_THE_WIRE = ("accept-encoding", "content-encoding", "content-length", "transfer-encoding")
#: Some models charge more for each token of a longer prompt.
_TOKENS_OF_THE_FIRST_TIER = 30_000
_PLAIN_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens", "text_tokens")


@dataclass
class Wire:
    """What one call of ours has exchanged with its provider."""

    is_rehearsal: bool = False
    responses: list[Response] = field(default_factory=list)
    failure: Exception | None = None
    by_batch: Callable[[str, Any], Awaitable[Response]] | None = None


current: ContextVar[Wire | None] = ContextVar("wire", default=None)
_its_own_way = LiteLLMAiohttpTransport.handle_async_request


async def _by_the_relay(transport: Any, request: httpx.Request) -> Any:
    """litellm spends milliseconds of CPU on a call, so calls that overlap would time each other."""
    if (wire := current.get()) is None:  # the user's own code calls litellm too
        return await _its_own_way(transport, request)
    try:
        if wire.is_rehearsal:
            raise CallFailed("A rehearsal is not sent.")
        sent = {name: v for name, v in request.headers.items() if name not in _OF_THE_WIRE}
        url, body = str(request.url), await request.aread()
        if wire.by_batch:
            response = await wire.by_batch(url, json.loads(body))
        else:
            response = await relayed(request.method, url, sent, body)
    except (CallFailed, InputError) as failure:
        wire.failure = failure
        raise
    wire.responses.append(response)
    got = {name: v for name, v in response.headers.items() if name not in _OF_THE_WIRE}
    headers = httpx.Headers(got, encoding="utf-8")
    return httpx.Response(response.status, headers=headers, content=response.content)


LiteLLMAiohttpTransport.handle_async_request = _by_the_relay


class BriefLog(Logging):  # type: ignore[misc]
    """One call's log, without the record for callbacks, and with its price worked out cheaply."""

    def __init__(self, endpoint: Endpoint, model: str, messages: list[Any]) -> None:
        started = now().astimezone().replace(tzinfo=None)
        super().__init__(model, messages, False, "acompletion", started, str(uuid4()), "")
        self._endpoint = endpoint

    def claim_async_success_log(self) -> bool:
        return False

    def handle_sync_success_callbacks_for_async_calls(self, *_: Any, **__: Any) -> None:
        pass

    def response_cost_calculator(self, result: Any, **more: Any) -> float | None:
        """None leaves it to the endpoint's own price, once litellm has come to the same."""
        endpoint, usage = self._endpoint, getattr(result, "usage", None)
        if endpoint.has_own_price:
            return None
        is_plain = isinstance(usage, litellm.Usage) and _is_plain(usage.model_dump())
        served = (getattr(result, name, None) for name in ("model", "service_tier"))
        kind = (endpoint.provider, endpoint.model, endpoint.address, *served)
        if is_plain and kind in _priced_as_listed:
            return None
        cost: float | None = super().response_cost_calculator(result, **more)
        if usage and is_plain:
            listed = Usage(usage.prompt_tokens, usage.completion_tokens).cost_at(endpoint.price)
            if usage.completion_tokens and math.isclose(cost or 0, listed or 0):
                _priced_as_listed.add(kind)
        return cost


_priced_as_listed: set[tuple[Any, ...]] = set()


def cost_of_response(response: Any) -> float | None:
    cost: float | None = response._hidden_params.get("response_cost")
    return cost


def _is_plain(usage: dict[str, Any]) -> bool:
    """No cached or reasoning tokens, no search, and no cost of the provider's own reckoning."""
    return usage.get("prompt_tokens", 0) < _TOKENS_OF_THE_FIRST_TIER and all(
        _is_plain(value) if isinstance(value, dict) else not value or name in _PLAIN_COUNTS
        for name, value in usage.items()
    )
