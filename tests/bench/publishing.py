"""20 jobs publish 2,000 cases each at once, and the server is killed meanwhile.

python -m tests.bench.publishing
"""

import os
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

from slicewatch import Workspace
from slicewatch.store import releases, runs, samples
from slicewatch.team.api import send
from slicewatch.team.server import Server
from tests.support.files import echo_cases, write_recorded_suite
from tests.support.programs import wait_until
from tests.support.team import Team

JOBS, CASES = 20, echo_cases(2_000)


def main():
    right = {case["id"]: case["q"] for case in CASES}
    (ci := Workspace()).pin_baseline(write_recorded_suite(CASES, right, right), target="old")
    for job in range(JOBS):
        ci.export_receipt(ci.gate("suite.yaml", target="new").release, f"{job}.zip", bundle=True)
    with (team := Team()).working_in("."), ThreadPoolExecutor(JOBS) as pool:
        with team.serving() as server:
            started, bundles = time.perf_counter(), map(Path.read_bytes, Path().glob("*.zip"))
            sent = [pool.submit(send, Server(team.url), each) for each in bundles]
            wait_until(lambda: len(releases.newest_first(team.ctx)) >= 3)
            os.killpg(server.pid, signal.SIGKILL)
        with team.serving():
            arrived = {each.result()["release"] for each in sent}
    sizes = [len(samples.keys(team.ctx, each.id)) for each in runs.newest_first(team.ctx)]
    print(
        f"{len(arrived)} arrived in {time.perf_counter() - started:.0f} s. The server has "
        f"{len(releases.newest_first(team.ctx))} releases, and {len(sizes)} runs of {set(sizes)}."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
