"""A store in PostgreSQL, made to behave as the SQLite one does."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError

from slicewatch._util.texts import whole_characters
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest

# PostgreSQL's text can't hold NUL, which a model's answer may. U+FFFF is no character.
_ESCAPES = {"\0": "\uffff0", "\uffff": "\uffff1"}
_ESCAPED = re.compile("\uffff([01])")
_JSON_NUL = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")
_SECONDS_BETWEEN_TRIES = 0.05


def engine_for(address: str) -> Engine:
    try:
        url = make_url(address).set(drivername="postgresql+psycopg")
        engine = create_engine(
            url,
            pool_pre_ping=True,
            max_overflow=-1,
            connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
            json_serializer=_write_json,
            json_deserializer=_read_json,
        )
    except (ArgumentError, ValueError):
        raise InputError("Write the store as postgresql://USER@HOST:PORT/DATABASE.") from None
    except ImportError:
        raise InputError(
            'PostgreSQL needs psycopg. Run pip install ".[postgres]" in the Slicewatch folder.'
        ) from None
    event.listen(engine, "connect", _keep_any_text)
    event.listen(engine, "begin", _begin)
    return engine


@contextmanager
def advisory_lock(engine: Engine, name: str, seconds: float) -> Iterator[bool]:
    """It holds across machines, and the server frees it when its holder dies."""
    key, deadline = {"key": _number_for(name)}, time.monotonic() + seconds
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        # This connection is idle for as long as the work lasts, and the lock would end with it.
        connection.exec_driver_sql(
            "SELECT set_config(name, '0', false) FROM pg_settings "
            "WHERE name = 'idle_session_timeout'"
        )
        take = text("SELECT pg_try_advisory_lock(:key)")
        while not (held := connection.scalar(take, key)) and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_TRIES)
        try:
            yield bool(held)
        finally:
            if held:
                connection.execute(text("SELECT pg_advisory_unlock(:key)"), key)


def _begin(connection: Connection) -> None:
    # One writer at a time, so that what a write has read stays true until it commits.
    if connection.get_execution_options().get("writing"):
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_number_for('writing')})")


def _number_for(name: str) -> int:
    return int(digest(["slicewatch", name])[:15], 16)


def _escape(value: str) -> str:
    return value.replace("\uffff", _ESCAPES["\uffff"]).replace("\0", _ESCAPES["\0"])


def _unescape(value: str, nul: str = "\0") -> str:
    return _ESCAPED.sub(lambda found: nul if found[1] == "0" else "\uffff", value)


def _write_json(document: Any) -> str:
    written = _escape(json.dumps(document, ensure_ascii=False))
    if "\\u0000" in written:
        written = _JSON_NUL.sub(r"\1" + _ESCAPES["\0"], written)
    return whole_characters(written)


def _read_json(written: str | bytes) -> Any:
    return json.loads(
        _unescape(written if isinstance(written, str) else written.decode(), "\\u0000")
    )


def _keep_any_text(connection: Any, _record: Any) -> None:
    from psycopg.adapt import Dumper, Loader

    class TextDumper(Dumper):
        def dump(self, obj: str) -> bytes:
            return _escape(obj).encode()

    class TextLoader(Loader):
        def load(self, data: Any) -> str:
            return _unescape(bytes(data).decode())

    connection.adapters.register_dumper(str, TextDumper)
    for kind in ("text", "varchar"):
        connection.adapters.register_loader(kind, TextLoader)
