"""A judge by name and version, and whether it may decide."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slicewatch.model.calibration import Calibration
from slicewatch.model.judge import JudgeSpec, JudgeState


@dataclass(frozen=True)
class JudgeVersion:
    name: str
    #: Counts a name's different versions, from 1.
    number: int
    sha: str
    spec: JudgeSpec
    folder: Path
    editable: bool = False

    @property
    def label(self) -> str:
        return f"{self.name}@{self.number}"


@dataclass(frozen=True)
class Trust:
    state: JudgeState
    #: The calibration that the state rests on. An undecided one changes nothing.
    basis: Calibration | None = None


@dataclass(frozen=True)
class JudgeStanding:
    name: str
    #: None for a judge that exists only as recorded scores.
    version: JudgeVersion | None
    sha: str
    trust: Trust
    is_current: bool

    @property
    def label(self) -> str:
        return self.version.label if self.version else self.name

    @property
    def model(self) -> str:
        return (
            str(self.version.spec.python or self.version.spec.model) if self.version else "recorded"
        )

    def to_dict(self) -> dict[str, Any]:
        basis = self.trust.basis
        return {
            "judge": self.name,
            "version": self.version and self.version.number,
            "current": self.is_current,
            "sha": self.sha,
            "model": self.model,
            "state": self.trust.state,
            "calibration": basis and basis.calibration,
            "noise_floor": basis and basis.noise_floor,
        }
