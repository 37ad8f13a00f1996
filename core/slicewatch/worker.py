"""The detached process behind a background run: `python -m slicewatch.worker STORE RUN`."""

import sys
from pathlib import Path

from slicewatch.errors import RunStopped, SlicewatchError
from slicewatch.gate.baselines import pinned_run
from slicewatch.gate.decide import compare, record
from slicewatch.runs.runner import resume
from slicewatch.store import runs
from slicewatch.store.database import Store


def work(store: Store, run: str) -> None:
    try:
        resume(store, run)
    except RunStopped:
        return  # the run's row already says why
    except SlicewatchError as error:
        if runs.get(store, run).status == "queued":
            runs.change(store, run, status="stopped", stop_reason=str(error))
        return
    row = runs.get(store, run)
    if row.plan["then_gate"]:
        record(store, compare(store, pinned_run(store, row.suite), run))


if __name__ == "__main__":
    work(Store(Path(sys.argv[1])), sys.argv[2])
