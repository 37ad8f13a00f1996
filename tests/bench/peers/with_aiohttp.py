"""The least that any harness must do. Like the others, it writes its passes and latencies."""

import asyncio
import csv
import json
import sys
import time
from pathlib import Path

import aiohttp


async def main():
    cases, results = csv.DictReader(Path("cases.csv").read_text().splitlines()), []

    async def work(session):
        for case in cases:
            body = {"model": "small", "messages": [{"role": "user", "content": case["q"]}]}
            started = time.perf_counter()
            async with session.post(f"{sys.argv[1]}/chat/completions", json=body) as reply:
                output = (await reply.json())["choices"][0]["message"]["content"]
            results.append([output == case["expected"], (time.perf_counter() - started) * 1000])

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work(session) for _ in range(64)))
    Path("results.json").write_text(json.dumps(results))


asyncio.run(main())
