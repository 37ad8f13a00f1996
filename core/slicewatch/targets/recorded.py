"""Outputs that were produced elsewhere: a table, promptfoo's results or Inspect's log."""

import io
import re
import sys
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from slicewatch._util.texts import load_json
from slicewatch.disk.files import as_utf8, check_size, decode, read_bytes
from slicewatch.disk.packed import read_member
from slicewatch.disk.tables.read import as_text, parse_json, parse_table, table_of
from slicewatch.disk.tables.table import Row, Table, Vocabulary
from slicewatch.disk.tables.values import decimal_mark
from slicewatch.formats.endings import ending_of
from slicewatch.formats.turns import decoded, decoded_list, logged_turns
from slicewatch.formats.usage import Usage, usage_in
from slicewatch.model import limits
from slicewatch.model.case import derive_id, variable_name
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import listing
from slicewatch.model.target import Call, Reply, Request, Target, TargetSpec
from slicewatch.model.transcript import FIGURES
from slicewatch.providers.failures import CallFailed
from slicewatch.targets.replies import reported

Cells = dict[str, Any]
_PROMPTFOO_ERROR = 2
_INSPECT_VALUES = {"C": 1, "I": 0, "P": 0.5, "N": 0}
#: All that is read of one. Its events are most of a log.
_OF_A_SAMPLE = ("id", "epoch", "output", "error", "scores", "messages", "model_usage")
_COLUMNS = Vocabulary(
    ["id", "output", "context", "error", "messages", "tool_calls", *FIGURES], prefixes=["score"]
)


def rows_in(source: str, document: Any, of: str | None) -> list[Cells] | None:
    """None for any other JSON. `of` chooses among several systems in one file."""
    try:
        if not isinstance(document, dict):
            return None
        if isinstance(results := document.get("results"), dict) and "results" in results:
            return _one_system(source, _promptfoo(results["results"]), of)
        if "eval" in document and "plan" in document:
            return list(map(_inspect, sorted(document["samples"], key=lambda each: each["epoch"])))
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{source}: this log lacks a part that it should have ({error}). Write it again, with "
            "its samples."
        ) from None
    return None


def unpacked_eval(source: str, content: bytes) -> dict[str, Any]:
    """An Inspect `.eval` file, which is a zip packed with Zstandard, as its JSON log."""
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as log:
            # A sample that was tried again is there twice, and the later one counts.
            names = dict.fromkeys(n for n in log.namelist() if re.fullmatch(r"samples/.+json", n))
            members = list(map(log.getinfo, names))
            check_size(f"{source}, unpacked", sum(m.file_size for m in members), limits.TABLE_BYTES)
            for each in members:
                check_size(f"{source}, {each.filename}", each.file_size, limits.RECORD_BYTES)
            read = (load_json(read_member(log, each)) for each in members)
            samples = [{key: each.get(key) for key in _OF_A_SAMPLE} for each in read]
    except InputError:
        raise
    except Exception:  # each way of packing has errors of its own
        samples = []
    if not samples:
        raise InputError(f"{source}: this is no whole Inspect log with samples. Write it again.")
    return {"eval": {}, "plan": {}, "samples": samples}


def _one_system(source: str, rows: Iterator[tuple[str, Cells]], of: str | None) -> list[Cells]:
    systems = defaultdict(list)
    for name, cells in rows:
        systems[name].append(cells)
    if of not in systems and (of or len(systems) != 1):
        raise InputError(f'{source} holds the results of {listing(systems)}. Name one with "of".')
    return systems[of or next(iter(systems))]


def _promptfoo(results: list[Any]) -> Iterator[tuple[str, Cells]]:
    """A case's id comes from its variables, as it does when its test is imported."""
    prompts: defaultdict[str, set[int]] = defaultdict(set)
    names = [each["provider"].get("label") or each["provider"]["id"] for each in results]
    for name, each in zip(names, results, strict=True):
        prompts[name].add(each["promptIdx"])
    # Tests may share their variables. Their repeats share the assertions too.
    twins: defaultdict[str, dict[str, int]] = defaultdict(dict)
    in_order = sorted(zip(names, results, strict=True), key=lambda pair: pair[1].get("testIdx", 0))
    for name, each in in_order:
        given = {variable_name(n): as_text(v) for n, v in each["vars"].items() if n[:2] != "__"}
        reply = each.get("response") or {}
        case = derive_id({n: v for n, v in given.items() if v}, ())
        nth = twins[case].setdefault(as_text(each.get("testCase")), len(twins[case]) + 1)
        cells: Cells = {"id": case + f"-{nth}" * (nth > 1), "output": None}
        # Its "error" also says why an assertion failed.
        if each.get("failureReason") == _PROMPTFOO_ERROR or reply.get("output") is None:
            cells["error"] = each.get("error") or "promptfoo has no answer"
        else:
            cells |= {"output": reply["output"], "score:task": int(each["success"])}
            cells |= _calls_in(reply["output"])
        if not reply.get("cached"):
            cells |= dict.fromkeys(FIGURES[1:3]) | usage_in(reply.get("tokenUsage") or {}).figures()
            cells |= {"latency_ms": each.get("latencyMs"), "cost": each.get("cost") or None}
        nth = sorted(prompts[name]).index(each["promptIdx"]) + 1
        yield name + f" prompt {nth}" * (len(prompts[name]) > 1), cells


def _calls_in(output: Any) -> Cells:
    """promptfoo gives a model's calls as the output, or the whole message if that has text too."""
    listed = output.get("tool_calls") if isinstance(output, dict) else None
    if isinstance(output, str) and '"tool_use"' in output:  # Anthropic's blocks, a paragraph each
        output = list(map(decoded, output.split("\n\n")))
    items = [each for each in decoded_list(listed or output) if isinstance(each, dict)]
    if items and all("function" in each for each in items):
        return {"tool_calls": items}
    turns = logged_turns([{"role": "assistant", "content": items}])
    calls = [call for turn in turns for call in turn.get("tool_calls", ())]
    return {"tool_calls": calls} if calls else {}


def _inspect(sample: dict[str, Any]) -> Cells:
    cells: Cells = {"id": sample["id"], "output": None}
    choices = sample["output"].get("choices")
    if sample.get("error") or not choices:
        return cells | {
            "error": (sample.get("error") or {}).get("message", "Inspect has no answer")
        }
    if ending_of(choices[0].get("stop_reason")) == "cut":
        return cells | {"error": "the answer ran out of tokens"}
    said, turns = choices[0]["message"]["content"], sample.get("messages") or []
    texts = [said] if isinstance(said, str) else [p["text"] for p in said if p["type"] == "text"]
    cells |= {"output": "\n".join(texts)}
    # An agent took several steps, of which `output` is only the last.
    is_an_agent = any(turn.get("tool_calls") for turn in turns)
    cells |= {"messages": turns} if is_an_agent else {}
    cells |= dict.fromkeys(FIGURES[1:3]) | _inspect_usage(sample, is_an_agent).figures()
    if (seconds := sample["output"].get("time")) is not None and not is_an_agent:
        cells["latency_ms"] = round(seconds * 1000, 3)
    scores = {name: _share(each["value"]) for name, each in (sample.get("scores") or {}).items()}
    first = {"task": next(iter(scores.values()), None)} if scores else {}
    return cells | {f"score:{name.lower()}": value for name, value in (first | scores).items()}


def _inspect_usage(sample: dict[str, Any], is_an_agent: bool) -> Usage:
    """A sample's own total is by model, and may hold a grader's too."""
    if not is_an_agent:
        return usage_in(sample["output"].get("usage") or {})
    by_model, name = sample.get("model_usage") or {}, sample["output"].get("model") or ""
    own = [usage for model, usage in by_model.items() if model.rpartition("/")[2] in name]
    return usage_in((own or [*by_model.values()] or [{}])[0])


def _share(value: Any) -> float | None:
    """Any other kind of value leaves the sample unscored."""
    found = _INSPECT_VALUES.get(value) if isinstance(value, str) else value
    return float(found) if isinstance(found, int | float) and 0 <= found <= 1 else None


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

    def can_answer(self, cases: Iterable[str]) -> bool:
        return not self._answers.keys().isdisjoint(cases)

    def check(self, cases: Sequence[str]) -> None:
        if not self.can_answer(cases):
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
        document = unpacked_eval(source, content)
    else:
        content = as_utf8(source, content, spec.encoding)
    if path.suffix == ".json" and content.removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
        document = parse_json(source, decode(source, content))
    if rows := rows_in(source, document, spec.of):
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
