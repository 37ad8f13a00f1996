"""What a run's label and fields scorers found, beyond a score."""

from dataclasses import dataclass

#: Stands for an answer that names none. A class is trimmed, so none is spelled so.
NO_CLASS = " "


@dataclass(frozen=True, kw_only=True)
class ClassScores:
    """As in scikit-learn, a class that was never answered has a precision of 0."""

    label: str
    precision: float
    recall: float
    f1: float
    #: Its cases that have a scored answer.
    support: int


@dataclass(frozen=True, kw_only=True)
class Confusion:
    expected: str
    #: None for an answer that is no class.
    answered: str | None
    #: A case whose repeats differ is shared among its answers.
    cases: float


@dataclass(frozen=True, kw_only=True)
class FieldScore:
    dimension: str
    #: A nested one has a dotted name.
    field: str
    cases: int
    value: float
