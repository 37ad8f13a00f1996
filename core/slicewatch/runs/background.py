"""Runs in a detached process, so that they outlive a tab and a dashboard restart."""

import subprocess
import sys
import threading

from slicewatch.errors import InputError
from slicewatch.runs.ownership import with_true_status
from slicewatch.runs.plan import Plan, create_run, replan
from slicewatch.runs.results import ACTIVE, RESUMABLE
from slicewatch.store import runs
from slicewatch.store.database import Store


def launch(store: Store, plan: Plan, *, then_gate: bool = False) -> str:
    run = create_run(store, plan, then_gate=then_gate)
    _start_worker(store, run)
    return run


def relaunch(store: Store, run: str) -> None:
    row = with_true_status(store, runs.get(store, run))
    if row.status not in RESUMABLE:
        raise InputError(f"{run} is {row.status}, so there is nothing to resume.")
    replan(store, row)
    runs.change(store, run, status="queued", stop_reason=None, summary=None, cancel_requested=False)
    _start_worker(store, run)


def cancel(store: Store, run: str) -> None:
    """Asks whichever process has the run to stop. It does within a second."""
    row = with_true_status(store, runs.get(store, run))
    if row.status not in ACTIVE:
        raise InputError(f"{run} is {row.status}, so there is nothing to cancel.")
    runs.change(store, run, cancel_requested=True)


def _start_worker(store: Store, run: str) -> None:
    store.work_folder.mkdir(exist_ok=True)
    with (store.work_folder / f"{run}.log").open("ab") as log:
        worker = subprocess.Popen(
            # -P: a file in the working folder must not shadow a library.
            [sys.executable, "-P", "-m", "slicewatch.worker", str(store.path), run],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    threading.Thread(target=worker.wait, daemon=True).start()  # or it would stay a zombie
