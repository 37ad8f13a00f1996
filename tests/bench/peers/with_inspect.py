import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import FieldSpec, csv_dataset
from inspect_ai.scorer import exact

task = inspect_ai.Task(
    dataset=csv_dataset("cases.csv", FieldSpec(input="q", target="expected")), scorer=exact()
)
(log,) = inspect_ai.eval(
    task, "openai-api/local/small", sys.argv[1], max_connections=64, display="none"
)
results = [
    [sample.scores["exact"].value == "C", sample.output.time * 1000] for sample in log.samples
]
Path("results.json").write_text(json.dumps(results))
