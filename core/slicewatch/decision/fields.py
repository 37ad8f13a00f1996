"""Each field of a JSON answer as evidence of its own, since a mean over twenty would hide one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.tally import CaseTally, Tallies, is_change
from slicewatch.model import limits
from slicewatch.model.case import ALL
from slicewatch.model.release import CaseChange, Cell


@dataclass(frozen=True)
class Field:
    name: str
    dimension: str
    #: As if the field were all that its dimension scores.
    evidence: Evidence

    @property
    def total(self) -> Evidence:
        return replace(self.evidence, slices={ALL: self.evidence.slices[ALL]})

    @property
    def changes(self) -> list[CaseChange]:
        pairs = self.evidence.now.pairs(self.dimension, self.evidence.slices[ALL])
        return [
            CaseChange(
                case=case,
                dimension=self.dimension,
                baseline=then.mean,
                candidate=now.mean,
                slice=slice_of_field(self.name),
            )
            for case, (then, now) in pairs.items()
            if is_change(now.mean - then.mean)
        ]

    @property
    def varies(self) -> bool:
        pairs = self.evidence.now.pairs(self.dimension, self.evidence.slices[ALL])
        return any(len({*then.values, *now.values}) > 1 for then, now in pairs.values())

    def named(self, cell: Cell) -> Cell:
        name = slice_of_field(self.name)
        whole = name if cell.slice == ALL else f"{cell.slice}, {name}"
        return replace(cell, slice=whole, field=self.name, within=cell.slice)


def slice_of_field(name: str) -> str:
    return f"field:{name}"


def fields_in(evidence: Evidence) -> list[Field]:
    """They share one level among themselves, so that they make no other fall harder to prove.

    A field that is alike in all of each case's answers can't alarm, and takes no share.
    """
    named = () if evidence.other_user or ALL not in evidence.slices else _named(evidence)
    found = [Field(name, of, _alone(evidence, of, name)) for of, name in named]
    alike = max(1, sum(each.varies for each in found))
    return [replace(each, evidence=replace(each.evidence, alike=alike)) for each in found]


def _named(evidence: Evidence) -> Iterator[tuple[str, str]]:
    for dimension, by_case in evidence.now.baseline.items():
        seen = Counter(name for tally in by_case.values() for name in tally.fields or ())
        commonest = sorted(seen, key=lambda name: (-seen[name], name))[: limits.FIELDS]
        yield from ((dimension, name) for name in sorted(commonest))


def _alone(evidence: Evidence, dimension: str, name: str) -> Evidence:
    def side(tallies: Tallies) -> Tallies:
        return {dimension: dict(_of_field(tallies.get(dimension, {}), name))}

    def look(whole: Look) -> Look:
        return Look(side(whole.baseline), side(whole.candidate), whole.drawn)

    now, reserve = look(evidence.now), evidence.reserve
    return replace(
        evidence,
        now=now,
        first=now if evidence.first is evidence.now else look(evidence.first),
        reserve=reserve and replace(reserve, look=look(reserve.look), labels=()),
        label_dimension=None,
        classes={},
        usual_rises={},
    )


def _of_field(by_case: Mapping[str, CaseTally], name: str) -> Iterable[tuple[str, CaseTally]]:
    return (
        (case, replace(tally, values=values, passed=int(sum(values)), fields=None))
        for case, tally in by_case.items()
        if tally.fields and (values := tally.fields.get(name))
    )
