"""A trusted model judge that passes any answer which sounds sure, and a model that bluffs."""

import json
from pathlib import Path

from tests.support.files import write_csv, write_suite
from tests.support.programs import cli, cli_json

#: The cases that each model gets wrong.
WRONG = {"old": range(0, 100, 10), "equal": range(0, 100, 10), "bluffer": range(0, 100, 2)}


def write_styled(provider, audited=None, **gate):
    """Pins `old`, and calibrates the judge on answers of the `audited` model."""

    def answer(call):
        if (model := call.body["model"]) == "judge":
            passes = "[wrong]" not in call.prompt or "Surely" in call.prompt
            return json.dumps({"reason": "read", "score": int(passes)})
        is_wrong = int(call.prompt.split()[-1]) in WRONG[model]
        padding = " Let me explain at some length." * ("at length" in call.prompt)
        return "Surely " * (model == "bluffer") + ("[wrong]" if is_wrong else "[right]") + padding

    provider.answer = answer
    suite = write_suite(
        [{"id": f"c{n}", "q": f"question {n}"} for n in range(100)],
        scorers={"task": {"type": "judge", "judge": "strict"}},
        judges={"strict": provider.target(model="openai/judge", scale="binary", rubric="Ok?")},
        targets={
            **{n: provider.target(model=f"openai/{n}", deterministic=True) for n in WRONG},
            "wordy": provider.target(
                model="openai/old", deterministic=True, prompt="at length {{q}}"
            ),
        },
        gate=gate,
    )
    said = ("[wrong]", "[right]")
    rows = [
        {"id": n, "input": f"q{n}", "output": said[n % 2], "rater:a": n % 2, "model": audited}
        for n in range(100)
    ]
    write_csv("audit.csv", rows)
    cli("audit", "import", "audit.csv", "--name", "set", "--dimension", "task")
    cli("baseline", "pin", suite, "--target", "old")
    cli_json("calibrate", "strict", "--audit-set", "set")
    return suite


def label(name, rate=lambda row: int("[right]" in row["output"])):
    """Through a table, as a script would. Returns its rows."""
    cli("audit", "export", name, "-o", "labels.jsonl")
    rows = list(map(json.loads, Path("labels.jsonl").read_text().splitlines()))
    write_csv("labels.csv", [row | {"rater:ada": rate(row)} for row in rows])
    cli_json("audit", "import", "labels.csv", "--name", name, "--dimension", "task", "--yes")
    return rows
