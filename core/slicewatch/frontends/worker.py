"""A detached worker: `python -m slicewatch.worker`. See runs/workers.py."""

import os
from contextlib import suppress

from slicewatch.execution.workers import READY, WARM_UP
from slicewatch.gate.jobs import resume
from slicewatch.model.actor import Actor, acting_as
from slicewatch.model.errors import RunStopped, SlicewatchError
from slicewatch.model.scorer import ScoringContext
from slicewatch.scorers.cosine import Cosine
from slicewatch.store import runs
from slicewatch.store.database import Store
from slicewatch.store.location import locate
from slicewatch.suites.sources import stored_suite
from slicewatch.targets.hashed_modules import any_was_imported


def work(store: Store, run: str) -> None:
    try:
        with acting_as(Actor(runs.get(store, run).plan.by)):
            resume(store, run)
    except RunStopped:
        return  # the run's row already says why
    except SlicewatchError as error:
        if runs.get(store, run).status == "queued":
            runs.change(store, run, status="stopped", stop_reason=str(error))


def warm_up(store: Store, suite: str) -> None:
    with suppress(SlicewatchError):  # the run itself will say what is wrong
        source = stored_suite(store, suite)
        if isinstance(scorer := source.suite.definition.scorers.task, Cosine):
            scorer.bind(ScoringContext(source.env)).scorer.check(ScoringContext(source.env))


def serve(store: Store) -> None:
    # The pipes are ours. Users' code reads nothing, and what it prints goes to the log.
    jobs, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for line in jobs:
        job, _, suite = line.rstrip("\n").partition(" ")
        if job == WARM_UP:
            warm_up(store, suite)
            continue
        work(store, job)
        if any_was_imported():
            return  # it may hold data that is stale by the next run
        with suppress(BrokenPipeError):
            os.write(replies, READY)


if __name__ == "__main__":
    serve(Store(locate(None)))
