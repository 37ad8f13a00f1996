"""Runs what a receipt pinned again, and says whether the scores agree within noise."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from slicewatch.decision.evidence import Look
from slicewatch.decision.tally import MOST_MISSING, ROUNDING, SIGNIFICANCE, cell_value
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import manifest_of
from slicewatch.model.phrases import count, joined
from slicewatch.model.run import JSON_FORMAT
from slicewatch.receipts import bundle, contents
from slicewatch.receipts.envelope import receipt_in
from slicewatch.receipts.recomputation import Bundled
from slicewatch.runs.plan import Plan, SuiteSource, plan_run, replan
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.stats.permutation import holm, within_case_test
from slicewatch.store import runs
from slicewatch.store.database import Store


@dataclass(frozen=True)
class Reproduced:
    slice: str
    dimension: str
    signed: float | None
    again: float | None
    #: Two-sided, and adjusted for the number of cells.
    p_value: float
    #: "agrees", "differs", or "inconclusive" where over 5% of the new samples have no score.
    status: str


@dataclass(frozen=True)
class Reproduction:
    release: str
    run: str
    cells: tuple[Reproduced, ...]

    @property
    def agrees(self) -> bool | None:
        """None where errors leave it open."""
        statuses = {cell.status for cell in self.cells}
        return False if "differs" in statuses else True if statuses == {"agrees"} else None

    @property
    def headline(self) -> str:
        if self.agrees is None:
            return f"Too many samples of {self.run} have no score to tell. Mend that first."
        differing = sum(cell.status == "differs" for cell in self.cells)
        cells = count(len(self.cells), "cell")
        if differing:
            return f"Not reproduced: {differing:,} of {cells} moved beyond rerun noise."
        return f"Reproduced: every cell agrees with {self.release} within rerun noise."

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, "agrees": self.agrees, **asdict(self)}


def find_bundle(store: Store, name: str, content: bytes | None) -> Bundled:
    """`name` is a release's id, or that of a file with this content: a receipt or a bundle."""
    if content is None or not bundle.is_bundle(content):
        named = receipt_in((content or b"").decode(errors="replace")).get("release_id", name)
        content = bundle.bundle(store, str(named))
    files = bundle.unpacked(name, content)
    try:
        bundled = Bundled({each: files[each] or b"" for each in contents.FILES})
        bundled.scored("candidate")
    except (ValueError, TypeError, LookupError, AttributeError):
        raise InputError(
            f"{name} is damaged. Verify it to see where.", remedy("use", command="receipt verify")
        ) from None
    return bundled


def plan_for(store: Store, bundled: Bundled, source: SuiteSource | None) -> Plan:
    """The target comes from the user's own suite or store, never from the bundle."""
    candidate = bundled.release.candidate
    row = runs.find(store, candidate.run)
    if source is None and row is None:
        raise InputError(
            f"{candidate.run} is not in this store, and nothing in a bundle is ever run. Name your "
            "own copy of its suite.",
            remedy("give", option="suite"),
        )
    plan = (
        plan_run(source, candidate.target)
        if source
        else replan(store, runs.get(store, candidate.run))
    )
    if moved := manifest_of(plan.manifest).moved_since(candidate.manifest):
        raise InputError(
            f"The {joined(moved)} is not what the receipt pinned, so no call was made. Check out "
            "the files as they were."
        )
    drawn = tuple(dict.fromkeys(each.case_id for each in bundled.scored("candidate").sheet.rows))
    repeats = candidate.first_look or candidate.depth.repeats
    only = drawn if len(drawn) < len(plan.suite.cases) else None
    plan = replace(plan, repeats=repeats, deeper={}, only=only)
    plan.check()
    return plan


def compared(store: Store, bundled: Bundled, run: str) -> Reproduction:
    """`run` is the finished run of what `plan_for` gave."""
    row, graders = runs.get(store, run), graders_of(store, run)
    sheet = scoresheet(store, run, graders, row.plan.only or graders.suite.by_id)
    signed = bundled.scored("candidate").sheet.tally(bundled.release.candidate.depth)
    look = Look(signed, sheet.tally(row.plan.depth))
    found = [
        cell
        for name, members in graders.suite.counted_slices.items()
        for dimension in graders.suite.definition.dimensions
        if (cell := _compared(look, name, dimension, members))
    ]
    is_exact = row.plan.is_deterministic or row.provider == "recorded"
    cells = []
    for cell, p_value in zip(found, holm([each.p_value for each in found]), strict=True):
        moved = abs((cell.signed or 0) - (cell.again or 0)) > ROUNDING
        differs = moved and (is_exact or p_value <= SIGNIFICANCE)
        cells.append(replace(cell, p_value=p_value, status="differs" if differs else cell.status))
    return Reproduction(str(bundled.release.release), run, tuple(cells))


def _compared(look: Look, name: str, dimension: str, members: list[str]) -> Reproduced | None:
    by_case = look.candidate.get(dimension, {})
    if not (tallies := [by_case[case] for case in members if case in by_case]):
        return None
    pairs = look.pairs(dimension, members).values()
    tails = within_case_test((then.values, now.values) for then, now in pairs)
    missing = sum(each.missing for each in tallies) / sum(each.samples for each in tallies)
    signed, again = (cell_value(dimension, [pair[side] for pair in pairs]) for side in (0, 1))
    status = "inconclusive" if missing > MOST_MISSING or not pairs else "agrees"
    p_value = min(1.0, 2 * min(tails.worse, tails.better))
    return Reproduced(name, dimension, signed, again, p_value, status)
