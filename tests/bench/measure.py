"""A whole process's wall time, CPU and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

# A child starts with its parent's peak memory, so a small process stands between the two.
_WATCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
wall = time.perf_counter() - started
print(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Measured(NamedTuple):
    wall: float
    cpu: float
    mib: float
    output: str

    def __str__(self):
        return f"{self.wall:.1f} s, {self.cpu:.1f} s of CPU, {self.mib:.0f} MiB"


def measure(command, *, statuses=(0,), env=None, **options):
    own = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _WATCHER, figures.name, *map(str, command)],
            capture_output=True,
            text=True,
            env=own | (env or {}),
            **options,
        )
        assert done.returncode in statuses, done.stdout[-2000:] + done.stderr[-2000:]
        return Measured(*map(float, figures.read().split()), done.stdout)


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
