"""Scorers and judges that need no model. Each gets an answer and its case."""

import re
from typing import Any


def invents_no_number(output: str, case: dict[str, Any]) -> dict[str, object]:
    """Every number in the answer is in what was retrieved."""
    invented = set(re.findall(r"\d+", output)) - set(re.findall(r"\d+", " ".join(case["context"])))
    return {"score": not invented, "reason": f"numbers without a source: {sorted(invented)}"}


def has_the_fact(output: str, case: dict[str, Any]) -> bool:
    wanted, given = (set(re.findall(r"\w+", text.lower())) for text in (case["expected"], output))
    return len(wanted & given) >= 0.7 * len(wanted)


def is_long(output: str, case: dict[str, Any]) -> bool:
    """A poor judge: it likes long answers, right or wrong."""
    return len(output.split()) >= 14
