"""Draws both sides' answers from a release, shuffled and blind, for people to label."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from slicewatch._util.bulk import batches
from slicewatch.decision.evidence import paired_cases
from slicewatch.decision.spot_checks import SIZES
from slicewatch.judges import audit_set, spot_check
from slicewatch.judges.audit_draw import as_item, checked_raters, checked_scale
from slicewatch.judges.audit_set import USUAL_RATERS, AuditSet, Item, Sheet
from slicewatch.model.case import ALL
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.judge import Scale
from slicewatch.model.phrases import suggest
from slicewatch.model.release import Release, Side
from slicewatch.runs.browse import SampleReader, get_run, suite_of
from slicewatch.runs.scores import graders_of
from slicewatch.store import audit_sets, runs
from slicewatch.store.database import Store

_SECONDS_FOR_A_DRAW = 60
_YES_OR_NO = Scale(0, 1)


def draw(
    store: Store,
    release: Release,
    name: str,
    dimension: str,
    *,
    raters: Sequence[str] = USUAL_RATERS[:1],
    size: int | None = None,
    scale: str | None = None,
    rubric: str | None = None,
) -> AuditSet:
    """The cases that are due and in no set yet. Under the name of its own set, that one grows.

    No seed chooses them, or one could draw until the check passes.
    """
    audit_set.check_name(name := name.strip())
    names = checked_raters(raters, size or 1)
    traces = release.reserve.to_label.get(dimension) if release.reserve else None
    drawn_on = release.reserve if release.reserve and traces else release
    sides = drawn_on.baseline, drawn_on.candidate
    with store.lock("spot-check", _SECONDS_FOR_A_DRAW):
        pairs = _pairs(
            store,
            sides,
            dimension,
            traces or _in_order(store, release, dimension),
            scored=not traces,
        )
        own = [
            each
            for each in spot_check.sets_of(store, dimension)
            if spot_check.is_of(
                store, each, [s.run for s in sides], suite_of(store, sides[1].run).by_id
            )
        ]
        old = next((each for each in own if each.name == name), None)
        if old is None:
            audit_set.check_is_new(store, name)
        have = {item.sample for each in own for item in each.sheet.items}
        wanted = islice(pairs, None if traces else size or _size(release, dimension))
        items = [item for pair in wanted if pair[1].sample not in have for item in pair]
        if not items:
            if old:
                return old
            where = (
                f'Label "{own[0].name}", then decide again.' if own else "Choose another release."
            )
            raise InputError(f"{release.release} has no other answers to draw. {where}")
        random.SystemRandom().shuffle(items)
        sheet = old.sheet if old else _sheet(store, release, dimension, names, scale, rubric)
        numbered = (replace(e, id=f"item-{n}") for n, e in enumerate(items, len(sheet.items) + 1))
        sheet = replace(sheet, items=(*sheet.items, *numbered))
        if old:
            audit_sets.change_sheet(store, name, lambda: sheet.version)
        else:
            audit_set.save(store, AuditSet(name, sheet, {}, release.candidate.run))
    return audit_set.load(store, name)


def name_for(release: Release, dimension: str) -> str:
    """One for each candidate, so that asking twice opens the same set."""
    is_of_traces = release.reserve and dimension in release.reserve.to_label
    checks = (each.audit_set for each in release.spot_checks if each.dimension == dimension)
    usual = f"{'traces' if is_of_traces else 'spot'}-{dimension}-{release.candidate.run[4:]}"
    return usual if is_of_traces else next(filter(None, checks), usual)


def _size(release: Release, dimension: str) -> int:
    due = (each.size for each in release.spot_checks if each.dimension == dimension)
    return next(due, SIZES[0])


def _in_order(store: Store, release: Release, dimension: str) -> list[str]:
    """The same for every run of a model, so that a larger draw holds each smaller one."""
    if dimension not in (judged := [each.dimension for each in release.judges]):
        advice = suggest(dimension, judged, "Judged dimensions") if judged else "Draw from a run."
        raise InputError(f'No judge scores "{dimension}" in {release.release}. {advice}')
    if release.layer == "smoke":
        raise InputError(f"{release.release} ran only the smoke layer.", remedy("gate_full"))
    suite = suite_of(store, release.candidate.run)
    paired = paired_cases(suite, suite_of(store, release.baseline.run))
    model = get_run(store, release.candidate.run).answering_model
    return sorted(paired.intersection(suite.counted_slices[ALL]), key=lambda c: digest([model, c]))


def _pairs(
    store: Store, sides: Sequence[Side], dimension: str, cases: Sequence[str], *, scored: bool
) -> Iterator[list[Item]]:
    """Each side's first answer to a case, if both have one. It may have to be `scored`."""
    graders = graders_of(store, sides[1].run)
    readers = [SampleReader(store, runs.with_answers(store, s.run).id, graders) for s in sides]
    for ids in batches(cases, SIZES[-1]):
        firsts = [
            {
                each.case: each
                for each in sorted(reader.of_cases(set(ids)), key=lambda each: -each.repeat)
                if each.output is not None
                and (not scored or each.scores.get(dimension) is not None)
            }
            for reader in readers
        ]
        for case in (each for each in ids if all(each in side for side in firsts)):
            yield [
                replace(as_item(graders.suite, side[case], dimension), side=name)
                for name, side in zip(spot_check.SIDES, firsts, strict=True)
            ]


def _sheet(
    store: Store,
    release: Release,
    dimension: str,
    raters: tuple[str, ...],
    scale: str | None,
    rubric: str | None,
) -> Sheet:
    """Raters are asked what the judge's raters were, on a scale like that of the cell."""
    judges = graders_of(store, release.candidate.run).judges(dimension)
    is_graded = any(each.spec.is_graded for each in judges)
    steps = checked_scale(scale, audit_set.usual_scale(dimension) if is_graded else _YES_OR_NO)
    known = (each.audit_set for each in release.judges if each.dimension == dimension)
    sheets = (audit_set.load(store, n).sheet for n in known if n and audit_set.exists(store, n))
    asked = next((each.rubric for each in sheets if each.scale == steps), None)
    return Sheet(
        dimension=dimension,
        scale=steps,
        rubric=rubric or asked or audit_set.usual_rubric(dimension, steps),
        raters=raters,
        items=(),
        is_spot_check=True,
    )
