"""Detached worker processes.

Loading litellm and an embedding model takes many seconds, which trying one case must not. So a
worker that is done waits a while for the next job. It reads one job a line, answers "ready" after
each, and ends when its input does.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

from slicewatch.disk.files import make_private_file, make_private_folder
from slicewatch.model.actor import reads
from slicewatch.store.database import Store
from slicewatch.store.location import Location

WARM_UP = "warm-up"
READY = b"ready\n"
_SECONDS_TO_WAIT_FOR_WORK = 900

_lock = threading.Lock()
_waiting: dict[Location, "_Worker"] = {}
_warmed: set[Location] = set()


def hand_over(store: Store, job: str) -> None:
    with _lock:
        worker = _waiting.pop(store.location, None)
    if worker is None or not worker.send(job):
        _Worker(store).send(job)


@reads
def warm_up(store: Store, suite: str) -> None:
    """Has a worker load the suite's models while the user is still typing. It calls no provider."""
    if store.actor.role != "admin":
        return
    with _lock:
        if store.location in _warmed or store.location in _waiting:
            return
        _warmed.add(store.location)
    worker = _Worker(store)
    worker.send(f"{WARM_UP} {suite}")
    worker.wait_for_work()


class _Worker:
    def __init__(self, store: Store) -> None:
        self._store = store.location
        self._timer: threading.Timer | None = None
        make_private_folder(store.location.work_folder)
        make_private_file(store.location.worker_log)
        with store.location.worker_log.open("ab") as log:
            self._process = subprocess.Popen(
                # -P: a file in the working folder must not shadow a library.
                [sys.executable, "-P", "-m", "slicewatch.frontends.worker"],
                env=os.environ | {"SLICEWATCH_DB": store.location.address},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
            )
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, job: str) -> bool:
        if self._timer:
            self._timer.cancel()
        with suppress(OSError, ValueError):
            assert self._process.stdin
            self._process.stdin.write(f"{job}\n".encode())
            return True
        return False

    def wait_for_work(self) -> None:
        with _lock:
            if _waiting.setdefault(self._store, self) is self:
                self._timer = threading.Timer(_SECONDS_TO_WAIT_FOR_WORK, self._give_up)
                self._timer.daemon = True
                return self._timer.start()
        return self._dismiss()  # one waiting worker is enough

    def _give_up(self) -> None:
        with _lock:
            if _waiting.get(self._store) is self:
                del _waiting[self._store]
                _warmed.discard(self._store)
                self._dismiss()

    def _dismiss(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout
        for _ in self._process.stdout:
            self.wait_for_work()
        self._process.wait()
        self._dismiss()
