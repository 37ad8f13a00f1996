"""The flaws of a golden set."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from slicewatch.curation.drafts import same_and_near
from slicewatch.model.case import Case, as_class, right_answers
from slicewatch.model.curation import Flaw
from slicewatch.model.phrases import count, listing, one_line
from slicewatch.model.suite import Suite
from slicewatch.model.target import Prompt
from slicewatch.store import runs, samples
from slicewatch.store.database import Store
from slicewatch.suites.status import as_it_was, slice_sizes

_RUNS_READ = 30
#: With different answers, two texts that are merely alike are often a contrast on purpose.
_NEAR_WITH_OTHER_ANSWERS = 0.85
_FLAKY_SHARE = 0.2
_TOO_PLAIN = {"yes", "true", "false", "none"}
_MANY_LEAKS = 10


def lint(store: Store | None, suite: Suite) -> list[Flaw]:
    """The gravest kind first."""
    repeats = sorted(_repeats(suite.cases), key=lambda each: each.kind)
    return [*repeats, *_leaks(suite), *(_records(store, suite) if store else ()), *_thin(suite)]


def _repeats(cases: Sequence[Case]) -> Iterator[Flaw]:
    same, near = same_and_near(cases)
    for own in ([cases[at] for at in group] for group in same):
        ids = tuple(case.id for case in own)
        if answers := _at_odds(own):
            yield Flaw("conflict", f"The same input expects {answers}. Mend or archive one.", ids)
        elif len({case.family for case in own}) > 1:
            said = f"The same input is there {count(len(own), 'time')}, and weighs that much."
            yield Flaw("duplicate", said, ids)
    for one, other, likeness in near:
        a, b = cases[one], cases[other]
        answers = _at_odds([a, b])
        if a.family == b.family:
            if answers:
                yield Flaw("conflict", f"A case and its variant expect {answers}.", (a.id, b.id))
        elif not (a.variant_of or b.variant_of) and (
            not answers or likeness >= _NEAR_WITH_OTHER_ANSWERS
        ):
            said = f"The inputs are {likeness:.0%} alike" + f", but expect {answers}" * bool(
                answers
            )
            yield Flaw("duplicate", f"{said}.", (a.id, b.id))


def _at_odds(cases: Sequence[Case]) -> str:
    """Two expected answers that no one answer would meet, in words."""
    for name in sorted({"task", *(name for case in cases for name in case.expectations)}):
        written = dict.fromkeys(filter(str.strip, (case.expected_in(name) for case in cases)))
        for pair in combinations(written, 2):
            one, other = ({" ".join(as_class(t).split()) for t in right_answers(e)} for e in pair)
            if one.isdisjoint(other):
                return " and ".join(f'"{one_line(each, 60)}"' for each in pair)
    return ""


def _leaks(suite: Suite) -> Iterator[Flaw]:
    """Context is meant to hold the answer, and so is a prompt that lists the choices."""
    prompt = re.sub(r"\{\{.*?\}\}", " ", Prompt(suite.definition.prompt).text)
    answers = {case.expected for case in suite.cases}
    shown = {each for each in answers if _holds(prompt, each)}
    places: defaultdict[str, list[Case]] = defaultdict(list)
    for case in suite.cases:
        if case.expected in shown and len(shown) == 1:
            places["the prompt"].append(case)
        for name in suite.definition.prompt_variables:
            if _holds(case.variables.get(name, ""), case.expected):
                places[f'"{name}"'].append(case)
    for place, own in places.items():
        if len(own) > max(_MANY_LEAKS, len(suite.cases) / 2):
            said = (
                f"Most expected answers are in {place}. That is fine if the task is to find them."
            )
            yield Flaw("leak", said, tuple(case.id for case in own))
            continue
        for case in own:
            said = f'Its expected answer, "{one_line(case.expected, 60)}", is in {place}.'
            yield Flaw("leak", said, (case.id,))


def _holds(text: str, expected: str) -> bool:
    text = text.casefold()
    return any(
        len(answer) > 2
        and answer in text
        and answer not in _TOO_PLAIN
        and re.search(rf"(?<!\w){re.escape(answer)}(?!\w)", text)
        for answer in map(as_class, right_answers(expected))
    )


def _records(store: Store, suite: Suite) -> Iterator[Flaw]:
    """Of the latest runs, on the cases that are still as those had them."""
    passed, failed, flaky, targets = set(), set(), set(), set()
    for run in runs.newest_first(store, suite.name, _RUNS_READ):
        counts = samples.outcomes_by_case(store, run.id)
        then = as_it_was(store, run.id).by_id
        for case, own in counts.items():
            if case in suite.by_id and case in then and suite.by_id[case].is_scored_as(then[case]):
                good, bad = own["passed"], own["failed"]
                passed.update([case] * bool(good))
                failed.update([case] * bool(bad))
                flaky.update([case] * (0 < _FLAKY_SHARE * (good + bad) <= min(good, bad)))
                targets.add(run.target)
    if never := tuple(case for case in suite.by_id if case in failed and case not in passed):
        said = f"No target ({listing(sorted(targets), 4)}) has passed {count(len(never), 'case')}."
        yield Flaw("never_passed", f"{said} Check what they expect.", never)
    if both := tuple(case for case in suite.by_id if case in flaky):
        said = f"{count(len(both), 'case')} both passed and failed within one run."
        yield Flaw("flaky", f"{said} Such cases need more repeats to decide.", both)


def _thin(suite: Suite) -> Iterator[Flaw]:
    for size in filter(lambda each: each.too_small, slice_sizes(suite)):
        needs = size.needed - size.cases
        said = (
            f"{size.slice} has {count(size.cases, 'case')}, so one broken case alone is past its "
            f"max_drop. It needs {needs} more."
        )
        yield Flaw("thin", said, tuple(suite.slices[size.slice]), size.slice, needs)
