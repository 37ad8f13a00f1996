"""Streams a file of traces, of any size, record by record."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath
from typing import IO, Any

import ijson

from slicewatch.disk.files import not_utf8
from slicewatch.disk.tables.read import SUFFIXES, parse_json, parse_table, stream_delimited
from slicewatch.disk.tables.table import Vocabulary
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.traces.formats import otlp
from slicewatch.traces.formats.entry import Entry, Skip
from slicewatch.traces.formats.plugins import records_by_plugin
from slicewatch.traces.formats.records import read_record
from slicewatch.traces.formats.spans import assembled

TRACE_SUFFIXES = (*SUFFIXES, ".gz")
_BOM = "\ufeff".encode()
_EVENTS_SEARCHED = 20_000
_LIST_OF_RECORDS = re.compile(
    rf"(item\.|trace\.)?({'|'.join(otlp.RESOURCES)})\.item\.({'|'.join(otlp.SCOPES)})"
    r"\.item\.spans\.item|(data|traces|rows|records|logs)\.item"
)

Record = tuple[str, Any] | Skip


@dataclass(frozen=True)
class TraceFile:
    name: str
    #: Seekable, since a file may be read twice.
    stream: IO[bytes]

    def entries(self, vocabulary: Vocabulary) -> Iterator[Entry | Skip]:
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
            match PurePath(inner).suffix.lower():
                case ".json":
                    yield from self._json(content)
                case ".jsonl" | ".ndjson":
                    yield from self._json_lines(content)
                case ".csv" | ".tsv" | ".txt":
                    yield from self._delimited(content, vocabulary)
                case _:
                    table = parse_table(inner, content.read(limits.TABLE_BYTES + 1), vocabulary)
                    yield from ((f"row {row.number}", row.cells) for row in table.rows)
        except UnicodeDecodeError:
            raise not_utf8(self.name) from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(
                f"{self.name}: this is not a whole gzip file. Pack it again."
            ) from None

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
        lines = iter(lambda: content.readline(limits.TABLE_BYTES), b"")
        for number, line in enumerate(lines, start=1):
            if text := line.decode("utf-8-sig").strip():
                try:
                    yield f"line {number}", parse_json(self.name, text)
                except InputError:
                    yield Skip(f"line {number}", "it is not valid JSON")

    def _json(self, content: IO[bytes]) -> Iterator[Record]:
        start = len(_BOM) if content.read(len(_BOM)) == _BOM else 0
        number = 0
        try:
            content.seek(start)
            prefix = _place_of_records(content)
            content.seek(start)
            for number, item in enumerate(ijson.items(content, prefix, multiple_values=True), 1):
                yield f"item {number}", item
        except ijson.JSONError:
            raise InputError(
                f"{self.name}: after {number:,} items, this is not valid JSON in UTF-8. It may "
                "have been cut short. Export it again."
            ) from None


def _place_of_records(content: IO[bytes]) -> str:
    """The path to the items that can be read one at a time."""
    is_array = False
    events = ijson.parse(content, multiple_values=True)
    for prefix, event, _ in islice(events, _EVENTS_SEARCHED):
        is_array |= (prefix, event) == ("", "start_array")
        if event == "start_map" and _LIST_OF_RECORDS.fullmatch(prefix):
            return str(prefix)
    return "item" if is_array else ""
