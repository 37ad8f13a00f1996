"""A deployed app as the target."""

import json
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from secrets import token_hex
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote, urlsplit

from pydantic import Field, JsonValue, field_validator

from slicewatch._util.texts import TooDeep, fill, load_json, variables_in
from slicewatch.model.defaults import STORAGE
from slicewatch.model.environment import Environment, KeyVariable, key_in
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line
from slicewatch.model.redaction import redact
from slicewatch.model.spec import Spec
from slicewatch.model.target import Call, Reply, Request, Target, TargetSpec
from slicewatch.model.transcript import words_of
from slicewatch.providers.failures import CallFailed, http_failure, sendable
from slicewatch.targets.replies import reported

if TYPE_CHECKING:
    from slicewatch.providers.transport import StreamEvent


if TYPE_CHECKING:
    pass

_CARRIES_A_SECRET = re.compile(
    r"authorization|cookie|secret|password|(^|[-_]|api)(key|token)$", re.I
)
#: Variables that every request has, unless its case has a column of that name.
_OF_A_CONVERSATION = ("conversation", "last_turn", "conversation_id")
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
    http: HttpRequest

    def variables(self) -> list[str]:
        own = [
            name for text in _texts([self.http.url, self.http.body]) for name in variables_in(text)
        ]
        return [*super().variables(), *(name for name in own if name not in _OF_A_CONVERSATION)]

    def open(self, env: Environment) -> Target:
        return HttpTarget(self)


class HttpTarget(Target):
    provider = "http"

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
                body = _with_texts(spec.http.body, lambda text: _filled(text, values, request))
                response = await send(session, spec.http.method, url, json=body)
                text = redact(response.body, [key])
                if not 200 <= response.status < 300:
                    raise http_failure(
                        response.status, text, headers=response.headers, key_advice=advice
                    )
                if is_a_stream(response):
                    events = [e._replace(data=redact(e.data, [key])) for e in events_in(response)]
                    return self._streamed(events, response.latency_ms, key)
                return self._reply(text, response.latency_ms)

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
            fields["output"] = None if output is None else _as_text(output)
        elif not has_turns:
            fields["output"] = text
        return self._reported(fields, latency_ms)

    def _streamed(
        self, events: Sequence["StreamEvent"], latency_ms: float, key: str | None
    ) -> Reply:
        """The output is joined from all events that have it. Any other field is the last one's."""
        http = self._spec.http
        for event in events:
            if event.name == "error" or _found(event.data, "error"):
                raise CallFailed(f"The stream broke off with: {one_line(event.data, 300)}")
        pieces = [
            (_found(e.data, http.output) if http.output else e.data, e.after_ms) for e in events
        ]
        if not (said := [(_as_text(piece), ms) for piece, ms in pieces if piece is not None]):
            sample = one_line(events[0].data, 300) if events else "none"
            raise CallFailed(f'No event of the stream has the "output". The first was: {sample}')
        fields: dict[str, Any] = {"output": redact("".join(text for text, _ in said), [key])}
        for name, path in http.model_dump(include={*_REPORTED}, exclude_none=True).items():
            given = (_found(each.data, path) for each in reversed(events))
            fields[name] = next((each for each in given if each is not None), None)
        reply = self._reported(fields, latency_ms)
        first = next((ms for text, ms in said if text), latency_ms)
        return replace(reply, details={**reply.details, "first_token_ms": first})

    def _reported(self, fields: dict[str, Any], latency_ms: float) -> Reply:
        context = fields.get("context")
        chunks = context if isinstance(context, list) else [context] if context else []
        return reported(self.model, fields | {"context": list(map(_as_text, chunks))}, latency_ms)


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
        return _follow(load_json(reply), path.split("."))
    except (LookupError, TypeError, ValueError, RecursionError):
        return None


def _pick(reply: str, path: str, setting: str, *, may_be_null: bool = True) -> Any:
    try:
        found = _follow(load_json(reply), path.split("."))
        if found is not None or may_be_null:
            return found
    except TooDeep as flaw:
        raise CallFailed(f"The reply can't be read: {flaw}.") from None
    except (LookupError, TypeError, ValueError):
        pass
    raise CallFailed(
        f'The reply has no "{path}". Correct "{setting}". It was: {one_line(reply, 300)}'
    )


def _follow(value: Any, steps: list[str]) -> Any:
    """A number picks an item of a list. A name on a list picks that field of every item."""
    if not steps:
        return value
    if isinstance(value, list) and not steps[0].isdecimal():
        return [_follow(item, steps) for item in value]
    return _follow(value[int(steps[0]) if isinstance(value, list) else steps[0]], steps[1:])


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _texts(value: Any) -> list[str]:
    found: list[str] = []
    _with_texts(value, found.append)
    return found


def _with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """Changes the strings inside JSON, so that no value can break out of its quotes."""
    if isinstance(value, dict):
        return {key: _with_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_texts(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
