"""Fits what a file tells of a request to a suite's variables and tags, and redacts it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cache
from typing import Any

from slicewatch._util.texts import join_texts
from slicewatch.clock import now
from slicewatch.disk.tables.read import as_text
from slicewatch.disk.tables.table import Row, Vocabulary
from slicewatch.disk.tables.values import Mark
from slicewatch.formats.entry import Feedback, TraceEntry
from slicewatch.formats.turns import decoded, first_of
from slicewatch.model import limits
from slicewatch.model.case import CONVERSATION, RESERVED_COLUMNS, TAG_PREFIX
from slicewatch.model.definition import TraceSettings
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import suggest
from slicewatch.model.redaction import Redaction
from slicewatch.model.suite import Suite
from slicewatch.model.trace import Trace
from slicewatch.model.transcript import Transcript
from slicewatch.suites.case_table import parse_tags
from slicewatch.targets.captured import cost_of, stated

COLUMNS = ("id", "timestamp", "output", "expected", "context", "latency_ms")
#: Of a trace too, unless the suite has a variable of that name.
_OF_THE_ANSWER = ("version", "cost", "error")
FEEDBACK_PREFIX = "feedback:"
_BESIDE_FEEDBACK = {"id", "trace", "trace_id", "timestamp", "comment", "user"}
_NO_ERROR = ("", "0", "false", "no", "none", "null")
_INPUT = "input"
_NO_VARIABLES = {*COLUMNS, *RESERVED_COLUMNS, "tags", "metadata", "model"}
_KEY_AND_VALUE = re.compile(r"\s*([^=:]+?)\s*([=:])\s*(.+?)\s*")


def is_variable(name: str) -> bool:
    return name not in _NO_VARIABLES and not name.startswith((TAG_PREFIX, FEEDBACK_PREFIX))


class Unusable(Exception):
    """Its message is the reason, the same for every trace with that flaw."""


class Mapper:
    def __init__(self, suite: Suite, settings: TraceSettings) -> None:
        self.needed = [name for name in suite.definition.prompt_variables if name != "context"]
        self.vocabulary = Vocabulary(
            [*COLUMNS, *_OF_THE_ANSWER, *suite.variables, *settings.map],
            prefixes=["tag", "feedback"],
        )
        self._name = cache(self.vocabulary.name)
        self._variables = {*suite.variables} - {"context", CONVERSATION}
        self._of_the_answer = {*_OF_THE_ANSWER} - self._variables
        self._map = {field: self._checked(name) for field, name in settings.map.items()}
        self.redaction = Redaction(settings.masks)
        self._keys = {key for case in suite.cases for key in case.tags}
        self._key_of = {
            value: key
            for case in suite.cases
            for key, values in case.tags.items()
            for value in values
        }
        #: The decimal mark of the file's latencies, once it has shown.
        self.mark: Mark | None = None
        #: The mapped fields that some trace had.
        self.fields_seen: set[str] = set()

    def cells(self, entry: TraceEntry) -> dict[str, str]:
        """The entry as a row of the plain table."""
        cells = self._label_cells(entry) if entry.labels else {}
        for field, value in self._own_fields(entry):
            name = self._name(field)
            if name in self._keys and name not in self._variables:
                cells.setdefault(TAG_PREFIX + name, as_text(value))
            if self._is_taken(entry, name) and field not in self._map:
                cells[name] = as_text(value)
        for field, name in self._map.items():
            if (value := _look_up(entry, field)) is not None:
                self.fields_seen.add(field)
                cells[name] = as_text(value)
        return cells

    def feedback(
        self, entry: TraceEntry, cells: Mapping[str, str], trace: str
    ) -> Iterator[Feedback]:
        about = {self._name(field): as_text(value) for field, value in entry.fields.items()}
        for name, cell in cells.items():
            if name.startswith(FEEDBACK_PREFIX) and cell.strip():
                yield Feedback(
                    trace=trace or first_of(about, "id", "trace", "trace_id") or "",
                    name=name.removeprefix(FEEDBACK_PREFIX),
                    value=cell,
                    timestamp=None if trace else cells.get("timestamp") or None,
                    comment=about.get("comment", ""),
                    user="" if trace else about.get("user", ""),
                )

    def is_only_feedback(self, entry: TraceEntry) -> bool:
        others = {self._name(field) for field in entry.fields} - _BESIDE_FEEDBACK
        return entry.is_row and bool(others) and all(n.startswith(FEEDBACK_PREFIX) for n in others)

    def trace(
        self, entry: TraceEntry, cells: dict[str, str], read_time: Callable[[Any], datetime]
    ) -> Trace:
        row = Row("", 0, cells)
        written_time = cells.get("timestamp", entry.timestamp)
        if written_time == "" or (written_time is None and entry.is_row):
            raise Unusable("it has no timestamp")
        try:
            tags = parse_tags(row)
        except InputError:
            raise Unusable("a tag is too long") from None
        latency = self._amount(row, "latency_ms")
        own = {name: cells[name].strip() for name in self._of_the_answer if name in cells}
        error = None if own.get("error", "").lower() in _NO_ERROR else own["error"]
        variables = self._inputs(entry, cells)
        output = cells.get("output") or entry.output
        trace_id = row.word("id") or entry.id or _derived_id(variables, output, written_time)
        if len(trace_id) > limits.NAME_CHARACTERS or "\0" in trace_id:
            raise Unusable(f"its id is over {limits.NAME_CHARACTERS} characters or not text")
        whole = Trace(
            id=trace_id,
            timestamp=now() if written_time is None else read_time(written_time),
            variables=variables,
            output=output,
            expected=row.text("expected"),
            context=row.texts("context") or entry.context,
            latency_ms=entry.latency_ms if latency is None else latency,
            transcript=self._transcript(entry),
            model=entry.model and str(entry.model),
            version=own.get("version") or entry.version,
            cost=self._amount(row, "cost") if "cost" in own else _cost_of(entry),
            error=error or entry.error,
            tags=tags,
        )
        return whole.redacted(self.redaction)

    def _amount(self, row: Row, column: str) -> float | None:
        try:
            return row.amount(column, mark=self.mark)
        except InputError:  # such as "n/a". The request was still made
            return None

    def _transcript(self, entry: TraceEntry) -> Transcript | None:
        if not any("tool_calls" in turn for turn in entry.transcript):
            return None
        if len(entry.transcript) > limits.TURNS:
            raise Unusable(f"it has over {limits.TURNS:,} turns")
        return entry.transcript

    def _inputs(self, entry: TraceEntry, cells: Mapping[str, str]) -> dict[str, str]:
        found = {
            name: cell
            for name, cell in cells.items()
            if cell and is_variable(name) and name not in self._of_the_answer
        }
        asked = found.get(_INPUT) if _INPUT in self._variables else found.pop(_INPUT, None)
        missing = [name for name in self.needed if name not in cells]
        if not missing and any(name in found for name in self.needed):
            return found
        question = entry.question or asked
        if question and len(missing) == 1:
            return found | {missing[0]: question}
        messages = entry.messages or ([{"role": "user", "content": question}] if question else [])
        if not messages:
            wanted = next(iter(missing or self.needed), "input")
            raise Unusable(f'it has no "{wanted}" and no message from a user')
        said = [{"role": turn["role"], "content": turn["content"]} for turn in messages]
        # An app or a function takes variables, and the user's last turn is the best there is.
        last = {missing[0]: said[-1]["content"]} if len(missing) == 1 else {}
        return found | last | {CONVERSATION: json.dumps(said, ensure_ascii=False)}

    def _own_fields(self, entry: TraceEntry) -> Iterator[tuple[str, Any]]:
        if isinstance(metadata := decoded(entry.fields.get("metadata")), dict):
            known = self._keys | self._variables
            yield from (each for each in metadata.items() if self._name(each[0]) in known)
        yield from entry.fields.items()

    def _is_taken(self, entry: TraceEntry, name: str) -> bool:
        """Logs hold addresses and keys' metadata too, so nothing is taken unasked."""
        if name.startswith((TAG_PREFIX, FEEDBACK_PREFIX)) or name in self._variables:
            return True
        if name in self._of_the_answer:
            return entry.timestamp is None or name == "version"
        if name in COLUMNS:
            return entry.timestamp is None or name == "expected"
        return entry.is_row and name in (_INPUT, CONVERSATION)

    def _label_cells(self, entry: TraceEntry) -> dict[str, str]:
        tags: dict[str, list[str]] = {}
        for label in entry.labels:
            parts = _KEY_AND_VALUE.fullmatch(label)
            if label in self._key_of:
                tags.setdefault(self._key_of[label], []).append(label)
            elif parts and (parts[2] == "=" or parts[1].lower() in self._keys or not self._keys):
                tags.setdefault(parts[1].lower(), []).append(parts[3])
        return {TAG_PREFIX + key: join_texts(values) for key, values in tags.items()}

    def _checked(self, written: str) -> str:
        name, known = self._name(written), [*sorted(self._variables), *COLUMNS, *_OF_THE_ANSWER]
        if name not in known and not name.startswith((TAG_PREFIX, FEEDBACK_PREFIX)):
            raise InputError(
                f"A trace's field can't be mapped to \"{written}\". "
                + suggest(written, [*known, "tag:KEY", "feedback:NAME"], "Names")
            )
        return name


def _cost_of(entry: TraceEntry) -> float | None:
    costs = [cost_of(call, None) for call in entry.calls]
    return stated(entry.cost) or (sum(filter(None, costs)) if costs and None not in costs else None)


def _look_up(entry: TraceEntry, field: str) -> Any:
    if field in entry.fields:
        return entry.fields[field]
    last_turn = entry.messages[-1]["content"] if entry.messages else None
    own = {"input": entry.question or last_turn, "output": entry.output, "model": entry.model}
    if field in own or field == "tags":
        return own.get(field, list(entry.labels) or None)
    value: Any = entry.fields
    for step in field.removeprefix("input." * ("input" not in value)).split("."):
        value = decoded(value)
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _derived_id(variables: Mapping[str, str], output: str | None, written_time: Any) -> str:
    return "t-" + digest([dict(variables), output, str(written_time)])[:16]
