"""A detached worker's process. `jobs.workers` starts it, and hands it jobs."""

import os
from contextlib import suppress

from slicewatch import jobs
from slicewatch.context import Context, account, log_if_asked
from slicewatch.guest.loading import any_was_imported
from slicewatch.jobs.workers import READY, WARM_UP
from slicewatch.model.actor import Actor
from slicewatch.model.errors import SlicewatchError


def work(ctx: Context, name: str) -> None:
    with suppress(SlicewatchError):  # the job's row says why
        job = jobs.lifecycle.get(ctx, name)
        jobs.api.carry_out(ctx.copy_with(actor=Actor(job.started_by, "admin")), job)
        jobs.api.result_of(ctx, name)


def serve(ctx: Context) -> None:
    # The pipes are ours. Users' code reads nothing, and what it prints goes to the log.
    orders, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for line in orders:
        job, _, suite = line.rstrip("\n").partition(" ")
        if job == WARM_UP:
            jobs.api.load_models(ctx, suite)
            continue
        work(ctx, job)
        if any_was_imported():
            return  # it may hold data that is stale by the next run
        with suppress(BrokenPipeError):
            os.write(replies, READY)


if __name__ == "__main__":
    log_if_asked()
    serve(Context(None, account()))
