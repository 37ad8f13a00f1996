"""Writes small suites."""

import csv
import json
from pathlib import Path

from slicewatch.suites import editing


def write_csv(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)


def echo_cases(count, **columns):
    """Cases that a target passes by echoing the prompt."""
    return [{"id": f"c{n}", "q": f"q{n}", "expected": f"q{n}", **columns} for n in range(count)]


def write_suite(cases, folder=".", **settings):
    """JSON is YAML too. `cases` is rows, or the name of a file that is already there."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    if not isinstance(cases, str):
        write_csv(folder / "cases.csv", cases)
    suite = {
        "name": "tiny",
        "prompt": "{{q}}",
        "cases": cases if isinstance(cases, str) else "cases.csv",
        "scorers": {"task": {"type": "exact"}},
    }
    (folder / "suite.yaml").write_text(json.dumps(suite | settings, indent=1), encoding="utf-8")
    return folder / "suite.yaml"


def write_recorded_suite(cases, old, new, **settings):
    """`old` and `new` are recorded rows, or map an id to its output or outputs."""
    for name, outputs in (("old", old), ("new", new)):
        if isinstance(outputs, dict):
            outputs = [
                {"id": case, "output": output}
                for case, repeats in outputs.items()
                for output in ([repeats] if isinstance(repeats, str) else repeats)
            ]
        write_csv(Path(settings.get("folder", ".")) / f"{name}.csv", outputs)
    targets = {"old": {"recorded": "old.csv"}, "new": {"recorded": "new.csv"}}
    return write_suite(cases, **{"targets": targets} | settings)


def write_suite_in_store(store, name, cases):
    editing.create_suite(store, name, "{{q}}")
    editing.set_scorer(store, name, {"type": "exact"})
    for case in cases:
        editing.save_case(store, name, case)
