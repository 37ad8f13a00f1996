"""What a setting is when it is left out: in a stored document, and in what a user writes.

The tables go by a spec's class name. A class inherits the rows of its bases, and a setting that no
row lists is None, false or empty.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

#: Stored and signed documents leave these values out, so changing one would change what they mean.
#: Never do. A new setting's value here is the one that keeps the behaviour from before it.
STORAGE: Mapping[str, Mapping[str, Any]] = MappingProxyType(
    {
        "Definition": {"scorers": {"task": "cosine"}},
        "GateSettings": {
            "mode": "block",
            "rule": "test",
            "repeats": 3,
            "churn": "allow",
            "min_safety": 0.99,
            "replay_gap": 0.05,
            "replay_days": 14,
            "max_traces": 50_000,
        },
        "max_drop": {"task": 0.05, "faithfulness": 0.05, "safety": 0.01, "others": 0.05},
        "LiveSettings": {"sample": 1.0, "max_cost": 5.0, "max_calls": 10_000},
        "Scorer": {"threshold": 0.85},
        "Fields": {"graded": True},
        "Json": {"of": "text"},
        "Judge": {"judge": "similarity"},
        "Number": {"which": "last"},
        "Overlap": {"graded": True, "threshold": 0.5},
        "Retrieval": {"graded": True, "measure": "recall"},
        "ToolCalls": {"arguments": "exact"},
        "JudgeSpec": {"rubric": "builtin/task"},
        "pass_mark": {"graded": 0.5, "binary": 0.5, "scale": 0.75, "share": 0.85},
        "TargetSpec": {"timeout": 120, "retries": 3},
        "ModelSpec": {"max_steps": 20},
        "HttpSpec": {"key_header": "Authorization"},
        "HttpRequest": {"method": "POST"},
        "UserSpec": {"max_turns": 10, "timeout": 120, "retries": 3},
    }
)

#: Applied once, when a file, a form or a `Suite` is parsed, so any of these may change. One that is
#: not listed is as in `STORAGE`. CHANGELOG.md announces a change, with how to switch back.
#: A target's timeout and `pass_mark` have no place here: they are what is left when nothing is set.
USER: dict[str, dict[str, Any]] = {
    "Definition": {"scorers": {"task": "cosine"}, "length_tag": False},
    "GateSettings": {
        "mode": "block",
        "rule": "test",
        "repeats": 3,
        "churn": "settle",
        "usual_limits": True,
        "min_safety": 0.99,
        "max_cost_rise": None,
        "replay_gap": 0.05,
        "replay_days": 14,
    },
    "max_drop": {"task": 0.05, "faithfulness": 0.05, "safety": 0.01, "others": 0.05},
    "TargetSpec": {"retries": 3},
}

#: Filled in when a run starts, where a scorer leaves them open, and kept in the run's plan. So they
#: reach every suite, also a stored one and a case that names only a type, and no stored run moves.
OF_A_RUN: dict[str, dict[str, Any]] = {
    "Cosine": {"facts": True},
    "Contains": {"whole_words": True},
    "Retrieval": {"k": 10},
}

#: What `suite create` and the importers write into the `gate` of a suite that they start.
NEW_SUITE_GATE = {"repeats": "auto"}
