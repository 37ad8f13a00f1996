"""What routes share: the store, paging, and JSON as the commands print it."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response
from pydantic_core import to_jsonable_python

from slicewatch.model.run import JSON_FORMAT
from slicewatch.store import suites
from slicewatch.store.database import Store


def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


Stored = Annotated[Store, Depends(_store)]


def _known_suite(store: Stored, suite: str | None = None) -> str | None:
    return None if suite is None else suites.get(store, suite).name


SuiteFilter = Annotated[str | None, Depends(_known_suite)]
Limit = Annotated[int, Query(ge=1, le=1_000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


def reply(document: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    fields = document if isinstance(document, dict) else to_jsonable_python(document)
    body = json.dumps({"format": JSON_FORMAT, **fields}, default=to_jsonable_python)
    return Response(body, status, headers, "application/json")


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return reply({"detail": detail}, status, headers)
