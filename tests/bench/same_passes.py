"""Whether promptfoo and Slicewatch pass the same cases of one config, against one server.

`make bench` runs it, in a network that has only loopback.
"""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

from tests.bench.harness import INSTALLED, QUIET
from tests.bench.measure import measure
from tests.support.programs import cli_json
from tests.support.provider import Provider

ANSWERS = [
    "Paris",
    "paris",
    "Paris\n",
    "In Paris, or Rome.",
    "rome",
    " no ",
    "nothing",
    "12",
    "a+b",
]
ANSWERS += ['{"a": 1}', '{"a": "x"}', '```json\n{"a": 1}\n```', "[1", "Straße", "red\nblue"]
SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"type": "number"}}}
ASSERTIONS = [
    *[("equals", "Paris"), ("equals", {"a": 1}), ("contains", "Paris"), ("contains", " no ")],
    *[("contains", 12), ("icontains", "PARIS"), ("contains-any", ["a+b", "Rome"])],
    *[("contains-any", "red, Rome"), ("icontains-any", ["ROME", "x"])],
    *[("contains-all", ["red", "blue"]), ("icontains-all", "paris, rome")],
    *[("starts-with", "Par"), ("regex", r"^\d+|^Paris$"), ("is-json", None), ("is-json", SCHEMA)],
]


def differences(address, assertion):
    config = {
        "prompts": [json.dumps([{"role": "user", "content": "{{n}}"}])],
        "providers": [{"id": "openai:chat:small", "config": {"apiBaseUrl": f"{address}/v1"}}],
        "defaultTest": {"assert": [assertion]},
        "tests": [{"vars": {"n": str(n)}} for n in range(len(ANSWERS))],
    }
    Path("promptfooconfig.json").write_text(json.dumps(config))
    command = [INSTALLED / "node_modules/.bin/promptfoo", "eval", "--no-cache", "-o", "r.json"]
    measure(command, env=QUIET, statuses=(0, 100))
    results = json.loads(Path("r.json").read_text())["results"]["results"]
    theirs = {int(each["vars"]["n"]) for each in results if each["success"]}
    suite = Path(cli_json("suite", "from-promptfoo", "promptfooconfig.json", "-o", "moved")["file"])
    suite.write_text(
        suite.read_text().replace("targets:", "targets:\n  past: {recorded: ../r.json}")
    )
    for target in ("small", "past"):
        run = cli_json("run", suite, "-t", target, "--repeats", 1)
        assert run["errors"] == 0
        found = cli_json("samples", run["run"])["samples"]
        ours = {n for n, each in enumerate(found) if each["outcome"] == "passed"}
        yield from (ANSWERS[n] for n in ours ^ theirs)


if __name__ == "__main__":
    server, same = Provider(), 0
    server.answer = lambda call: ANSWERS[int(call.prompt)]
    for prefix in ("", "not-"):
        for kind, value in ASSERTIONS:
            assertion = {"type": prefix + kind} | ({} if value is None else {"value": value})
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                differing = set(differences(server.address, assertion))
            same += not differing
            print(assertion, differing or "the same", flush=True)
    print(f"{same} of {2 * len(ASSERTIONS)} configs pass the same {len(ANSWERS)} answers")
