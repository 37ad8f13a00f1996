"""Imports files of traces. A trace that is known changes nothing, so it is safe to repeat."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch.clock import now
from slicewatch.disk.tables.values import (
    AmbiguousDate,
    decimal_mark,
    parse_timestamp,
    shows_day_first,
)
from slicewatch.formats.entry import Feedback, Skip, TraceEntry
from slicewatch.formats.spans import Item
from slicewatch.model import limits
from slicewatch.model.actor import reads, writes
from slicewatch.model.definition import TraceSettings
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import count, listing, one_line
from slicewatch.model.redaction import Redaction
from slicewatch.model.run import JSON_FORMAT, OnProgress, Progress
from slicewatch.model.suite import Suite
from slicewatch.model.trace import StoredTrace, Trace
from slicewatch.store import door, masking, traces
from slicewatch.store.database import Store
from slicewatch.traces.feedback import Taker
from slicewatch.traces.mapping import FEEDBACK_PREFIX, Mapper, Unusable
from slicewatch.traces.trace_file import TraceFile

_TRACES_A_WRITE = 2_000
_FORGOTTEN = "it was forgotten"


@dataclass
class Skipped:
    reason: str
    count: int
    #: Where the first one is.
    first: str


@dataclass
class TraceImport:
    """`imported`, `duplicates` and `skipped` add up to the requests, and any unusable feedback."""

    imported: int = 0
    duplicates: int = 0
    skipped: int = 0
    reasons: list[Skipped] = field(default_factory=list)
    #: Users' verdicts, in rows of their own or beside a trace.
    feedback: int = 0
    #: Stored traces that had passed the retention limit.
    expired: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        expired = f" {count(self.expired, 'older trace')} expired." if self.expired else ""
        expired += f" Took {count(self.feedback, 'verdict')} of users." * bool(self.feedback)
        return [
            f"Imported {count(self.imported, 'trace')}: {self.duplicates:,} were already here, "
            f"and {self.skipped:,} were skipped.{expired}",
            *(
                f"{each.count:,} skipped: {each.reason} (first: {each.first})."
                for each in self.reasons
            ),
            *self.notes,
        ]

    def count_skip(self, source: str, skip: Skip) -> None:
        self.skipped += 1
        for known in self.reasons:
            if known.reason == skip.reason:
                known.count += 1
                return
        self.reasons.append(Skipped(skip.reason, 1, f"{source}, {one_line(skip.place, 80)}"))

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **asdict(self)}


def import_traces(
    store: Store,
    suite: Suite,
    files: Sequence[TraceFile],
    settings: TraceSettings | None = None,
    on_progress: OnProgress | None = None,
) -> TraceImport:
    importer = Importer(store, suite, chosen := settings or suite.definition.traces)
    try:
        for file in files:
            importer.add_file(file, on_progress)
    except InputError as error:
        kept = importer.result.imported
        advice = f" The {count(kept, 'trace')} before it are kept, and won't be doubled."
        raise InputError(f"{error}{advice if kept else ''}", error.action) from None
    importer.result.expired = expire(store, suite.name, chosen.keep_days)
    return importer.finish()


def _essence(row: StoredTrace, entry: TraceEntry) -> str:
    """What tells two requests apart, however each was mapped and masked."""
    trace = Trace.from_stored(row)
    said = trace.output if entry.is_row else [trace.output, trace.variables]
    return digest([int(row.timestamp.timestamp()) * entry.is_row, Redaction(keys=())(said)])[:8]


@writes
def expire(store: Store, suite: str, keep_days: int | None) -> int:
    return traces.delete_before(store, suite, now() - timedelta(keep_days)) if keep_days else 0


@reads
def would_expire(store: Store, suite: str, keep_days: int | None) -> int:
    return traces.count_before(store, suite, now() - timedelta(keep_days)) if keep_days else 0


class Importer:
    def __init__(self, store: Store, suite: Suite, settings: TraceSettings) -> None:
        self._store = store
        self._suite = suite.name
        self._settings = settings
        self._mapper = Mapper(suite, settings)
        self._oldest = now() - timedelta(settings.keep_days) if settings.keep_days else None
        self._day_first: bool | None = None
        self._forgotten = traces.forgotten(store)
        self._door = door.of(store)
        masking.follow_import(store, suite.name, settings.mask)
        self._taker = Taker(store, suite, self._mapper.redaction)
        self._seen = 0
        self.result = TraceImport()

    def add_file(self, file: TraceFile, on_progress: OnProgress | None = None) -> None:
        size, before = file.stream.seek(0, 2), self._seen

        def report() -> None:
            if on_progress:
                done = min(size, file.stream.tell())
                on_progress(Progress.of_task("importing", file.name, done, size))

        self._day_first = self._mapper.mark = None
        try:
            self.add(file.name, file.entries(self._mapper.vocabulary), report)
        except AmbiguousDate as date:
            self._day_first = self._order_of_dates(file, str(date))
            rest = islice(file.entries(self._mapper.vocabulary), self._seen - before, None)
            self.add(file.name, rest, report)
        if self._seen == before:
            raise InputError(f"{file.name}: there is no trace in this file. Export it again.")

    def add(
        self,
        source: str,
        entries: Iterator[Item],
        report: Callable[[], None] = lambda: None,
    ) -> None:
        for items in batches(entries, _TRACES_A_WRITE):
            batch, given = self._apart(items)
            cells = [{} if isinstance(each, Skip) else self._mapper.cells(each) for each in batch]
            latencies = (each["latency_ms"] for each in cells if "latency_ms" in each)
            self._mapper.mark = self._mapper.mark or decimal_mark(latencies)
            fitted = [
                each if isinstance(each, Skip) else self._fit(source, each, own)
                for each, own in zip(batch, cells, strict=True)
            ]
            fitted = list(self._let_in(batch, fitted))
            rows = [each for each in fitted if not isinstance(each, Skip)]
            added = traces.add(self._store, self._suite, rows)
            self.result.imported += added
            self.result.duplicates += len(rows) - added
            for entry, own, each in zip(batch, cells, fitted, strict=True):
                if isinstance(each, Skip):
                    self.result.count_skip(source, each)
                elif isinstance(entry, TraceEntry) and any(FEEDBACK_PREFIX in name for name in own):
                    given += [
                        (f, each.timestamp) for f in self._mapper.feedback(entry, own, each.id)
                    ]
            self._take_feedback(source, given)
            self._seen += len(items)
            report()

    def _apart(
        self, items: Sequence[Item]
    ) -> tuple[list[TraceEntry | Skip], list[tuple[Feedback, datetime]]]:
        """The requests, and the feedback that came by itself."""
        requests: list[TraceEntry | Skip] = []
        given: list[Feedback] = []
        for each in items:
            if isinstance(each, Feedback):
                given.append(each)
            elif isinstance(each, TraceEntry) and self._mapper.is_only_feedback(each):
                given += self._mapper.feedback(each, self._mapper.cells(each), "")
            else:
                requests.append(each)
        return requests, [(each, now()) for each in given]

    def _take_feedback(self, source: str, given: Sequence[tuple[Feedback, datetime]]) -> None:
        rows = []
        for each, usual_time in given:
            try:
                at = (
                    parse_timestamp(each.timestamp, self._day_first)
                    if each.timestamp
                    else usual_time
                )
                rows.append(self._taker.row_of(each, min(at, now())))
            except (InputError, ValueError, OverflowError, OSError) as flaw:
                why = str(flaw) if isinstance(flaw, InputError) else "Its time can't be read."
                skip = Skip(f"trace {self._mapper.redaction(each.trace)}", f"feedback. {why[:-1]}")
                self.result.count_skip(source, skip)
        self._taker.keep(rows)
        self.result.feedback += len(rows)

    def finish(self) -> TraceImport:
        if unseen := self._settings.map.keys() - self._mapper.fields_seen:
            self.result.notes.append(f"No trace had the mapped field {listing(sorted(unseen))}.")
        if any(each.reason.startswith('it has no "') for each in self.result.reasons):
            self.result.notes.append(
                "Map the field that holds a variable to its name, and import again."
            )
        return self.result

    def _order_of_dates(self, file: TraceFile, date: str) -> bool:
        entries = file.entries(self._mapper.vocabulary)
        written = (
            self._mapper.cells(e).get("timestamp") for e in entries if isinstance(e, TraceEntry)
        )
        orders = set(map(shows_day_first, written)) - {None}
        if len(orders) != 1:
            raise InputError(
                f'{file.name}: in the date "{one_line(date, 40)}", either number could be the '
                "month. Write dates as 2026-12-25."
            )
        return bool(orders.pop())

    def _fit(self, source: str, entry: TraceEntry, cells: dict[str, str]) -> StoredTrace | Skip:
        try:
            trace = self._mapper.trace(entry, cells, self._read_time)
            row = trace.stored()
            size = len((row.id + row.tags + row.body).encode())
        except Unusable as flaw:
            if entry.is_row and entry.place.startswith("row"):
                self._require_columns(source, entry, cells)
            return Skip(entry.place, str(flaw))
        except (UnicodeEncodeError, InputError):
            return Skip(entry.place, "a \\u escape holds half a character")
        if size > limits.CELL_CHARACTERS:
            return Skip(entry.place, f"it is over {limits.CELL_CHARACTERS:,} bytes")
        if self._oldest and trace.timestamp < self._oldest:
            return Skip(entry.place, f"it is older than the {self._settings.keep_days} days kept")
        if self._door.bars_trace(trace):
            return Skip(entry.place, _FORGOTTEN)
        return row

    def _let_in(
        self, entries: Sequence[TraceEntry | Skip], fitted: Sequence[StoredTrace | Skip]
    ) -> Iterator[StoredTrace | Skip]:
        """Each day's table may count its rows from 0, so an id that is taken gets an ending."""
        ids = [each.id for each in fitted if not isinstance(each, Skip)]
        known = {row.id: row for row in traces.read(self._store, self._suite, ids)}
        for entry, row in zip(entries, fitted, strict=True):
            if isinstance(row, Skip) or isinstance(entry, Skip):
                yield row
                continue
            other, given = known.setdefault(row.id, row), row.id
            # A tracer gives no id twice.
            if (
                not entry.id
                and other is not row
                and (own := _essence(row, entry)) != _essence(other, entry)
            ):
                row = row._replace(id=f"{row.id[: limits.NAME_CHARACTERS - 9]}-{own}")
            marks = (traces.mark_of(self._suite, name, row.timestamp) for name in (given, row.id))
            is_forgotten = self._forgotten and not self._forgotten.isdisjoint(marks)
            yield Skip(entry.place, _FORGOTTEN) if is_forgotten else row

    def _require_columns(self, source: str, entry: TraceEntry, cells: dict[str, str]) -> None:
        """A table's rows all have the same columns, so none of them could be imported."""
        variables = [] if "input" in cells else self._mapper.needed
        missing = [name for name in ("timestamp", *variables) if name not in cells]
        if missing and not self._seen:
            raise InputError(
                f'{source}: there is no "{missing[0]}" column. Columns: {listing(entry.fields)}.',
                remedy("map_field", name=missing[0]),
            )

    def _read_time(self, written: Any) -> datetime:
        try:
            moment = parse_timestamp(written, self._day_first)
        except AmbiguousDate:
            raise
        except (ValueError, OverflowError, OSError):
            raise Unusable("its timestamp can't be read; write it as 2026-12-25T14:30Z") from None
        if moment > now() + timedelta(days=1):
            raise Unusable("its timestamp is in the future")
        return moment
