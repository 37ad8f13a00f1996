"""pydantic-evals stores nothing and calls no model itself, so it is measured with two clients."""

import asyncio
import csv
import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected


@asynccontextmanager
async def with_aiohttp():
    import aiohttp

    async with aiohttp.ClientSession() as session:

        async def post(url, body):
            async with session.post(url, json=body) as reply:
                return await reply.json()

        yield post


@asynccontextmanager
async def with_httpx():
    """httpx at its best: a client for each call in flight, since a shared one costs far more."""
    import httpx

    context = httpx.create_ssl_context()
    idle = [httpx.AsyncClient(verify=context) for _ in range(64)]

    async def post(url, body):
        client = idle.pop()
        reply = await client.post(url, json=body)
        idle.append(client)
        return reply.json()

    yield post


async def main():
    rows = csv.DictReader(Path("cases.csv").read_text().splitlines())
    cases = [Case(name=r["id"], inputs=r["q"], expected_output=r["expected"]) for r in rows]
    async with {"aiohttp": with_aiohttp, "httpx": with_httpx}[sys.argv[2]]() as post:

        async def ask(question):
            body = {"model": "small", "messages": [{"role": "user", "content": question}]}
            reply = await post(f"{sys.argv[1]}/chat/completions", body)
            return reply["choices"][0]["message"]["content"]

        dataset = Dataset(name="bench", cases=cases, evaluators=[EqualsExpected()])
        report = await dataset.evaluate(ask, max_concurrency=64, progress=False)
    results = [[c.assertions["EqualsExpected"].value, c.task_duration * 1000] for c in report.cases]
    Path("results.json").write_text(json.dumps(results))


asyncio.run(main())
