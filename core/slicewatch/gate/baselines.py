"""Pinning a run as a suite's baseline."""

import shlex
from pathlib import Path

from slicewatch.errors import InputError
from slicewatch.gate.decide import finished_run
from slicewatch.gate.rule import MOST_MISSING, breached_walls
from slicewatch.gate.wording import figure
from slicewatch.phrases import count, one_line
from slicewatch.runs.browse import suite_of
from slicewatch.runs.results import Run
from slicewatch.store import releases
from slicewatch.store.database import Store


def pin(store: Store, run: str, suite: str | None = None) -> Run:
    found = finished_run(store, run, suite)
    if found.variant:
        raise InputError(
            f"{run} tried a prompt variant. Save that prompt, run it, and pin that run."
        )
    if not found.passed + found.failed:
        cause = f' ("{one_line(found.commonest_error, 300)}")' if found.commonest_error else ""
        raise InputError(
            f"{run} was not pinned: none of its samples has a score{cause}. Mend that first."
        )
    releases.pin(store, found.suite, run)
    return found


def pinned_run(store: Store, suite: str, file: Path | None = None) -> str:
    if run := releases.pinned_run(store, suite):
        return run
    raise InputError(
        f'The suite "{suite}" has no baseline. Pin one with "slicewatch baseline pin '
        f'{shlex.quote(str(file or suite))} --target TARGET", or name one with --baseline.'
    )


def weaknesses(store: Store, baseline: Run) -> list[str]:
    """What would stop every release that is held against this baseline or equals it."""
    settings = suite_of(store, baseline.run).definition.gate
    warnings = [
        f"The baseline itself breaches the {cell.dimension} wall on {cell.slice}: "
        f"{figure(cell.dimension, cell.value)}."
        for cell in breached_walls(baseline.cells, settings)
    ]
    missing = baseline.errors + baseline.unscored
    if missing > MOST_MISSING * baseline.samples:
        warnings.append(
            f"{missing:,} of {count(baseline.samples, 'sample')} are errors or unscored, so gates "
            "against this baseline will hold. Mend the cause and pin again."
        )
    return warnings
