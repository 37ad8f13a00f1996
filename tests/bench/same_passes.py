"""Whether promptfoo and Slicewatch pass the same cases of one config, against one server.

The server is the model, the judge and promptfoo's embedder. `make bench` runs this, in a network
that has only loopback, so the default embedding model must have been downloaded before.
"""

import json
import os
import sys
import tempfile
from contextlib import chdir
from functools import cache
from pathlib import Path

from tests.bench.harness import INSTALLED, QUIET
from tests.bench.measure import measure
from tests.support.programs import cli_json
from tests.support.provider import Answer, Provider

TEXTS = ["Paris", "paris", "Paris\n", "In Paris, or Rome.", "rome", " no ", "nothing", "12", "a+b"]
TEXTS += ['{"a": 1}', '{"a": "x"}', '```json\n{"a": 1}\n```', "[1", "Straße", "red\nblue"]
CALLS = [[("x", {"a": 1})], [("x", {"a": "no"})], [("x", {"a": 1}), ("y", {"a": 2})], [("z", {})]]
#: Told apart by their figures: a slow one, and one of 5,000 tokens.
FIGURES = [Answer("slow", delay=1.5), Answer("long"), Answer("quick")]
SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"type": "number"}}}
TOOLS = [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in "xy"]
NEGATED_TOO = [
    *[("equals", "Paris"), ("equals", {"a": 1}), ("contains", "Paris"), ("contains", " no ")],
    *[("contains", 12), ("icontains", "PARIS"), ("contains-any", ["a+b", "Rome"])],
    *[("contains-any", "red, Rome"), ("icontains-any", ["ROME", "x"])],
    *[("contains-all", ["red", "blue"]), ("icontains-all", "paris, rome")],
    *[("starts-with", "Par"), ("regex", r"^\d+|^Paris$"), ("is-json", None), ("is-json", SCHEMA)],
]
FILES = {
    "short.py": "def get_assert(output, context):\n"
    "    return {'pass': len(output) < context['config']['n'], 'score': 0.5, 'reason': '.'}\n",
    "bot.py": f"def call_api(prompt, options, context):\n"
    f"    return {{'output': {TEXTS!r}[int(context['vars']['n'])] + options['config']['end']}}\n",
}


def asserting(kind, value=None, **more):
    return {"type": kind, **({} if value is None else {"value": value}), **more}


def configs():
    """Each is the answers, the test, and a provider if it is not the model."""
    texts, calls = list(map(Answer, TEXTS)), [Answer(None, tools=each) for each in CALLS]
    alone = [asserting(sign + kind, v) for sign in ("", "not-") for kind, v in NEGATED_TOO]
    alone += [asserting(kind, "Names a city") for kind in ("llm-rubric", "model-graded-closedqa")]
    alone += [asserting("factuality", "Names a city"), asserting("similar", "Paris", threshold=0.8)]
    alone += [asserting("python", "output.istitle()"), asserting("python", "output.count('a') / 2")]
    alone += [asserting("python", "n = len(output)\nreturn n / 30\n", threshold=0.25)]
    alone += [asserting("python", "file://short.py", config={"n": 5})]
    yield from ((texts, {"assert": [each]}, None) for each in alone)
    weighed = [asserting("icontains", "paris", weight=2, metric="city"), asserting("regex", "^P")]
    weighed += [asserting("contains-all", "P, R"), asserting("equals", "no", weight=0, metric="no")]
    yield from ((texts, {"assert": weighed, "threshold": at}, None) for at in (0.5, 0.75))
    yield texts, {"assert": [weighed[0], weighed[3]]}, None
    bot = {"id": "file://bot.py", "config": {"end": "!"}}
    yield texts, {"assert": [asserting("regex", "s!$")]}, bot
    for each in (
        asserting("is-valid-openai-tools-call"),
        asserting("tool-call-f1", ["x", "y"]),
        asserting("tool-call-f1", "x, y", threshold=0.6),
        asserting("not-tool-call-f1", "x"),
    ):
        yield [*calls, Answer("words")], {"assert": [each]}, None
    for each in (asserting("latency", threshold=1000), asserting("cost", threshold=0.001)):
        yield FIGURES, {"assert": [each]}, None


@cache
def embedder():
    from sentence_transformers import SentenceTransformer

    from slicewatch.scorers.local_models import DEFAULT_MODEL

    return SentenceTransformer(DEFAULT_MODEL)


def as_json(reply):
    return Answer(raw=json.dumps(reply), headers={"Content-Type": "application/json"})


def reply_to(call, answers):
    if call.protocol == "embeddings":
        return as_json({"data": [{"embedding": embedder().encode(call.body["input"]).tolist()}]})
    if call.body["model"] == "judge":
        asked = json.dumps(call.body["messages"])
        passes = "Paris" in json.dumps(call.body["messages"][-1])
        if "single character" in asked:
            return "Y" if passes else "N"
        category = "C" if passes else "D"
        return json.dumps({"reason": ".", "pass": passes, "score": +passes, "category": category})
    if (answer := answers[int(call.prompt)]).text != "long":
        return answer
    usage = {"prompt_tokens": 7, "completion_tokens": 5000, "total_tokens": 5007}
    choice = {"message": {"role": "assistant", "content": "long"}, "finish_reason": "stop"}
    return as_json({"choices": [choice], "usage": usage})


def passes(server, answers, test, provider):
    """promptfoo's, ours, and ours on its recorded results."""
    server.answer = lambda call: reply_to(call, answers)
    at, kind = {"apiBaseUrl": f"{server.address}/v1"}, test["assert"][0]["type"]
    model = {"id": "openai:chat:gpt-4o-mini", "config": at | {"tools": TOOLS}}
    graders = {
        "text": {"id": "openai:chat:judge", "config": at},
        "embedding": {"id": "openai:embedding:small", "config": at},
    }
    config = {
        "prompts": [json.dumps([{"role": "user", "content": "{{n}}"}])],
        "providers": [(provider or model) | {"label": "live"}],
        "defaultTest": test | {"options": {"provider": graders}},
        "tests": [{"vars": {"n": str(n)}} for n in range(len(answers))],
    }
    for name, text in {**FILES, "promptfooconfig.json": json.dumps(config)}.items():
        Path(name).write_text(text)
    command = [INSTALLED / "node_modules/.bin/promptfoo", "eval", "--no-cache", "-o", "r.json"]
    measure(command, env=QUIET | {"PROMPTFOO_PYTHON": sys.executable}, statuses=(0, 100))
    results = json.loads(Path("r.json").read_text())["results"]["results"]
    yield {int(each["vars"]["n"]) for each in results if each["success"]}
    suite = Path(cli_json("suite", "from-promptfoo", "promptfooconfig.json")["file"])
    # A model at an address of its own has no listed price.
    price = "\n    price: {input: 0.15, output: 0.6}" * (kind == "cost")
    suite.write_text(
        suite.read_text().replace("  live:", "  past: {recorded: r.json}\n  live:" + price)
    )
    for target in ("live", "past"):
        run = cli_json("run", suite, "-t", target, "--repeats", 1)
        assert run["errors"] == 0
        found = cli_json("samples", run["run"])["samples"]
        yield {n for n, each in enumerate(found) if each["outcome"] == "passed"}


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"
    server, same, every = Provider(), 0, list(configs())[int((sys.argv[1:] or [0])[0]) :]
    for answers, test, provider in every:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            theirs, live, past = passes(server, answers, test, provider)
        same += theirs == live == past
        said = f"the same {len(theirs)}" if theirs == live == past else (theirs, live, past)
        print(test, said, flush=True)
    print(f"{same} of {len(every)} configs pass the same answers")
