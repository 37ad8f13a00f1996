"""Recorded conversations at two sizes, and a real model's tool loop."""

import contextlib
import json
import os
import tempfile
import time
from pathlib import Path

from slicewatch import Workspace
from tests.support.files import write_suite
from tests.support.ollama import serving
from tests.support.programs import public_data
from tests.support.shop import ran, write_shop

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
# The layout of tools and calls that this model was trained on.
TEMPLATE = """<|im_start|>system
Use a tool if the question needs one. These are the tools:
<tools>{{ json .Tools }}</tools>
To call one, write only:
<tool_call>[{"name": "the name", "arguments": {"argument": "value"}}]</tool_call><|im_end|>
{{ range .Messages }}{{ if eq .Role "tool" }}<|im_start|>user
The tool answered: {{ .Content }}
Tell me that in plain words, without a tool.{{ else }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>[\
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\
{{ end }}]</tool_call>{{ end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


def cpu_seconds(copies):
    for name in ("cases.jsonl", "gpt-4o.jsonl"):
        rows = list(map(json.loads, (public_data("agent") / name).read_text().splitlines()))
        copied = (row | {"id": f"{row['id']}-{n}"} for n in range(copies) for row in rows)
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in copied))
    suite = write_suite(
        "cases.jsonl",
        prompt="{{goal}}",
        scorers={"task": "recorded"},
        metrics={"tools": {"type": "tools", "match": "in_order"}},
        targets={"t": {"recorded": "gpt-4o.jsonl"}},
    )
    started = time.process_time()
    assert Workspace(f"{copies}.db").run(suite, target="t").samples == 200 * copies
    return time.process_time() - started


def real_loop():
    cases = [
        {
            "q": f"Please find order {n}.",
            "expected": json.dumps([{"name": "find", "arguments": {"order": n}}]),
        }
        for n in (4, 21, 305)
    ]
    with serving(Path("ollama"), {"agent": MODEL}, TEMPLATE) as address:
        os.environ["OLLAMA_API_BASE"] = address
        target = {"model": "ollama/agent", "temperature": 0, "max_tokens": 120, "max_steps": 4}
        workspace = Workspace("real.db")
        run = workspace.run(
            write_shop(target, cases, scorers={"task": "tools"}), target="t", repeats=1
        )
    for sample in workspace.samples(run.run):
        print(
            sample.outcome,
            [turn["role"] for turn in sample.messages],
            sample.error or sample.output,
        )
    print(f"{MODEL}: {run.passed} of {run.samples} loops are right, with {len(ran())} tool calls")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        few, many = cpu_seconds(1), cpu_seconds(10)
        print(f"200 conversations: {few:.2f} s of CPU; 2,000: {many:.2f} s, {many / few:.1f} times")
        real_loop()
