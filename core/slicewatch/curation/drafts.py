"""Drafts of cases: other spellings, keeping those that are new, and accepting them."""

import random
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from os.path import commonprefix

from slicewatch.disk.tables.table import Row
from slicewatch.model.actor import writes
from slicewatch.model.case import CONVERSATION, PLANTED_IN_TOOLS, Case, derive_id
from slicewatch.model.curation import Draft, Drafted
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import suggest
from slicewatch.model.suite import Suite
from slicewatch.stats.similarity import jaccard, likely_pairs
from slicewatch.store import curation
from slicewatch.store.database import Store
from slicewatch.suites import editing
from slicewatch.suites.case_table import case_from, cells_of, identity_of

#: One typo in 25 characters stays above it.
NEAR = 0.75
#: A value that so many cases share, such as a document, says nothing of which are alike.
_COMMON = 5
_MANY, _SHORTEST_FRAME = 20, 30
_Inputs = tuple[tuple[str, str], ...]
# Not a name, a code or a number, whose spelling may be the question.
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\dA-Z_]{4,}(?=[.,?!]?(?:\s|$))")


def inputs_of(case: Case) -> _Inputs:
    """Apart from letter case and white space."""
    named = {**case.variables, "context": " ".join(case.context)}
    plain = (
        (n, " ".join(unicodedata.normalize("NFKC", t).casefold().split())) for n, t in named.items()
    )
    return tuple(sorted(each for each in plain if each[1]))


def same_and_near(cases: Sequence[Case]) -> tuple[list[list[int]], list[tuple[int, int, float]]]:
    """Positions: the groups with equal inputs, and the near pairs among the groups' first ones."""
    groups: defaultdict[_Inputs, list[int]] = defaultdict(list)
    for at, case in enumerate(cases):
        groups[inputs_of(case)].append(at)
    distinct, firsts = _without_frames(list(groups)), [own[0] for own in groups.values()]
    seen = Counter(each for inputs in distinct for each in inputs)
    texts = [" ".join(e[1] for e in own if seen[e] < _COMMON) or repr(own) for own in distinct]
    # Questions that differ only in a number are different questions.
    shapes: dict[object, int] = {}
    kinds = [
        shapes.setdefault(tuple((n, *re.findall(r"\d+", t)) for n, t in own), len(shapes))
        for own in distinct
    ]
    near = []
    for one, other in likely_pairs(texts, kinds, NEAR):
        pairs = zip(distinct[one], distinct[other], strict=False)
        if (likeness := min((jaccard(a, b) for (_, a), (_, b) in pairs), default=0)) >= NEAR:
            near.append((firsts[one], firsts[other], likeness))
    return [own for own in groups.values() if len(own) > 1], near


def _without_frames(distinct: Sequence[_Inputs]) -> list[_Inputs]:
    """An opening or an ending that many texts share would make them all alike."""
    texts = {text for inputs in distinct for _, text in inputs}
    starts, ends = _shared_starts(texts), _shared_starts({each[::-1] for each in texts})
    own = {t: t[starts.get(t, 0) : len(t) - ends.get(t[::-1], 0)].strip() or t for t in texts}
    return [tuple((name, own[text]) for name, text in inputs) for inputs in distinct]


def _shared_starts(texts: Iterable[str]) -> dict[str, int]:
    """The characters of whole words that a text shares with many others, where those are many."""
    ordered, found = sorted(texts), dict[str, int]()
    for one, other in zip(ordered, ordered[_MANY:], strict=False):
        if one[:_SHORTEST_FRAME] == other[:_SHORTEST_FRAME]:
            shared = commonprefix([one, other])  # noqa: RUF071 - these are no paths
            length = shared.rfind(" ") + 1 or len(shared)
            found |= {each: max(length, found.get(each, 0)) for each in (one, other)}
    return found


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


def typed_first(suite: Suite) -> list[str]:
    """What the user typed differs most from case to case, unlike a document or a setting."""
    return sorted(
        (name for name in suite.variables if name not in (CONVERSATION, PLANTED_IN_TOOLS)),
        key=lambda name: -len({case.variables.get(name) for case in suite.cases}),
    )


def typed_in(case: Case, names: Sequence[str]) -> str | None:
    return next((n for n in names if case.variables.get(n, "{").lstrip()[:1] not in "{["), None)


def variants(suite: Suite, cases: Iterable[Case], kinds: Sequence[str]) -> Iterator[Case]:
    """At most one of each kind a case, and the same one each time."""
    taken = {(case.variant_of, *case.tags.get("variant", ())) for case in suite.cases}
    names = typed_first(suite)
    for case in (each for each in cases if not each.variant_of):
        name = typed_in(case, names)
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


def keep_new(store: Store, suite: Suite, cases: Sequence[Case], found: Drafted) -> None:
    """Those that are not nearly a case, an archived one, a draft, a rejected one or each other."""
    known = _known(store, suite)
    same, near = same_and_near([*known, *cases])
    repeats = {at for group in same for at in group[1:]} | {max(pair[:2]) for pair in near}
    new = [case for at, case in enumerate(cases, len(known)) if at not in repeats]
    if len(new) < len(cases):
        found.refused["duplicate"] += len(cases) - len(new)
    found.drafts += _keep(store, suite, new)


def keep_variants(store: Store, suite: Suite, cases: Iterable[Case], most: int) -> Drafted:
    """A variant is near its case on purpose, so only the very same input is a duplicate."""
    taken = {derive_id(case.variables, case.context) for case in _known(store, suite)}
    new: dict[str, Case] = {}
    for case in cases:
        if case.id not in taken and len(new) < most:
            new.setdefault(case.id, case)
    return Drafted(_keep(store, suite, new.values()))


@writes
def accept(store: Store, name: str, ids: Collection[str]) -> list[Case]:
    chosen = _chosen(store, name, ids)
    added: list[Case] = []

    def change(suite: Suite) -> Suite:
        cases = [case_from(Row("", 0, each.cells), suite.definition) for each in chosen]
        added[:] = editing.placed(suite, cases)
        return editing.with_cases(suite, [case for case in added if case.id not in suite.by_id])

    editing.edit_checked(store, name, change)
    curation.close_drafts(store, name, ids, rejected=False)
    return added


@writes
def reject(store: Store, name: str, ids: Collection[str]) -> None:
    curation.close_drafts(
        store, name, [each.id for each in _chosen(store, name, ids)], rejected=True
    )


def _chosen(store: Store, name: str, ids: Collection[str]) -> list[Draft]:
    waiting = {each.id: each for each in curation.drafts_of(store, name)}
    for each in (each for each in ids if each not in waiting):
        raise InputError(f'No draft "{each}" is waiting. {suggest(each, waiting, "Drafts")}')
    return [waiting[each] for each in dict.fromkeys(ids)]


def _known(store: Store, suite: Suite) -> list[Case]:
    drafted = curation.drafts_of(store, suite.name, rejected_too=True)
    return [*suite.cases, *suite.archived, *(identity_of(Row("", 0, d.cells)) for d in drafted)]


def _keep(store: Store, suite: Suite, cases: Iterable[Case]) -> list[Draft]:
    kept = [Draft(case.id, case.origin, cells_of(case)) for case in cases]
    curation.add_drafts(store, suite.name, kept)
    return kept
