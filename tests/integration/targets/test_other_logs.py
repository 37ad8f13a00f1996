"""What other tools have recorded. Each file has only the fields that are read."""

import json
import sys
from pathlib import Path

from tests.support.files import write_suite
from tests.support.programs import cli, cli_json

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


def outcomes(suite, target):
    run = cli_json("run", suite, "-t", target)["run"]
    return [
        (s["outcome"], s["output"], s["latency_ms"]) for s in cli_json("samples", run)["samples"]
    ]


def test_promptfoos_results_answer_the_imported_tests():
    tests = [
        {"vars": {"title": t}, "assert": [{"type": "contains", "value": "yes"}]} for t in "abc"
    ]
    Path("config.json").write_text(json.dumps({"prompts": ["{{title}}"], "tests": tests}))
    suite = Path(cli_json("suite", "from-promptfoo", "config.json", "-o", "moved")["file"])
    replies = {
        "a": {"response": {"output": "yes", "cached": True}, "success": True, "failureReason": 0},
        "b": {
            "response": {"output": "no"},
            "success": False,
            "failureReason": 1,
            "error": "Expected",
        },
        "c": {"success": False, "failureReason": 2, "error": "API error"},
    }
    results = [
        {
            "provider": {"id": model, "label": ""},
            "promptIdx": at,
            "vars": {"title": title},
            "latencyMs": 40,
        }
        | reply
        for at, model in enumerate(["openai:old", "openai:new"])
        for title, reply in replies.items()
    ]
    Path("moved/r.json").write_text(json.dumps({"evalId": "e", "results": {"results": results}}))
    written = suite.read_text().replace("targets: {}", "")
    suite.write_text(
        written + "targets: {any: {recorded: r.json}, old: {recorded: r.json, of: 'openai:old'}}"
    )
    assert 'openai:old, openai:new. Name one with "of"' in cli("run", suite, "-t", "any").stderr
    assert outcomes(suite, "old") == [
        ("passed", "yes", None),
        ("failed", "no", 40),
        ("error", None, None),
    ]


def test_inspects_epochs_are_repeats_and_its_first_score_is_the_tasks():
    def sample(epoch, content, value, **more):
        choice = {"message": {"role": "assistant", "content": content}, "stop_reason": "stop"}
        output = {"choices": [choice], "time": 0.25}
        return {
            "id": 7,
            "epoch": epoch,
            "output": output,
            "scores": {"match": {"value": value}},
            **more,
        }

    parts = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "5"}]
    samples = [
        sample(2, parts, "I"),
        sample(1, "4", "C"),
        sample(3, "", "I", error={"message": "x"}),
    ]
    Path("log.json").write_text(
        json.dumps({"version": 2, "eval": {}, "plan": {}, "samples": samples})
    )
    targets = {"t": {"recorded": "log.json"}, "packed": {"recorded": "log.eval"}}
    suite = write_suite([{"id": "7", "q": "2+2"}], targets=targets, scorers={"task": "recorded"})
    assert outcomes(suite, "t") == [
        ("passed", "4", 250),
        ("failed", "5", 250),
        ("error", None, None),
    ]
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_ZSTANDARD) as log:
        for each in samples:
            log.writestr(f"samples/7_epoch_{each['epoch']}.json", json.dumps(each))
    assert outcomes(suite, "packed") == outcomes(suite, "t")
    Path("log.eval").write_bytes(Path("log.eval").read_bytes()[:200])
    assert "no whole Inspect log" in cli("run", suite, "-t", "packed").stderr


def test_label_studios_export_is_an_audit_set():
    def made(who, rating, **more):
        result = [{"from_name": "quality", "type": "rating", "value": {"rating": rating}}]
        result += [{"from_name": "why", "type": "textarea", "value": {"text": ["Fine."]}}]
        return {"completed_by": who, "result": result, "was_cancelled": False, **more}

    second = {"id": 2, "email": "rater@example.com"}
    annotations = [[made(1, 5), made(second, 4)], [made(1, 2), made(second, 1, was_cancelled=True)]]
    tasks = [
        {"id": n, "data": {"prompt": "q", "output": f"a{n}"}, "annotations": a}
        for n, a in enumerate(annotations)
    ]
    Path("project.json").write_text(json.dumps(tasks))
    cli_json(
        "audit",
        "import",
        "project.json",
        "--name",
        "ls",
        "--dimension",
        "task",
        "--map",
        "prompt=input",
    )
    cli("audit", "export", "ls", "-o", "out.json")
    rows = json.loads(Path("out.json").read_text())
    assert [(r["rater:user-1"], r["rater:user-2"]) for r in rows] == [("5", "4"), ("2", "skip")]
    assert rows[0]["note:user-2"] == "Fine."
