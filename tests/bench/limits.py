"""How long the refusal of each oversized input takes, under a cap of 2 GB, beside `--help`."""

import os
import tempfile
import time
from contextlib import chdir

from tests.support.oversized import OVERSIZED, under_the_cap
from tests.support.provider import Provider


def seconds(words):
    started = time.perf_counter()
    done = under_the_cap(words)
    return time.perf_counter() - started, " ".join((done.stdout + done.stderr).split())


def main():
    provider, (start, _) = Provider(), seconds(["--help"])
    for name, make in OVERSIZED.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["SLICEWATCH_HOME"] = folder
            words, why = make(provider)
            took, said = seconds(words)
        flaw = "" if why in said else f" NOT REFUSED: {said[-300:]}"
        print(f"{name}: {took:.1f} s, {took / start:.0f} times --help{flaw}")
    provider.close()


if __name__ == "__main__":
    main()
