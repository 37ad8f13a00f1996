"""What a worker and capture add to an app's recorded latency: python -m tests.bench.capture"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from slicewatch import Workspace
from tests.support.files import echo_cases, write_suite
from tests.support.provider import Answer, Provider

CASES = 1_280
APP = """\
from openai import AsyncOpenAI, OpenAI
plain, awaited = OpenAI(), AsyncOpenAI()
def asked(q): return {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": q}]}
def sync(q: str): return plain.chat.completions.create(**asked(q)).choices[0].message.content
async def not_sync(q: str):
    return (await awaited.chat.completions.create(**asked(q))).choices[0].message.content
"""
BARE = f"""\
import asyncio, statistics, sys, time, app
from concurrent.futures import ThreadPoolExecutor
name, at_once, left, took = sys.argv[1], int(sys.argv[2]), iter(range({CASES})), []
def work():
    for _ in left:
        started = time.perf_counter(); app.sync("q"); took.append(time.perf_counter() - started)
async def awork():
    for _ in left:
        started = time.perf_counter(); await app.not_sync("q")
        took.append(time.perf_counter() - started)
async def all_of(): await asyncio.gather(*(awork() for _ in range(at_once)))
if name == "sync":
    with ThreadPoolExecutor(at_once) as pool: [pool.submit(work) for _ in range(at_once)]
else:
    asyncio.run(all_of())
print(1000 * statistics.median(took))
"""


def main():
    os.chdir(tempfile.mkdtemp())
    provider = Provider()
    provider.answer = lambda call: Answer(call.prompt, delay=0.5)
    os.environ.update(OPENAI_BASE_URL=provider.address_for("openai"), OPENAI_API_KEY="none")
    Path("app.py").write_text(APP)
    for name in ("sync", "not_sync"):
        bare = float(subprocess.check_output([sys.executable, "-c", BARE, name, "64"]))
        target = {"python": f"app:{name}", "interpreter": sys.executable, "concurrency": 64}
        suite, workspace = write_suite(echo_cases(CASES), targets={"t": target}), Workspace()
        found = list(workspace.samples(workspace.run(suite, target="t", repeats=1).run))
        assert all(each.input_tokens == 7 for each in found)
        ours = statistics.median(each.latency_ms for each in found)
        print(
            f"{name}: {ours:.1f} ms against {bare:.1f} by itself, {ours - bare:+.1f} "
            f"({ours / bare:.3f})"
        )


if __name__ == "__main__":
    main()
