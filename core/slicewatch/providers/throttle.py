"""A provider's limits. They are kept in lock files, so they hold across runs and processes."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from slicewatch.model.environment import Provider

_SECONDS_BETWEEN_TRIES = 0.02


class Throttle:
    def __init__(self, provider: Provider, lock_folder: Path) -> None:
        self._provider = provider
        self._folder = lock_folder / f"provider-{provider.name}"
        self._slots = [FileLock(self._folder / f"{n}.lock") for n in range(provider.concurrency)]
        self._pace_lock = FileLock(self._folder / "pace.lock")

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        while (slot := self._take_slot()) is None:
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        try:
            if self._provider.per_minute:
                while pause := self._start_or_pause(60 / self._provider.per_minute):
                    await asyncio.sleep(pause)
            yield
        finally:
            slot.release()

    def _take_slot(self) -> FileLock | None:
        for slot in self._slots:
            if not slot.is_locked:
                with suppress(Timeout):
                    slot.acquire(blocking=False)
                    return slot
        return None

    def _start_or_pause(self, spacing: float) -> float:
        """Claims the next start and returns 0, or returns how long it is until then."""
        last_start = self._folder / "last-start"
        with self._pace_lock:
            elapsed = time.time() - (last_start.stat().st_mtime if last_start.exists() else 0)
            if abs(elapsed) < spacing:
                return spacing - elapsed
            last_start.touch()
            return 0
