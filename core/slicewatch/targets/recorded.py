"""Outputs that were produced elsewhere and saved as a table."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from slicewatch.disk.tables.header import Vocabulary
from slicewatch.disk.tables.numbers import decimal_mark
from slicewatch.disk.tables.read import read_table
from slicewatch.disk.tables.table import Row
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import listing
from slicewatch.model.target import Call, Reply, Request, Target, TargetSpec
from slicewatch.providers.failures import CallFailed

_FIGURES = ("latency_ms", "input_tokens", "output_tokens", "cost")
_COLUMNS = Vocabulary(["id", "output", "context", "error", *_FIGURES], prefixes=["score"])


class RecordedSpec(TargetSpec):
    recorded: str

    def open(self, env: Environment) -> Target:
        return RecordedTarget(env.folder / self.recorded)


class RecordedTarget(Target):
    provider = "recorded"
    is_live = False

    def __init__(self, path: Path) -> None:
        table = read_table(path, _COLUMNS)
        table.require("id", "each output needs the id of its case")
        table.require("output", "a recorded target reads its answers from the file")
        self.path = path
        self.model = path.name
        self.scored_dimensions = [
            column.removeprefix("score:") for column in table.columns if column.startswith("score:")
        ]
        self.has_latencies = any(row.word("latency_ms") for row in table.rows)
        self._marks = {n: decimal_mark(row.text(n) for row in table.rows) for n in _FIGURES}
        # An error is kept as its message.
        self._answers: dict[str, list[Reply | str]] = {}
        for row in table.rows:
            if not row.word("id"):
                raise row.error("the id is empty. Fill in the id of the case that it answers.")
            self._answers.setdefault(row.word("id"), []).append(self._answer(row))
        content = {case: list(map(_content, rows)) for case, rows in self._answers.items()}
        self.identity = {"kind": "recorded", "rows": len(table.rows), "content": digest(content)}

    def _answer(self, row: Row) -> Reply | str:
        if row.word("error"):
            return row.word("error")
        if "output" not in row.cells:
            raise row.error('this row has no output. Add one, or say why in an "error" column.')
        scores = {name: row.amount(f"score:{name}", most=1) for name in self.scored_dimensions}
        return Reply(
            output=row.text("output"),
            latency_ms=row.amount("latency_ms", mark=self._marks["latency_ms"]),
            input_tokens=self._tokens(row, "input_tokens"),
            output_tokens=self._tokens(row, "output_tokens"),
            cost=row.amount("cost", mark=self._marks["cost"]),
            context=row.texts("context"),
            recorded_scores={name: score for name, score in scores.items() if score is not None},
        )

    def _tokens(self, row: Row, column: str) -> int | None:
        found = row.amount(column, most=2**31 - 1, mark=self._marks[column])
        return None if found is None else round(found)

    def check(self, cases: Sequence[str]) -> None:
        if self._answers.keys().isdisjoint(cases):
            raise InputError(
                f"{self.path}: none of its ids ({listing(self._answers, 3)}) belongs to a case "
                f"({listing(cases, 3)}). Use the same ids in both tables."
            )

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


def _content(answer: Reply | str) -> object:
    if isinstance(answer, str):
        return {"error": answer}
    # Left out while empty, so that a file without them keeps its hash.
    newer = {name: value for name in _FIGURES[1:] if (value := getattr(answer, name)) is not None}
    older = [answer.output, answer.latency_ms, answer.context, dict(answer.recorded_scores)]
    return [*older, newer] if newer else older
