"""The reasons for a stop."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from slicewatch.decision.outcome import Outcome
from slicewatch.decision.ranking import worst_first
from slicewatch.model.edit import Edit
from slicewatch.model.phrases import listing
from slicewatch.model.release import Cell, Release
from slicewatch.reports import replay_wording
from slicewatch.reports.edit_wording import summary
from slicewatch.reports.findings import sentence
from slicewatch.reports.wording import explain, explain_creep, explain_protected, explain_silence

_MOST_REASONS_OF_A_KIND = 20
_MOST_UNEDITED_REASONS = _MOST_CREEP = _MOST_NAMED = 5


def reasons(outcome: Outcome, edits: Sequence[Edit]) -> list[str]:
    lines = []
    if outcome.unedited and outcome.unedited.holds:
        lines.append(f"Nobody has accepted: {summary([each for each in edits if each.is_open])}.")
        shown = outcome.unedited.reasons[:_MOST_UNEDITED_REASONS]
        lines += [f"Without these edits: {each}" for each in shown]
    of_replay = replay_wording.reasons(outcome.replay) if outcome.replay else []
    return [*lines, *_offline_reasons(outcome), *of_replay]


def _offline_reasons(outcome: Outcome) -> list[str]:
    ordered, is_block = worst_first(outcome.cells), outcome.offline_verdict == "block"
    status = "regressed" if is_block else "inconclusive"
    cells = _said_once([c for c in ordered if c.status == status and c.cause != "untrusted"])
    protected = [each for each in outcome.protected if each.state != "unanswered" or not is_block]
    lines = _at_most(list(dict.fromkeys(cells)), f"cells are {status}")
    lines += _at_most(list(map(explain_protected, protected)), "critical or replay cases stop it")
    creep = [] if is_block else worst_first(outcome.creep)
    lines += _at_most(list(map(explain_creep, creep)), "cells fell since the anchor", _MOST_CREEP)
    if outcome.failing_new:
        lines.append(f"New critical or replay cases mostly fail: {listing(outcome.failing_new)}.")
    return lines + _at_most(list(map(explain_silence, outcome.silences)), "slices are so")


def _said_once(cells: Sequence[Cell]) -> Iterator[str]:
    """Of many cells that are held for one cause, the worst speaks for all."""
    alike: defaultdict[object, list[Cell]] = defaultdict(list)
    for cell in cells:
        alike[cell.cause if cell.status == "inconclusive" else id(cell)].append(cell)
    for first, *others in alike.values():
        yield explain(first)
        if len(others) > 1 and first.cause not in ("blind", "other_user"):
            names = (f"{each.dimension} on {each.slice}" for each in others)
            yield f"The same goes for {listing(names, _MOST_NAMED)}."
        else:
            yield from map(explain, others)


def _at_most(lines: list[str], rest: str, most: int = _MOST_REASONS_OF_A_KIND) -> list[str]:
    more = len(lines) - most
    return lines if more <= 1 else [*lines[:-more], f"{more:,} more {rest}."]


def on_a_page(release: Release, lines: Sequence[str]) -> list[str]:
    """A release's signed lines, with a button wherever they name a command."""
    reworded = {sentence(each): sentence(each, "page") for each in release.findings}
    return [reworded.get(line, line) for line in lines]
