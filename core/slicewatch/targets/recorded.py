"""Outputs that were produced elsewhere and saved as a table."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from slicewatch.disk.tables.header import Vocabulary
from slicewatch.disk.tables.json_rows import parse_json, table_of
from slicewatch.disk.tables.numbers import decimal_mark
from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.table import Row, Table
from slicewatch.disk.text import as_utf8, decode, read_bytes
from slicewatch.model import limits
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import listing
from slicewatch.model.target import Call, Reply, Request, Target, TargetSpec
from slicewatch.model.transcript import FIGURES
from slicewatch.providers.failures import CallFailed
from slicewatch.targets import other_logs
from slicewatch.targets.replies import reported

_COLUMNS = Vocabulary(
    ["id", "output", "context", "error", "messages", "tool_calls", *FIGURES], prefixes=["score"]
)


class RecordedSpec(TargetSpec):
    recorded: str
    encoding: str | None = None
    #: Which provider and prompt, in promptfoo's results.
    of: str | None = None

    def open(self, env: Environment) -> Target:
        return RecordedTarget(env.folder / self.recorded, self)


class RecordedTarget(Target):
    provider = "recorded"
    is_live = False

    def __init__(self, path: Path, spec: RecordedSpec) -> None:
        table = _table_in(path, spec)
        table.require("id", "each output needs the id of its case")
        if "messages" not in table.columns:
            table.require("output", "a recorded target reads its answers from the file")
        self.path = path
        self.model = path.name
        self.scored_dimensions = [
            column.removeprefix("score:") for column in table.columns if column.startswith("score:")
        ]
        self._marks = {n: decimal_mark(row.text(n) for row in table.rows) for n in FIGURES}
        # An error is kept as its message.
        self._answers: dict[str, list[Reply | str]] = {}
        for row in table.rows:
            if not row.word("id"):
                raise row.error("the id is empty. Fill in the id of the case that it answers.")
            self._answers.setdefault(row.word("id"), []).append(self._answer(row))
        replies = (each for rows in self._answers.values() for each in rows)
        self.has_latencies = any(isinstance(r, Reply) and r.latency_ms is not None for r in replies)
        content = {case: list(map(_content, rows)) for case, rows in self._answers.items()}
        self.identity = {"kind": "recorded", "rows": len(table.rows), "content": digest(content)}

    def _answer(self, row: Row) -> Reply | str:
        if row.word("error"):
            return row.word("error")
        told = {name: row.word(name) for name in ("messages", "tool_calls")}
        if "output" not in row.cells and not any(told.values()):
            raise row.error('this row has no output. Add one, or say why in an "error" column.')
        scores = {name: row.amount(f"score:{name}", most=1) for name in self.scored_dimensions}
        fields = {n: row.amount(n, mark=self._marks[n]) for n in FIGURES} | told
        try:
            answer = reported(
                "The row",
                fields | {"output": _output(row, told), "context": row.texts("context")},
                None,
            )
        except CallFailed as flaw:
            return f"{self.model}, row {row.number}: {flaw}"
        return replace(answer, recorded_scores={n: s for n, s in scores.items() if s is not None})

    def check(self, cases: Sequence[str]) -> None:
        if self._answers.keys().isdisjoint(cases):
            raise InputError(
                f"{self.path}: none of its ids ({listing(self._answers, 3)}) belongs to a case "
                f"({listing(cases, 3)}). Use the same ids in both tables."
            )

    @property
    def can_replay_tools(self) -> bool:
        return True

    def repeats(self, case: str, wanted: int) -> int:
        # A case without a row still gets a sample, an error, so that it stays in the count.
        return max(1, min(wanted, len(self._answers.get(case, ()))))

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Call]:
        yield self._look_up

    async def _look_up(self, request: Request) -> Reply:
        if request.case not in self._answers:
            raise CallFailed(f"{self.model} has no row for this case. Add one with its id.")
        answer = self._answers[request.case][request.repeat]
        if isinstance(answer, str):
            raise CallFailed(answer)
        return answer


def _table_in(path: Path, spec: RecordedSpec) -> Table:
    source, content, document = str(path), read_bytes(path, limits.TABLE_BYTES), None
    if path.suffix == ".eval":
        document = other_logs.unpacked_eval(source, content)
    else:
        content = as_utf8(source, content, spec.encoding)
    if path.suffix == ".json" and content.removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
        document = parse_json(source, decode(source, content))
    if rows := other_logs.rows_in(source, document, spec.of):
        return table_of(source, enumerate(rows, start=1), _COLUMNS)
    return parse_table(source, content, _COLUMNS)


def _output(row: Row, told: Mapping[str, str]) -> str | None:
    """An empty cell beside a transcript leaves the answer to that."""
    return row.text("output") or (None if told["messages"].startswith(("[", "{")) else "")


def _content(answer: Reply | str) -> object:
    if isinstance(answer, str):
        return {"error": answer}
    # Left out while empty, so that a file without them keeps its hash.
    newer = {
        n: value for n in (*FIGURES[1:], "messages") if (value := getattr(answer, n)) is not None
    }
    older = [answer.output, answer.latency_ms, answer.context, dict(answer.recorded_scores)]
    return [*older, newer] if newer else older
