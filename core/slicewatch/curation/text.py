"""Patterns, flaws, drafts and flips in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from slicewatch.model.curation import Draft, Drafted, Failures, Flaw, Flip, Mistake, Pattern
from slicewatch.model.phrases import count, joined, listing, one_line
from slicewatch.model.suite import Suite

_MOST_KINDS, _MOST_OF_A_KIND = 3, 20
_REFUSALS = {
    "failed call": "failed call",
    "unreadable reply": "unreadable answer",
    "incomplete": "incomplete or unfit case",
    "duplicate": "duplicate",
}


def of_failures(found: Failures) -> str:
    nouns = {"rel": "broken case", "fall": "failing trace"}
    noun = nouns.get(found.subject.partition("-")[0], "failing case")
    if not found.cases:
        return f"There is no {noun}"
    if not found.patterns:
        return f"No pattern is shown among the {count(len(found.cases), noun)}"
    inside = len({case for each in found.patterns for case in each.cases})
    patterns = count(len(found.patterns), "pattern")
    return f"{inside:,} of {count(len(found.cases), noun)} fall into {patterns}"


def of_pattern(pattern: Pattern) -> str:
    return (
        f"{pattern.rate:.0%} of such cases fail, against {pattern.other_rate:.0%} of the others. "
        + of_kinds(pattern.kinds)
    )


def of_kinds(kinds: Sequence[Mistake]) -> str:
    said = (f"{len(each.cases):,} {each.title}" for each in kinds[:_MOST_KINDS])
    return f"Of the answers, {'; '.join(said)}."


def lines_of_failures(found: Failures, suite: Suite) -> Iterator[str]:
    yield f"{of_failures(found)}."
    for number, each in enumerate(found.patterns, start=1):
        yield f"\n{number}. {each.title}: {count(len(each.cases), 'case')}\n   {of_pattern(each)}"
        yield from (
            f"     {case}: {one_line(suite.by_id[case].label, 100)}" for case in each.cases[:3]
        )
        if not each.slice:
            yield f"   To gate it as {each.tag}: slicewatch patterns {found.subject} --tag {number}"
    if found.others:
        left = sum(len(each.cases) for each in found.others)
        yield f"\nIn no pattern: {left:,}. {of_kinds(found.others)}"


def of_flaws(flaws: Sequence[Flaw]) -> str:
    kinds = Counter(each.kind.replace("_", " ") for each in flaws)
    listed = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
    return (
        f"{count(len(flaws), 'finding')}: {listed}" if flaws else "Nothing is wrong with the cases"
    )


def lines_of_flaws(flaws: Sequence[Flaw]) -> Iterator[str]:
    yield f"{of_flaws(flaws)}."
    seen: Counter[str] = Counter()
    for each in flaws:
        seen[each.kind] += 1
        if seen[each.kind] <= _MOST_OF_A_KIND:
            cases = "" if each.slice else f" ({listing(each.cases, 6)})"
            yield f"  {each.kind}: {each.message}{cases}"
    if max(seen.values(), default=0) > _MOST_OF_A_KIND:
        yield "The others are in --json."


def of_drafts(found: Drafted) -> str:
    said = f"Made {count(len(found.drafts), 'draft')}." if found.drafts else "Made no new draft."
    if left_out := [count(number, _REFUSALS[why]) for why, number in found.refused.items()]:
        said += f" Left out: {joined(left_out)}."
    return said + (f" The first bad reply: {found.problem}" if found.problem else "")


def inputs_of(draft: Draft) -> dict[str, str]:
    hidden = ("id", "expected", "bucket", "context")
    return {n: cell for n, cell in draft.cells.items() if n not in hidden and ":" not in n}


def line_of_draft(draft: Draft) -> str:
    asked, expected = " · ".join(inputs_of(draft).values()), draft.cells.get("expected", "")
    return f"  {draft.id}: {one_line(asked, 100)} → {one_line(expected, 60)} ({draft.origin})"


def of_flips(flips: Sequence[Flip]) -> str:
    if not flips:
        return "No case flips."
    ways: dict[str, set[str]] = {"pass more": set(), "pass less": set(), "lose their score": set()}
    for case, _, before, after in flips:
        way = (
            "lose their score"
            if after is None
            else "pass more"
            if after > (before or 0)
            else "pass less"
        )
        ways[way].add(case)
    said = joined(f"{len(cases):,} {way}" for way, cases in ways.items() if cases)
    return f"{count(len({each.case for each in flips}), 'case')} would flip: {said}."
