"""What a baseline file holds, and how it is sealed and read."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import BaseModel, Field, ValidationError

from slicewatch.disk.files import decode, read_bytes
from slicewatch.gate import baseline_layout
from slicewatch.judges.audit_set import RaterLabel, Sheet
from slicewatch.judges.calibration import Calibration
from slicewatch.model import limits
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import AgentManifest, Manifest, digest
from slicewatch.model.release import Acceptance
from slicewatch.model.spec import Share, first_problem

FORMAT: Final = 2
KIND = "slicewatch-baseline"
_AGAIN = remedy("export_baseline")
_SEALED_SINCE = 2


class Mark(BaseModel):
    value: Share | None = None
    passed: bool | None = None
    reason: str = ""


class Repeat(BaseModel):
    repeat: int = Field(ge=0)
    latency_ms: float | None = Field(None, ge=0)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Answer(BaseModel):
    """One output, and the repeats that gave it."""

    case: str
    outcome: Literal["passed", "failed", "error", "unscored"]
    marks: dict[str, Mark] = Field(default_factory=dict)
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
    answers: list[Answer]
    judges: list[Calibrated]
    overrules: list[Overruled]
    #: The last baseline that a person pinned, if this one was promoted.
    anchor: "BaselineFile | None" = None

    def content(self) -> bytes:
        newest = {"format": FORMAT, "rule_version": max(self.rule_version, _SEALED_SINCE)}
        flat = self.model_copy(update=newest).model_dump(mode="json", exclude_defaults=True)
        document = baseline_layout.by_case(flat)
        return (baseline_layout.as_text(document | {"seal": digest(document)}) + "\n").encode()


def read(path: Path) -> tuple[BaselineFile, bool | None]:
    """Also whether it still has its seal. None for a file from before there were seals."""
    try:
        document = json.loads(decode(str(path), read_bytes(path, limits.TABLE_BYTES)))
    except (json.JSONDecodeError, RecursionError) as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(
            f"{path}{line}: this is not a whole baseline file. A merge may have cut it.", _AGAIN
        ) from None
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise InputError(f"{path}: this is no baseline file.", _AGAIN)
    if document.get("format") not in (1, FORMAT):
        raise InputError(f"{path}: this version reads up to format {FORMAT}. Upgrade Slicewatch.")
    try:
        flat = document if document["format"] == 1 else baseline_layout.flattened(document)
        file = BaselineFile.model_validate(flat)
    except ValidationError as error:
        raise damaged(path, first_problem(error)[1]) from None
    except (LookupError, TypeError, ValueError):
        raise damaged(path, "its answers do not match its cases") from None
    seal = document.pop("seal", None)
    has_newer_parts = file.format > 1 or file.accepted or file.anchor
    is_older = seal is None and file.rule_version < _SEALED_SINCE and not has_newer_parts
    return file, None if is_older else seal == digest(document)


def damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path} was changed after its export: {problem.rstrip('.')}.", _AGAIN)
