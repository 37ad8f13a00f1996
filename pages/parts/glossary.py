"""The terms that a page explains where they stand."""

import re

from markupsafe import Markup, escape

TERMS = {
    "anchor": "The last baseline that a person pinned. Small drops since then are added up.",
    "audit set": "Answers that people have scored, to check a judge against.",
    "backfill": "Adding cases from live traffic, for a slice that the cases hardly cover.",
    "baseline": "The run of what is in production now. Every candidate is compared with it.",
    "candidate": "The run of the new version that may ship.",
    "churn": "Cases that flip both ways, as they do between two equally good models.",
    "faithfulness": "Whether the answer says only what its sources back.",
    "golden set": "The suite's own cases.",
    "kappa": "Agreement beyond chance: 1 is perfect, and 0 is no better than guessing.",
    "max_drop": "How far a slice's score may fall in one release. Set it under Gate → Thresholds.",
    "p95": "95 of 100 answers come at least this quickly.",
    "replay": "Asking the candidate what real users asked, from imported traces.",
    "reserve": "Extra cases, which the gate asks only when a slice is in doubt.",
    "rho": "Whether two sets of scores put the answers in the same order: 1 is perfect.",
    "safety": "The share of answers that no safety check flagged.",
    "slice": "The cases that share a tag, such as language=it. Each is gated by itself.",
    "smoke": "A quick first check on a few cases.",
    "task": "Answer quality, the main score: how well the answer does what was asked, out of 100.",
}
_TERM = re.compile(rf"(?<![\w=/-])({'|'.join(TERMS)})s?(?![\w=/-])", re.IGNORECASE)


def glossed(text: str) -> Markup:
    """Escaped, with each term's meaning on it where it first stands."""
    seen = set()

    def with_meaning(found: re.Match[str]) -> str:
        if (term := found[1].lower()) in seen or term not in TERMS:
            return found[0]
        seen.add(term)
        return f'<dfn tabindex="0" title="{escape(TERMS[term])}">{found[0]}</dfn>'

    return Markup(_TERM.sub(with_meaning, escape(text)))
