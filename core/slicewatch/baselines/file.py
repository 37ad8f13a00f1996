"""What a baseline file holds, and how it is laid out, sealed and read.

Format 2 has a line a case, which changes only if its answers do.

Whatever differs on every pin, such as latencies, is kept apart on one line. In memory a file is
always as format 1 had it: a list of cases, and a list of answers with their repeats.
"""

import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any, Final, Literal

from pydantic import BaseModel, Field, ValidationError

from slicewatch._util.texts import JSON_NESTING, load_json
from slicewatch.disk.files import decode, open_bytes
from slicewatch.judges.audit_set import RaterLabel, Sheet
from slicewatch.judges.calibration import Calibration
from slicewatch.model.edit import Acceptance
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import AgentManifest, Manifest, digest
from slicewatch.model.spec import Share, first_problem

FORMAT: Final = 2
KIND = "slicewatch-baseline"
_AGAIN = remedy("export_baseline")
#: With room for its own levels around the deepest transcript.
_DEEPEST = 2 * JSON_NESTING
_SEALED_SINCE = 2
Document = dict[str, Any]
_NESTED = ("anchor", "reserve")
_REPEAT = ("repeat", "latency_ms", "input_tokens", "output_tokens", "cost")
#: Each member of these gets a line of its own.
_SPREAD = {"cases", "judges", "overrules", "items", "scores", "disagreements", "accepted", "edits"}


class FiledMark(BaseModel):
    value: Share | None = None
    passed: bool | None = None
    reason: str = ""


class Repeat(BaseModel):
    repeat: int = Field(ge=0)
    latency_ms: float | None = Field(None, ge=0)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class FiledAnswer(BaseModel):
    """One output, and the repeats that gave it."""

    case: str
    outcome: Literal["passed", "failed", "error", "unscored"]
    marks: dict[str, FiledMark] = Field(default_factory=dict)
    output: str | None = None
    error: str | None = None
    truncated: bool = False
    details: dict[str, Any] = Field(default_factory=dict)
    repeats: list[Repeat]


class Calibrated(BaseModel):
    """A judge's calibration, and the audit set that it was held against."""

    calibration: Calibration
    sheet: Sheet
    labels: dict[str, dict[str, RaterLabel]]


class Overruled(BaseModel):
    answer: str
    case_id: str
    name: str
    reason: str
    created_at: datetime


class Origin(BaseModel):
    run: str = Field(pattern=r"^run-[0-9a-f]{10}$")
    target: str
    provider: str
    model: str
    created_at: datetime
    deterministic: bool
    repeats: int = Field(ge=1)
    user: str | None = None
    commit: str | None = Field(None, pattern=r"^[0-9a-f]{40,64}$")


class BaselineFile(BaseModel):
    format: Literal[1, 2]
    kind: Literal["slicewatch-baseline"]
    #: The rule under which it was written. From 2 on, a file has a seal.
    rule_version: int = 1
    suite: str
    accepted: list[Acceptance] = Field(default_factory=list)
    origin: Origin
    manifest: AgentManifest | Manifest = Field(union_mode="left_to_right")
    #: The documents behind the manifest's hashes. The dataset's follows from the cases.
    inputs: dict[Literal["model", "prompt", "retrieval", "tools", "judge"], Any]
    definition: dict[str, Any]
    bindings: dict[str, Any]
    cases: list[dict[str, Any]]
    answers: list[FiledAnswer]
    judges: list[Calibrated]
    overrules: list[Overruled]
    #: The last baseline that a person pinned, if this one was promoted.
    anchor: "BaselineFile | None" = None
    #: Its answers to the reserve.
    reserve: "BaselineFile | None" = None

    def content(self) -> bytes:
        newest = {"format": FORMAT, "rule_version": max(self.rule_version, _SEALED_SINCE)}
        flat = self.model_copy(update=newest).model_dump(mode="json", exclude_defaults=True)
        document = _as_format_2(flat)
        return (_as_text(document | {"seal": digest(document)}) + "\n").encode()


def read(path: Path, content: bytes) -> tuple[BaselineFile, bool | None]:
    """Also whether it still has its seal. None for a file from before there were seals."""
    try:
        document = load_json(decode(str(path), content), _DEEPEST)
    except ValueError as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(
            f"{path}{line}: this is not a whole baseline file. A merge may have cut it.", _AGAIN
        ) from None
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise InputError(f"{path}: this is no baseline file.", _AGAIN)
    if document.get("format") not in (1, FORMAT):
        raise InputError(f"{path}: this version reads up to format {FORMAT}. Upgrade Slicewatch.")
    try:
        flat = document if document["format"] == 1 else _as_format_1(document)
        file = BaselineFile.model_validate(flat)
    except ValidationError as error:
        raise damaged(path, first_problem(error)[1]) from None
    except (LookupError, TypeError, ValueError):
        raise damaged(path, "its answers do not match its cases") from None
    seal = document.pop("seal", None)
    has_newer_parts = file.format > 1 or file.accepted or file.anchor or file.reserve
    is_older = seal is None and file.rule_version < _SEALED_SINCE and not has_newer_parts
    return file, None if is_older else seal == digest(document)


def is_one(path: Path) -> bool:
    """By its start, where it says what kind of file it is."""
    if not path.is_file():
        return False
    with open_bytes(path) as file:
        start = file.read(400).lstrip(b"\xef\xbb\xbf")
    return start.startswith(b"{") and KIND.encode() in start


def damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path} was changed after its export: {problem.rstrip('.')}.", _AGAIN)


def _as_format_2(flat: Document) -> Document:
    answers = defaultdict(list)
    for answer in flat["answers"]:
        answers[answer["case"]].append(answer)
    lines, repeats = [], []
    for case in flat["cases"]:
        own = sorted(answers[case["id"]], key=lambda each: (-len(each["repeats"]), _text(each)))
        said = [
            {"times": len(each["repeats"]), **_without(each, "case", "repeats")} for each in own
        ]
        means = _without(_means(own), "id", "case", "answers")  # a metric may have such a name
        lines.append({"id": case["id"], **means, "case": _without(case, "id"), "answers": said})
        repeats.append([[list(map(one.get, _REPEAT)) for one in each["repeats"]] for each in own])
    nested = {name: _as_format_2(flat[name]) for name in _NESTED if name in flat}
    rest = _without(flat, "cases", "answers", *_NESTED)
    return {**rest, "cases": lines, "repeats": repeats, **nested}


def _as_format_1(document: Document) -> Document:
    """Raises LookupError, TypeError or ValueError if it is out of shape."""
    lines = document["cases"]
    answers = [
        _without(answer, "times")
        | {"case": line["id"], "repeats": [dict(zip(_REPEAT, r, strict=True)) for r in repeats]}
        for line, of_case in zip(lines, document["repeats"], strict=True)
        for answer, repeats in zip(line["answers"], of_case, strict=True)
    ]
    cases = [{"id": line["id"], **line["case"]} for line in lines]
    nested = {name: _as_format_1(document[name]) for name in _NESTED if name in document}
    return {**_without(document, "repeats"), "cases": cases, "answers": answers, **nested}


def _as_text(value: Any, level: int = 0, *, spread: bool = True) -> str:
    indent = " " * (level + 1)
    if isinstance(value, dict) and value and (spread or _holds_a_list_to_spread(value)):
        lines = [
            f"{indent}{json.dumps(key)}: {_as_text(each, level + 1, spread=key in _SPREAD)}"
            for key, each in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent[1:]}}}"
    if isinstance(value, list) and value and spread:
        lines = [indent + _as_text(each, level + 1, spread=False) for each in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent[1:]}]"
    return json.dumps(value, ensure_ascii=False)


def _holds_a_list_to_spread(value: Document) -> bool:
    return "answers" not in value and not value.keys().isdisjoint({"calibration", "items", "edits"})


def _means(answers: list[Document]) -> dict[str, float]:
    """Each dimension's pass rate, for the reader alone."""
    verdicts: defaultdict[str, list[bool]] = defaultdict(list)
    for answer in answers:
        for dimension, mark in answer.get("marks", {}).items():
            if {"value", "passed"} <= mark.keys():
                verdicts[dimension] += [mark["passed"]] * len(answer["repeats"])
    return {dimension: round(fmean(each), 2) for dimension, each in sorted(verdicts.items())}


def _text(answer: Document) -> str:
    return json.dumps(_without(answer, "repeats"), sort_keys=True)


def _without(document: Document, *keys: str) -> Document:
    return {key: document[key] for key in document if key not in keys}
