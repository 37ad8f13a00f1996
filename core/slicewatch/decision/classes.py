"""What a classifier took each case for, and the figures of each class."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from slicewatch.decision.tally import CaseTally
from slicewatch.model.case import as_class
from slicewatch.model.run import NO_CLASS, ClassScores, Confusion, SampleKey
from slicewatch.model.suite import Suite
from slicewatch.scorers.grading import without_reasoning

Answers = Iterable[tuple[str, int, str | None]]


def answered_as(suite: Suite, answers: Answers) -> dict[SampleKey, str]:
    """The class of each answer, which is a case, a repeat and an output. An error has none.

    Any right answer counts as the case's own class.
    """
    found = {}
    for case, repeat, output in answers if suite.label_dimension else ():
        if output is not None and (right := suite.right_classes(suite.by_id[case])):
            said, wanted = as_class(without_reasoning(output)), list(map(as_class, right))
            found[case, repeat] = suite.classes.get(wanted[0] if said in wanted else said, NO_CLASS)
    return found


def mistakes_among(suite: Suite, answers: Answers) -> dict[SampleKey, str]:
    """The answers that name a class, but no right one."""
    own = classes_of(suite)
    found = answered_as(suite, (each for each in answers if each[0] in own))
    return {key: name for key, name in found.items() if name not in (NO_CLASS, own[key[0]])}


def classes_of(suite: Suite) -> dict[str, str]:
    """By case. Empty without a label scorer."""
    cases = suite.cases if suite.label_dimension else ()
    return {case.id: own for case in cases if (own := suite.class_of(case))}


def share_taken_for(name: str, own: str, case: CaseTally) -> float:
    """Of a case's scored answers. `own` is its class."""
    return (case.passed if name == own else case.mistakes.count(name)) / len(case.values)


def confusion(by_case: Mapping[str, CaseTally], classes: Mapping[str, str]) -> list[Confusion]:
    """Each case weighs 1, however many repeats it has."""
    counts: defaultdict[tuple[str, str | None], float] = defaultdict(float)
    for case, own in classes.items():
        if (tally := by_case.get(case)) and tally.values:
            unnamed = len(tally.values) - tally.passed - len(tally.mistakes)
            answers = Counter[str | None](tally.mistakes) + Counter(
                {own: tally.passed, None: unnamed}
            )
            for answered, times in answers.items():
                counts[own, answered] += times / len(tally.values)
    ordered = sorted(counts, key=lambda pair: (pair[0], pair[1] is None, pair[1]))
    return [Confusion(expected=e, answered=a, cases=counts[e, a]) for e, a in ordered]


def precisions(matrix: Iterable[Confusion]) -> dict[str, float]:
    """Of each class that was answered."""
    right: defaultdict[str, float] = defaultdict(float)
    answered: defaultdict[str, float] = defaultdict(float)
    for each in matrix:
        if each.answered is not None:
            answered[each.answered] += each.cases
            right[each.answered] += each.cases * (each.expected == each.answered)
    return {name: right[name] / total for name, total in answered.items()}


def class_scores(matrix: list[Confusion]) -> list[ClassScores]:
    support: defaultdict[str, float] = defaultdict(float)
    for each in matrix:
        support[each.expected] += each.cases
    right = {each.expected: each.cases for each in matrix if each.expected == each.answered}
    precise, found = precisions(matrix), []
    for name, cases in support.items():
        precision, recall = precise.get(name, 0.0), min(1.0, right.get(name, 0.0) / cases)
        f1 = 2 * precision * recall / (precision + recall) if recall else 0.0
        found.append(
            ClassScores(label=name, precision=precision, recall=recall, f1=f1, support=round(cases))
        )
    return found
