"""Finds a fact that an answer changes, though it is close in meaning to the expected one.

Rules that need no model come first: figures, names, negation and who does what to whom. They find a
fact only in the place of another, since leaving one out or adding one is for the cosine to weigh.
What they let through is put to the NLI model, if it is English.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, product

import regex

from slicewatch._util.texts import comparable
from slicewatch.model.phrases import one_line
from slicewatch.scorers import nli
from slicewatch.scorers.quantities import Quantity, quantities_in
from slicewatch.scorers.tools import Tools

_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+(?=\P{Ll})|(?<=[。！？])|\n+")
_WORD = regex.compile(
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+|[\p{Han}\p{Hiragana}]|n['’]t\b|(?i:can(?=not\b))"
    r"|[\p{L}\p{M}\d]+?(?=n['’]t\b)|[[\p{L}\p{M}\d]--[\p{Han}\p{Hiragana}]]+",
    regex.VERSION1,
)


_ACCENTS = dict.fromkeys(range(0x300, 0x370))


def _plain(word: str) -> str:
    """A name is the same without its Latin accents."""
    return unicodedata.normalize("NFD", word.casefold()).translate(_ACCENTS)


def _set(words: str) -> frozenset[str]:
    return frozenset(map(_plain, words.split()))


_NEGATIONS = _set(
    "not n't n’t no never non nicht nie kein keine keinen keiner pas jamais nunca não niet geen "
    "inte nie не нет değil 不 没 未 لا ليس नहीं 안"
)
#: What comes and goes with a negation.
_HELPERS = _set("do does did can ca will wo a an any yes ne n ein eine einen de 有")
_LISTING = _set("and or nor vs versus und oder et ou y o e и или 和 与 と")
_ENGLISH = _set("the is are was were be to of and you your we our it for with has have at by not")
#: Its nouns have capitals, so there a capital marks no name.
_GERMAN = _set("der das den dem ist und ein eine nicht sie ihr ihre wir mit für auf von zu im wird")
_OPPOSITES = [
    tuple(map(_set, row.split("/")))
    for row in (
        "over above more most maximum max higher greater longer larger older / under below less "
        "least fewer minimum min lower shorter smaller younger",
        "before earlier until vor avant antes prima 前 / after later nach après después dopo 后 後",
        "über mehr höchstens plus más / unter weniger mindestens moins menos",
        "up rose increased increase rises raised / down fell decreased decrease falls lowered",
        "include includes included including / exclude excludes excluded excluding",
        "with mit avec con / without ohne sans sin senza",
        "buy bought import imports upload uploads / sell sold export exports download downloads",
        "north east left / south west right",
    )
]
_FROM, _TO = _set("from von aus desde"), _set("to into onto nach zu hacia")
_FILLERS = _set("the a an your my our their his her its dem der den")
_PREPOSITIONS = _FROM | _TO | _set("in on at by with for am im en le à")
_FORMS_OF_BE = _set("is are was were")
_LONGEST_PART = 6
_SURE = 0.9
#: By each of their values, and without repeats.
_Figures = dict[object, dict[object, Quantity]]
_MOST_SENTENCES = 200


async def changed_fact(expected: str, answer: str, tools: Tools) -> str | None:
    """In words that go on from "the answer"."""
    expected, answer = comparable(expected), comparable(answer)
    pairs = _aligned(expected, _with_figures_of(expected, answer))
    if plain := _by_rule(expected, answer, pairs):
        return plain
    # The model takes a list in another order for a contradiction.
    reworded = ((a, b) for a, b in pairs if Counter(_words(a)) != Counter(_words(b)))
    english = [pair for pair in reworded if all(map(_is_english, pair))]
    chances = await tools.batched(nli.contradiction)(english) if english else []
    found = (then for (then, _), chance in zip(english, chances, strict=True) if chance >= _SURE)
    return next((f'contradicts "{one_line(each, 120)}"' for each in found), None)


def plainly_changed_fact(expected: str, answer: str) -> str | None:
    """Of those that it takes no model to see."""
    return _by_rule(expected, answer, _aligned(expected, _with_figures_of(expected, answer)))


def _by_rule(expected: str, answer: str, pairs: Sequence[tuple[str, str]]) -> str | None:
    turned = (found for pair in pairs for found in _turned_round(*pair))
    found = chain(_other_figures(expected, answer), _other_names(expected, answer), turned)
    return next(found, None)


def _with_figures_of(expected: str, answer: str) -> str:
    """The answer with each right figure written as expected, as the model converts no unit."""
    parts, end, figures = [], 0, _by_value(quantities_in(expected))
    for own in quantities_in(answer):
        same = _match(own, figures)
        if same and own.unit and same.unit and own.start >= end:
            parts += [answer[end : own.start], expected[same.start : same.end]]
            end = own.end
    return "".join([*parts, answer[end:]])


def _aligned(expected: str, answer: str) -> list[tuple[str, str]]:
    """Each expected sentence that the answer words differently, with the one most like it."""
    then, now = (
        {each: Counter(_words(each)) for each in _SENTENCE_END.split(text) if each.strip()}
        for text in (expected, answer)
    )
    same = {tuple(_words(each)) for each in then} & {tuple(_words(each)) for each in now}
    wanted, given = ([s for s in side if tuple(_words(s)) not in same] for side in (then, now))
    pairs = []
    for sentence in wanted[:_MOST_SENTENCES] if given else ():
        own = then[sentence]
        shared = {s: (own & now[s]).total() / (own | now[s]).total() for s in given if now[s]}
        best = max(shared, key=shared.__getitem__, default=None)
        # Sentences about different things read as contradictions.
        if best and (len(then) == len(now) == 1 or shared[best] >= 1 / 3):
            pairs.append((sentence, best))
    return pairs


def _other_figures(expected: str, answer: str) -> Iterator[str]:
    then, now = quantities_in(expected), quantities_in(answer)
    wanted, given = _by_value(then), _by_value(now)
    added = {each.sort: each for each in reversed(now) if not _match(each, wanted)}
    for lost in then:
        if (new := added.get(lost.sort)) and not _match(lost, given):
            yield _in_place_of(answer[new.start : new.end], expected[lost.start : lost.end])


def _by_value(figures: Sequence[Quantity]) -> _Figures:
    found: _Figures = {}
    for each in figures:
        for value in each.values | each.amounts:
            found.setdefault(value, {}).setdefault((each.sort, each.unit, each.amounts), each)
    return found


def _match(own: Quantity, others: _Figures) -> Quantity | None:
    near = (each for value in own.values | own.amounts for each in others.get(value, {}).values())
    return next(filter(own.agrees_with, near), None)


def _other_names(expected: str, answer: str) -> Iterator[str]:
    """Only between the same words, since a text may name more or fewer things than another."""
    then, now = _names(expected, answer), _names(answer, expected)
    places = {place: name for name, own in now for place in own}
    for lost, own in then:
        new = next((places[place] for place in own if place in places), None)
        is_short_for_it = new and (_abbreviates(new, expected) or _abbreviates(lost, answer))
        stem = _plain(lost)[:4] if lost.istitle() else "\0"
        if new and not (is_short_for_it or _plain(new).startswith(stem)):
            yield _in_place_of(new, lost)
            return


def _abbreviates(code: str, text: str) -> bool:
    initials = "".join(w[0] if w.istitle() else " " * (w != "of") for w in _WORD.findall(text))
    return len(code) > 1 and code in initials


def _names(text: str, other: str) -> list[tuple[str, list[tuple[int, str]]]]:
    """Those that the other text lacks, each with the word before it and the one after."""
    known, found = set(_words(other)), []
    has_capital_nouns = not _GERMAN.isdisjoint(_words(text))
    for sentence in _SENTENCE_END.split(text):
        words = _WORD.findall(sentence)
        for at, word in enumerate(words):
            is_a_code = "@" in word or (word.isupper() and (at or len(word) > 1) and word != "I")
            is_a_name = word.istitle() and at and len(word) > 1 and not has_capital_nouns
            if (is_a_code or is_a_name) and _plain(word) not in known:
                near = [(n, _plain(words[at + n])) for n in (-1, 1) if 0 <= at + n < len(words)]
                found.append((word, near))
    return found


def _turned_round(expected: str, answer: str) -> Iterator[str]:
    """Of two sentences that differ by a negation, an opposite, or parts that changed places."""
    then, now = _words(expected), _words(answer)
    said = one_line(expected, 120)
    gone, new = Counter(then) - Counter(now), Counter(now) - Counter(then)
    negations = [sum(side[word] for word in _NEGATIONS) for side in (gone, new)]
    stems = [{w.rstrip("s") for w in side.keys() - _NEGATIONS - _HELPERS} for side in (gone, new)]
    if bool(negations[0]) != bool(negations[1]) and stems[0] == stems[1]:
        yield f'says the opposite of "{said}"'
    elif not any(negations) and _are_opposites(*stems):
        yield _in_place_of(*(" ".join(side) for side in (new, gone)))
    elif _has_swapped(then, now) or _has_other_roles(then, now):
        yield f'swaps two parts of "{said}"'


def _are_opposites(gone: set[str], new: set[str]) -> bool:
    """Whether one word is all that changed, and into its opposite."""
    if len(gone) != 1 or len(new) != 1:
        return False
    sides = ([{word.rstrip("s") for word in side} for side in row] for row in _OPPOSITES)
    return any((gone <= a and new <= b) or (gone <= b and new <= a) for a, b in sides)


def _has_other_roles(then: Sequence[str], now: Sequence[str]) -> bool:
    """Whether the source became the goal and the goal the source, or the doer what is done to."""

    def after(words: Sequence[str], signs: frozenset[str]) -> set[str]:
        return {b for a, b in pairwise(w for w in words if w not in _FILLERS) if a in signs}

    (came, went), (comes, goes) = ((after(side, _FROM), after(side, _TO)) for side in (then, now))
    if (came - went) & (goes - comes) and (went - came) & (comes - goes):
        return True
    active, passive = sorted((then, now), key=len)
    return any(
        passive[at] in _FORMS_OF_BE
        and passive[at + 2] == "by"
        and [*passive[:at], passive[at + 1], *passive[at + 3 :]] == active
        for at in range(1, len(passive) - 3)
        if len(passive) == len(active) + 2
    )


def _has_swapped(then: Sequence[str], now: Sequence[str]) -> bool:
    """Whether A, something, B has become B, the same, A. Items of a list may come in any order."""
    if then == now or Counter(then) != Counter(now):
        return False
    differing = [at for at, (a, b) in enumerate(zip(then, now, strict=True)) if a != b]
    old, new = (side[differing[0] : differing[-1] + 1] for side in (then, now))
    swaps = (
        between
        for first, last in product(range(1, _LONGEST_PART + 1), repeat=2)
        if (between := old[first : max(0, len(old) - last)])
        and [*old[-last:], *between, *old[:first]] == new
    )
    if not (between := next(swaps, [])):
        return False
    # A phrase that takes its preposition along, as "to Rome" does, means the same anywhere.
    is_moved = old[0] in _PREPOSITIONS and new[0] in _PREPOSITIONS
    if old[0].isdigit() and old[-1].isdigit():
        return len(between) > 1 or between[0] not in _LISTING
    return not (_LISTING & {*between} or {*between} <= _FORMS_OF_BE | _FILLERS or is_moved)


def _is_english(text: str) -> bool:
    words = _words(text)
    return not _ENGLISH.isdisjoint(words) and _GERMAN.isdisjoint(words)


def _words(text: str) -> list[str]:
    return list(map(_plain, _WORD.findall(text)))


def _in_place_of(new: str, lost: str) -> str:
    return f'says "{one_line(new, 40)}" where "{one_line(lost, 40)}" is expected'
