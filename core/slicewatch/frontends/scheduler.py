"""The scheduler of `slicewatch serve`."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from slicewatch.context import Context, without_keys
from slicewatch.model.phrases import printable
from slicewatch.monitoring import alerts
from slicewatch.monitoring import api as monitoring_api

_SECONDS_BETWEEN_JOBS, _SECONDS_BETWEEN_DELIVERIES = 30, 3


@contextmanager
def scheduling(ctx: Context) -> Iterator[None]:
    """Alerts have a thread of their own, so that none waits for a long gate."""
    stopped = threading.Event()

    def run_jobs() -> None:
        for done in monitoring_api.run_due(ctx):
            print(printable(f"{done.schedule}: {done.outcome}"), file=sys.stderr)

    for work, seconds in (
        (run_jobs, _SECONDS_BETWEEN_JOBS),
        (lambda: alerts.deliver(ctx), _SECONDS_BETWEEN_DELIVERIES),
    ):
        threading.Thread(target=_repeat, args=(work, seconds, stopped), daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def _repeat(work: Callable[[], object], seconds: float, stopped: threading.Event) -> None:
    while not stopped.is_set():
        try:
            work()
        except Exception as error:  # such as a full disk, which may be gone by the next turn
            said = without_keys(f"The scheduler will try again. {type(error).__name__}: {error}")
            print(printable(said), file=sys.stderr)
        stopped.wait(seconds)
