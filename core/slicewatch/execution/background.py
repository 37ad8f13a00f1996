"""Runs in a detached process, so that they outlive a tab and a dashboard restart."""

from slicewatch.execution import workers
from slicewatch.execution.browse import replay_of
from slicewatch.execution.estimate import estimate
from slicewatch.execution.ownership import with_true_status
from slicewatch.execution.plan import Plan, create_run, replan
from slicewatch.model.errors import InputError
from slicewatch.model.run import ACTIVE, RESUMABLE
from slicewatch.store import runs
from slicewatch.store.database import Store


def launch(store: Store, plan: Plan) -> str:
    estimate(store, plan).check_against(plan.suite.definition.gate.budget())
    run = create_run(store, plan)
    workers.hand_over(store, run)
    return run


def relaunch(store: Store, run: str) -> None:
    row = with_true_status(store, runs.get(store, run))
    if row.status not in RESUMABLE:
        raise InputError(f"{run} is {row.status}, so there is nothing to resume.")
    replan(store, row)
    runs.change(store, run, status="queued", stop_reason=None, summary=None, cancel_requested=False)
    workers.hand_over(store, run)


def cancel(store: Store, run: str) -> None:
    """Asks whichever process has the run to stop."""
    row = with_true_status(store, runs.get(store, run))
    if row.status not in ACTIVE:
        raise InputError(f"{run} is {row.status}, so there is nothing to cancel.")
    for each in filter(None, (run, replay_of(row), row.plan.unedited)):
        runs.change(store, each, cancel_requested=True)
