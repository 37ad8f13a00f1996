"""Inputs past a limit, each with the command that must refuse it and the words that say why."""

import gzip
import json
import resource
import subprocess
import sys
from pathlib import Path

import openpyxl

from slicewatch.model import limits
from tests.support.files import echo_cases, write_suite
from tests.support.programs import SLICEWATCH
from tests.support.provider import Answer

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

DEEP = "[" * 600 + "]" * 600
CAP_BYTES = 2 * 1024**3


def under_the_cap(words):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))

    command = [*SLICEWATCH, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=120)


def _suite(**settings):
    return write_suite(echo_cases(1), **settings)


def _endless(name, start, filler=b"a"):
    """5 GB in 5 MB."""
    Path(name).write_bytes(gzip.compress(start) + gzip.compress(filler * 10 * limits.MIB) * 512)
    return ["traces", "import", name, "--suite", _suite()], "over the limit of 32 MiB"


def _zip(name, members, mib):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_ZSTANDARD) as packed:
        for member in members:
            with packed.open(member, "w", force_zip64=True) as file:
                for _ in range(mib):
                    file.write(b" " * limits.MIB)
    return name


def _run(target):
    return ["run", _suite(targets={"t": target}), "-t", "t", "--repeats", 1]


def _log(samples, mib, said):
    return _run(
        {"recorded": _zip("a.eval", [f"samples/{n}.json" for n in range(samples)], mib)}
    ), said


def _function(returned, said):
    Path("bot.py").write_text(f"import json\ndef f(v): return {returned}")
    return _run({"python": "bot:f", "retries": 0}), said


def _tool_calls(provider):
    Path("shop.py").write_text("def call(name, arguments): return 'é' * 999_000 + str(arguments)")
    provider.answer = lambda call: Answer(tools=[("look", {"n": n}) for n in range(1_500)])
    return _run(provider.target(tools=[{"name": "look"}], call_tool="shop:call")), "32,000,000"


def _reply(provider, raw, said):
    provider.answer = lambda call: Answer(raw=raw)
    return _run({"http": {"url": f"{provider.address}/ask", "output": "a"}, "retries": 0}), said


def _table(name, content, said):
    Path(name).write_text(content)
    return ["cases", "list", write_suite(name)], said


def _traces(name, content, said):
    Path(name).write_text(content)
    return ["traces", "import", name, "--suite", _suite()], said


def _sparse(name, size, words):
    with Path(name).open("wb") as file:
        file.truncate(size + 1)
    return words, "over the limit"


def _wide_workbook(_):
    sheet = (book := openpyxl.Workbook()).active
    for row in range(1, 20_000):
        sheet.cell(row, 16_384, "a")
    book.save("wide.xlsx")
    return ["cases", "list", write_suite("wide.xlsx")], "10,000,000 cells"


def _yaml(content, said):
    Path("suite.yaml").write_text(content)
    return ["cases", "list", "suite.yaml"], said


_ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)
OVERSIZED = {
    "a line of 5 GB": lambda _: _endless("t.jsonl.gz", b'{"q": "'),
    "a row of 5 GB": lambda _: _endless("t.csv.gz", b"id,timestamp,q\n" + b"1,2,3\n" * 20_000),
    "a JSON text of 5 GB": lambda _: _endless("t.json.gz", b'[{"q": "'),
    "5 GB of blank lines": lambda _: _endless("t.ndjson.gz", b"", b"\n"),
    "an Inspect sample of 500 MiB": lambda _: _log(1, 500, "over the limit of 32 MiB"),
    "an Inspect log of 1,800 MiB": lambda _: _log(60, 30, "over the limit of 512 MiB"),
    "a bundle of 2,100 MiB": lambda _: (
        ["receipt", "verify", _zip("b.zip", ["cases.jsonl"], 2_100), "--key", _key()],
        "over the limit",
    ),
    "1,500 tool results of 1 MB": _tool_calls,
    "a context of 1.5 GB": lambda _: _function(
        "{'output': '', 'context': ['a' * 10**6] * 1500}", "32,000,000"
    ),
    "6,000 turns": lambda _: _function("{'messages': [{'role': 'assistant'}] * 6000}", "5,000"),
    "a deep transcript": lambda _: _function(f"{{'messages': json.loads('{DEEP}')}}", "100 levels"),
    "a deep reply": lambda p: _reply(p, f'{{"a": {DEEP}}}', "100 levels"),
    "a reply of 40 MiB": lambda p: _reply(p, "a" * 40 * limits.MIB, "32 MiB"),
    "a deep case": lambda _: _table("c.jsonl", f'{{"q": {DEEP}, "expected": "a"}}', "100 levels"),
    "a deep trace": lambda _: _traces("t.json", f'[{{"q": {DEEP}}}]', "100 levels"),
    "a deep line of traces": lambda _: _traces("t.jsonl", f'{{"messages": {DEEP}}}', "100 levels"),
    "a cell of 11 MB": lambda _: _table("c.csv", "q,expected\na," + "a" * 11_000_000, "10,000,000"),
    "2,500 slices": lambda _: _table(
        "c.jsonl",
        "\n".join(json.dumps(c | {"tag:k": n // 2}) for n, c in enumerate(echo_cases(5_000))),
        "2,000",
    ),
    "a table over 512 MiB": lambda _: _sparse(
        "c.csv", limits.TABLE_BYTES, ["cases", "list", write_suite("c.csv")]
    ),
    "a suite over 4 MiB": lambda _: _sparse(
        "s.yaml", limits.TEXT_FILE_BYTES, ["cases", "list", "s.yaml"]
    ),
    "a workbook of 300 million cells": _wide_workbook,
    "YAML of a billion values": lambda _: _yaml(_ALIASES, "100,000"),
    "deep YAML": lambda _: _yaml(f"prompt: {DEEP}", "nest"),
}


def _key():
    Path("key.pem").write_text(under_the_cap(["receipt", "key"]).stdout)
    return "key.pem"
