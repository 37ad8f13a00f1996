"""What every report says of a judge behind its scores."""

from dataclasses import dataclass
from typing import Literal

from slicewatch.model.phrases import count
from slicewatch.stats.estimates import Interval

State = Literal["uncalibrated", "trusted", "stale", "retired"]


@dataclass(frozen=True, kw_only=True)
class Correction:
    """The run's score as raters would give it, from their labels on some of its answers."""

    value: float
    interval: Interval | None
    labelled: int
    audit_set: str


@dataclass(frozen=True, kw_only=True)
class JudgeNotice:
    judge: str
    sha: str
    dimension: str
    state: State
    calibration: str | None
    audit_set: str | None
    model_labelled: bool
    noise_floor: float | None
    corrected: Correction | None

    @property
    def sentence(self) -> str:
        text = f'The {self.dimension} judge "{self.judge}" is {self.state}'
        if self.noise_floor is None:
            text += ", so its noise floor is unknown."
        else:
            labels = "model-made labels" if self.model_labelled else "people's labels"
            text += f", with a noise floor of {self.noise_floor:.3f} against {labels}."
        if found := self.corrected:
            ends = found.interval
            span = f" ({ends.low:.3f} to {ends.high:.3f})" if ends else ""
            labelled = count(found.labelled, "label")
            text += f" Corrected by {labelled} on this run, the score is {found.value:.3f}{span}."
        return text
