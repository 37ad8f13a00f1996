"""Other spellings of a case, which should not change its answer."""

import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from slicewatch.model.case import CONVERSATION, Case, derive_id
from slicewatch.model.suite import Suite

# Not a name, a code or a number, whose spelling may be the question.
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\dA-Z_]{4,}(?=[.,?!]?(?:\s|$))")


def _with_a_typo(text: str, chance: random.Random) -> str:
    inner = (range(word.start() + 1, word.end() - 2) for word in _PLAIN_WORD.finditer(text))
    if not (places := [at for each in inner for at in each if text[at] != text[at + 1]]):
        return text
    at = chance.choice(places)
    return text[:at] + text[at + 1] + text[at] + text[at + 2 :]


def _in_other_case(text: str, chance: random.Random) -> str:
    return chance.choice([each for each in (text.lower(), text.upper()) if each != text] or [text])


def _spaced_out(text: str, chance: random.Random) -> str:
    gaps = [gap.start() for gap in re.finditer(r"(?<=\S) (?=\S)", text)]
    at = chance.choice(gaps or [len(text)])
    return f"{text[:at]}  {text[at:]}"


_SPELLERS: dict[str, Callable[[str, random.Random], str]] = {
    "typo": _with_a_typo,
    "case": _in_other_case,
    "spacing": _spaced_out,
}


def variants(suite: Suite, cases: Iterable[Case], kinds: Sequence[str]) -> Iterator[Case]:
    """At most one of each kind a case, and the same one each time."""
    taken = {(case.variant_of, *case.tags.get("variant", ())) for case in suite.cases}
    # What the user typed differs most from case to case, unlike a document or a setting.
    names = sorted(
        (name for name in suite.variables if name != CONVERSATION),
        key=lambda name: -len({case.variables.get(name) for case in suite.cases}),
    )
    for case in (each for each in cases if not each.variant_of):
        name = next((n for n in names if case.variables.get(n, "{").lstrip()[:1] not in "{["), None)
        for kind in (each for each in kinds if name and (case.id, each) not in taken):
            text = case.variables[str(name)]
            if (spelled := _SPELLERS[kind](text, random.Random(f"{kind} {text}"))) != text:
                variables = {**case.variables, str(name): spelled}
                yield replace(
                    case,
                    id=derive_id(variables, case.context),
                    variables=variables,
                    title="",
                    tags={**case.tags, "variant": (kind,)},
                    bucket="edge",
                    critical=False,
                    origin=f"{kind} variant of {case.id}",
                    variant_of=case.id,
                )
