"""A deployed app as the target."""

import json
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from secrets import token_hex
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote, urlsplit

from pydantic import Field, JsonValue, field_validator

from slicewatch._util.texts import TooDeep, fill, load_json, texts_in, variables_in, with_texts
from slicewatch.formats.endings import ended, ending_of
from slicewatch.formats.spans import OF_A_TEST
from slicewatch.model.defaults import STORAGE
from slicewatch.model.environment import Environment, KeyVariable, key_in
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line
from slicewatch.model.redaction import redact
from slicewatch.model.spec import Spec
from slicewatch.model.target import Call, Price, Reply, Request, Target, TargetSpec
from slicewatch.model.transcript import words_of
from slicewatch.providers.failures import CallFailed, http_failure, sendable
from slicewatch.targets import streams
from slicewatch.targets.replies import as_text, chunks_in, follow, reported

if TYPE_CHECKING:
    from slicewatch.providers.transport import StreamEvent


_CARRIES_A_SECRET = re.compile(
    r"authorization|cookie|secret|password|(^|[-_]|api)(key|token)$", re.I
)
#: Variables that every request has, unless its case has a column of that name.
_OF_A_CONVERSATION = ("conversation", "last_turn", "conversation_id")
#: In a sample's details: the ids of the traces that the app was asked to continue.
TRACES = "traces"
_REPORTED = ("context", "messages", "tool_calls", "input_tokens", "output_tokens", "cost")


class HttpRequest(Spec):
    url: str
    method: Literal["POST", "GET", "PUT"] = STORAGE["HttpRequest"]["method"]
    headers: dict[str, str] = Field(default_factory=dict)
    body: JsonValue = None
    #: Dotted paths into the JSON reply. Without `output`, the whole reply is the output.
    output: str | None = None
    context: str | None = None
    messages: str | None = None
    tool_calls: str | None = None
    input_tokens: str | None = None
    output_tokens: str | None = None
    cost: str | None = None

    @field_validator("url")
    @classmethod
    def _has_a_fixed_host(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "{{" in parts.netloc:
            raise ValueError("write a full address whose host holds no {{variable}}.")
        names = [pair.partition("=")[0] for pair in parts.query.split("&")]
        if parts.username or any(map(_CARRIES_A_SECRET.search, names)):
            raise ValueError("an address holds no key. Name its variable with api_key_env.")
        return url

    @field_validator("headers")
    @classmethod
    def _hold_no_secret(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if _CARRIES_A_SECRET.search(name):
                raise ValueError(
                    f'a key is never stored. Use api_key_env and key_header for "{name}".'
                )
            if "{{" in value or not (name + value).isprintable():
                raise ValueError(f'"{name}" must be one fixed line. Put variables in the body.')
        return headers


class HttpSpec(TargetSpec):
    key_header: str = STORAGE["HttpSpec"]["key_header"]
    api_key_env: KeyVariable | None = None
    #: A port of this machine on which a run takes the app's spans, over OTLP.
    spans_port: int | None = Field(None, ge=1, le=65_535)
    #: Of the models that it calls, where they have no listed one.
    price: Price | None = None
    http: HttpRequest

    def variables(self) -> list[str]:
        own = [
            name
            for text in texts_in([self.http.url, self.http.body])
            for name in variables_in(text)
        ]
        return [*super().variables(), *(name for name in own if name not in _OF_A_CONVERSATION)]

    def open(self, env: Environment) -> Target:
        return HttpTarget(self)


class HttpTarget(Target):
    provider = "http"
    #: None until a run has waited for them.
    sends_spans: bool | None = None

    def __init__(self, spec: HttpSpec) -> None:
        self._spec = spec
        parts = urlsplit(spec.http.url)
        self.model = parts.netloc + parts.path
        self.identity = {"kind": "http", **spec.http.document()}

    def check(self, cases: Sequence[str]) -> None:
        self._key()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Call]:
        from slicewatch.providers.transport import events_in, is_a_stream, open_session, send

        spec, key = self._spec, self._key()
        scheme = "Bearer " if spec.key_header.lower() == "authorization" else ""
        headers = spec.http.headers | ({spec.key_header: scheme + key} if key else {})
        advice = f"Check the key in {spec.api_key_env}." if key else "Name a key with api_key_env."
        async with open_session(spec.http.url, headers) as session:

            async def call(request: Request) -> Reply:
                values = _of_the_conversation(request) | dict(request.variables)
                url = fill(spec.http.url, {k: quote(value, safe="") for k, value in values.items()})
                body = with_texts(spec.http.body, lambda text: _filled(text, values, request))
                trace = OF_A_TEST + token_hex(16 - len(OF_A_TEST) // 2)
                parent = {"traceparent": f"00-{trace}-{trace[-16:]}-01"}
                response = await send(session, spec.http.method, url, json=body, headers=parent)
                text = redact(response.body, [key])
                if not 200 <= response.status < 300:
                    raise http_failure(
                        response.status, text, headers=response.headers, key_advice=advice
                    )
                if is_a_stream(response):
                    events = [e._replace(data=redact(e.data, [key])) for e in events_in(response)]
                    reply = self._streamed(events, response.latency_ms, key)
                else:
                    reason = streams.reason_of([text], is_a_stream=False)
                    reply = ended(self._reply(text, response.latency_ms), reason)
                return replace(reply, details={**reply.details, TRACES: [trace]})

            yield call

    def _key(self) -> str | None:
        variable = self._spec.api_key_env
        key = key_in(variable)
        if variable and not key:
            raise InputError(f"{self.model} needs a key, but {variable} is not set. Set it.")
        return key and sendable(key)

    def _reply(self, text: str, latency_ms: float) -> Reply:
        http = self._spec.http
        paths = http.model_dump(include={*_REPORTED}, exclude_none=True)
        fields = {name: _pick(text, path, name) for name, path in paths.items()}
        has_turns = fields.get("messages") or fields.get("tool_calls")
        if http.output:
            output = _pick(text, http.output, "output", may_be_null=bool(has_turns))
            fields["output"] = None if output is None else as_text(output)
        elif not has_turns:
            fields["output"] = text
        return self._reported(fields, latency_ms)

    def _streamed(
        self, events: Sequence["StreamEvent"], latency_ms: float, key: str | None
    ) -> Reply:
        http = self._spec.http
        for event in events:
            if event.name == "error" or _found(event.data, "error"):
                raise CallFailed(f"The stream broke off with: {one_line(event.data, 300)}")
        reason = streams.reason_of([each.data for each in events], is_a_stream=True)
        events = [each for each in events if each.data != streams.DONE]
        paths = http.model_dump(include={*_REPORTED}, exclude_none=True)
        fields = {
            n: streams.joined(_found(e.data, path) for e in events) for n, path in paths.items()
        }
        pieces = [
            (_found(e.data, http.output) if http.output else e.data, e.after_ms) for e in events
        ]
        said = [(as_text(piece), ms) for piece, ms in pieces if piece is not None]
        if not (said or fields.get("tool_calls") or ending_of(reason) != "whole"):
            sample = one_line(events[0].data, 300) if events else "none"
            raise CallFailed(f'No event of the stream has the "output". The first was: {sample}')
        fields["output"] = redact("".join(text for text, _ in said), [key])
        reply = ended(self._reported(fields, latency_ms), reason)
        first = next((ms for text, ms in said if text), latency_ms)
        return replace(reply, details={**reply.details, "first_token_ms": first})

    def _reported(self, fields: dict[str, Any], latency_ms: float) -> Reply:
        context = chunks_in(fields.get("context"))
        return reported(self.model, fields | {"context": context}, latency_ms)


def _of_the_conversation(request: Request) -> dict[str, str]:
    last = words_of(request.messages[-1]) if request.messages else ""
    whole = json.dumps(request.messages, ensure_ascii=False)
    return dict(
        zip(_OF_A_CONVERSATION, (whole, last, request.conversation or token_hex(8)), strict=True)
    )


def _filled(text: str, values: Mapping[str, str], request: Request) -> Any:
    """By itself, the conversation is sent as the list that it is."""
    is_the_list = text == "{{conversation}}" and "conversation" not in request.variables
    return request.messages if is_the_list else fill(text, values)


def _found(reply: str, path: str) -> Any:
    try:
        return follow(load_json(reply), path.split("."))
    except (LookupError, TypeError, ValueError, RecursionError):
        return None


def _pick(reply: str, path: str, setting: str, *, may_be_null: bool = True) -> Any:
    try:
        found = follow(load_json(reply), path.split("."))
        if found is not None or may_be_null:
            return found
    except TooDeep as flaw:
        raise CallFailed(f"The reply can't be read: {flaw}.") from None
    except (LookupError, TypeError, ValueError):
        pass
    raise CallFailed(
        f'The reply has no "{path}". Correct "{setting}". It was: {one_line(reply, 300)}'
    )
