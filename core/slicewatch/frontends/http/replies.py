"""What routes share: the caller, paging, and JSON as the commands print it."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request, Response
from pydantic_core import to_jsonable_python

from slicewatch import store
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.run import JSON_FORMAT

TOO_LARGE = f"The body is over the limit of {limits.REQUEST_BYTES // limits.MIB} MiB. Split it."


def _caller(request: Request) -> Context:
    ctx: Context = request.scope["caller"]
    return ctx


Caller = Annotated[Context, Depends(_caller)]
_KEY = Header(max_length=200, description="Sent again with the same key and body, it acts once.")


def _keyed(ctx: Caller, idempotency_key: Annotated[str | None, _KEY] = None) -> Context:
    return ctx.copy_with(key=idempotency_key)


Creator = Annotated[Context, Depends(_keyed)]


def _known_suite(ctx: Caller, suite: str | None = None) -> str | None:
    return None if suite is None else store.suites.current(ctx, suite).name


SuiteFilter = Annotated[str | None, Depends(_known_suite)]
Limit = Annotated[int, Query(ge=1, le=1_000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


def reply(document: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    fields = document if isinstance(document, dict) else to_jsonable_python(document)
    body = json.dumps({"format": JSON_FORMAT, **fields}, default=to_jsonable_python)
    return Response(body, status, headers, "application/json")


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply({"detail": detail}, status, headers)
