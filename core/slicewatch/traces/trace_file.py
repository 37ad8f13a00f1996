"""Streams a file of traces, of any size, and tells each record's format by its keys."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, islice
from pathlib import PurePath
from typing import IO, Any

import ijson

from slicewatch._util.texts import JSON_NESTING, TooDeep, shallow
from slicewatch.disk.files import not_utf8
from slicewatch.disk.packed import RecordStream
from slicewatch.disk.tables.read import SUFFIXES, parse_json, parse_table, stream_delimited
from slicewatch.disk.tables.table import Vocabulary
from slicewatch.disk.tables.values import parse_timestamp
from slicewatch.formats import langfuse, otlp
from slicewatch.formats.entry import Skip, TraceEntry
from slicewatch.formats.spans import Item, Span, assembled
from slicewatch.formats.turns import (
    decoded,
    decoded_list,
    decoded_object,
    first_of,
    logged_turns,
    messages_in,
    reply_in,
    without_reply,
)
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.model.messages import warn
from slicewatch.plugins import TRACE_FORMATS, Plugin
from slicewatch.targets.user_code import describe

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
_NOTHING = object()
TRACE_SUFFIXES = (*SUFFIXES, ".log", ".gz")
_BOM = "\ufeff".encode()
_EVENTS_SEARCHED = 20_000
_LIST_OF_RECORDS = re.compile(
    rf"(item\.|trace\.)?({'|'.join(otlp.RESOURCES)})\.item\.({'|'.join(otlp.SCOPES)})"
    r"\.item\.spans\.item|(data|traces|rows|records|logs)\.item"
)

Record = tuple[str, Any] | Skip


def read_record(place: str, record: Any) -> list[Span | Item]:
    if not isinstance(record, dict):
        return [Skip(place, "it is not an object")]
    try:
        if any(key in record for key in otlp.RESOURCES):
            return [each for span in otlp.spans_in(record) for each in read_record(place, span)]
        if otlp.is_a_jaeger_trace(record):
            return list(map(otlp.read_span, otlp.jaeger_spans(record)))
        return list(_read(place, record))
    except _MALFORMED:
        return [Skip(place, "a field that its format needs is missing or unreadable")]


def _read(place: str, record: dict[str, Any]) -> Iterator[Span | Item]:
    if "startTimeUnixNano" in record:
        yield otlp.read_span(record)
    elif langfuse.is_download(record):
        yield from langfuse.read_download(record)
    elif langfuse.is_a_score(record):
        yield langfuse.read_score(record)
    elif langfuse.is_observation(record):
        yield langfuse.read_observation(record)
    elif "messages" in record and "startTime" in record:
        yield _litellm_log(place, record)
    elif "messages" in record:
        yield _chat(place, record)
    else:
        yield _row(place, record)


def _litellm_log(place: str, record: Mapping[str, Any]) -> TraceEntry:
    start, ended = parse_timestamp(record["startTime"]), first_of(record, "endTime")
    took = parse_timestamp(ended) - start if ended else None
    asked = decoded(record["messages"])
    failed = record.get("status") == "failure"
    return TraceEntry(
        place=place,
        id=str(first_of(record, "id", "request_id") or ""),
        timestamp=start,
        messages=without_reply(
            messages_in([{"role": "user", "content": asked}] if isinstance(asked, str) else asked)
        ),
        transcript=logged_turns(asked, record.get("response")),
        output=None if failed else reply_in(record.get("response")),
        latency_ms=None if took is None or failed else took / timedelta(milliseconds=1),
        model=record.get("model"),
        error=str(record.get("error_str") or "it failed") if failed else None,
        cost=first_of(record, "response_cost", "spend"),
        labels=list(map(str, decoded_list(record.get("request_tags")))),
        fields={**record, "metadata": decoded_object(record.get("metadata"))},
    )


def _chat(place: str, record: dict[str, Any]) -> TraceEntry:
    messages = messages_in(record["messages"])
    entry = _row(place, {name: value for name, value in record.items() if name != "messages"})
    entry.is_row = False
    entry.transcript = logged_turns(record["messages"])
    entry.messages = without_reply(messages)
    entry.output = reply_in(messages[len(entry.messages) :])
    return entry


def _row(place: str, record: dict[str, Any]) -> TraceEntry:
    """Its columns get their meaning from the suite, so mapping.py reads them."""
    labels = list(map(str, decoded_list(record.get("tags"))))
    return TraceEntry(place=place, fields=record, labels=labels, is_row=True)


def records_by_plugin(name: str, content: IO[bytes]) -> Iterator[tuple[str, Any]] | None:
    """From the first that yields any. None if the file is in none of their formats."""
    plugins, flaws = TRACE_FORMATS.loaded()
    for flaw in flaws:
        warn("plugin_broken", cause=flaw)
    for plugin in plugins.values():
        try:
            records = iter(plugin.function(name, content) or ())
            if (first := next(records, _NOTHING)) is not _NOTHING:
                return _numbered(plugin, name, chain([first], records))
        except Exception as error:
            warn("plugin_broken", cause=_failure(plugin, name, error))
        content.seek(0)
    return None


def _numbered(plugin: Plugin, name: str, records: Iterator[Any]) -> Iterator[tuple[str, Any]]:
    try:
        for number, record in enumerate(records, start=1):
            yield f"item {number}", record
    except Exception as error:
        raise InputError(_failure(plugin, name, error)) from None


def _failure(plugin: Plugin, name: str, error: Exception) -> str:
    return (
        f'{name}: the plugin "{plugin.name}" ({plugin.origin}) failed on it: {describe(error)}. '
        "Mend the file, or upgrade the plugin."
    )


@dataclass(frozen=True)
class TraceFile:
    name: str
    #: Seekable, since a file may be read twice.
    stream: IO[bytes]

    def entries(self, vocabulary: Vocabulary) -> Iterator[Item]:
        return assembled(
            item
            for record in self._records(vocabulary)
            for item in ([record] if isinstance(record, Skip) else read_record(*record))
        )

    def _records(self, vocabulary: Vocabulary) -> Iterator[Record]:
        self.stream.seek(0)
        inner = re.sub(r"(?i)\.gz$", "", self.name)
        content: Any = self.stream if inner == self.name else gzip.GzipFile(fileobj=self.stream)
        try:
            if by_plugin := records_by_plugin(inner, content):
                yield from by_plugin
                return
            suffix, records = PurePath(inner).suffix.lower(), RecordStream(self.name, content)
            suffix = ".jsonl" if suffix == ".log" else suffix
            if suffix not in SUFFIXES or suffix == ".xlsx":
                table = parse_table(inner, content.read(limits.TABLE_BYTES + 1), vocabulary)
                yield from ((f"row {row.number}", row.cells) for row in table.rows)
                return
            for record in self._streamed(suffix, io.BufferedReader(records), vocabulary):
                records.end_record()
                yield record
        except UnicodeDecodeError:
            raise not_utf8(self.name) from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(
                f"{self.name}: this is not a whole gzip file. Pack it again."
            ) from None

    def _streamed(self, suffix: str, content: IO[bytes], names: Vocabulary) -> Iterator[Record]:
        if suffix == ".json":
            return self._json(content)
        is_of_lines = suffix in (".jsonl", ".ndjson")
        return self._json_lines(content) if is_of_lines else self._delimited(content, names)

    def _delimited(self, content: IO[bytes], vocabulary: Vocabulary) -> Iterator[Record]:
        text = io.TextIOWrapper(content, "utf-8-sig")
        try:
            for row, problem in stream_delimited(self.name, text, vocabulary):
                place = f"row {row.number}"
                yield (
                    Skip(place, "it has more cells than columns") if problem else (place, row.cells)
                )
        finally:
            text.detach()

    def _json_lines(self, content: IO[bytes]) -> Iterator[Record]:
        for number, line in enumerate(content, start=1):
            if text := line.decode("utf-8-sig").strip():
                try:
                    yield f"line {number}", parse_json(self.name, text)
                except InputError:
                    yield Skip(
                        f"line {number}", f"it is not valid JSON of up to {JSON_NESTING} levels"
                    )

    def _json(self, content: IO[bytes]) -> Iterator[Record]:
        start = len(_BOM) if content.read(len(_BOM)) == _BOM else 0
        number = 0
        try:
            content.seek(start)
            prefix = _place_of_records(content)
            content.seek(start)
            items = ijson.items(content, prefix, multiple_values=True, buf_size=limits.MIB)
            for number, item in enumerate(items, start=1):
                try:
                    yield f"item {number}", shallow(item)
                except TooDeep as flaw:
                    yield Skip(f"item {number}", str(flaw))
        except ijson.JSONError:
            raise InputError(
                f"{self.name}: after {number:,} items, this is not valid JSON in UTF-8. It may "
                "have been cut short. Export it again."
            ) from None


def _place_of_records(content: IO[bytes]) -> str:
    """The path to the items that can be read one at a time."""
    is_array = False
    events = ijson.parse(content, multiple_values=True, buf_size=limits.MIB)
    for prefix, event, _ in islice(events, _EVENTS_SEARCHED):
        is_array |= (prefix, event) == ("", "start_array")
        if is_array and (prefix, event) == ("item", "end_map"):
            break  # its items are the records, and the rest may be long
        if event == "start_map" and _LIST_OF_RECORDS.fullmatch(prefix):
            return str(prefix)
    return "item" if is_array else ""
