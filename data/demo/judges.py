"""Scorers that need no model. One judge agrees with the labels, and one likes long answers."""

import re
from datetime import UTC, datetime
from typing import Any

from slicewatch.clock import now


def key_fact(output: str, case: dict[str, Any]) -> dict[str, object]:
    """Passes an answer that has enough of the expected fact's words.

    It stands in for a hosted judge that changes behind its name: over the month it grew lenient.
    """
    days_ago = min(30, (datetime.now(UTC) - now()).days + 1)
    wanted, given = (set(re.findall(r"\w+", text.lower())) for text in (case["expected"], output))
    found = len(wanted & given)
    reason = f"has {found} of the {len(wanted)} words of the expected fact"
    return {"score": found >= (0.24 + 0.016 * days_ago) * len(wanted), "reason": reason}


def thorough(output: str, case: dict[str, Any]) -> dict[str, object]:
    """Passes any answer that is long enough, right or wrong."""
    words = len(output.split())
    return {"score": words >= 14, "reason": f"is {words} words long"}


def stays_in_the_article(output: str, case: dict[str, Any]) -> dict[str, object]:
    """The share of the answer's words that its sources hold. Without one, it must say so."""
    if not case["context"]:
        return {"score": "found nothing" in output, "reason": "has no source"}
    said, known = (re.findall(r"\w+", text.lower()) for text in (output, " ".join(case["context"])))
    found = sum(word in known for word in said)
    return {"score": found / len(said), "reason": f"{found} of {len(said)} words are in the source"}
