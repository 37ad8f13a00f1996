"""A classifier's run: each class's figures, and what it was taken for."""

from collections import Counter

from pages.parts import address, markup
from slicewatch.model.run import NO_CLASS, Run

_CLASSES_A_PAGE = 15
_MOST_IN_THE_MATRIX = 100


def show_classes(run: Run) -> None:
    cases = {(each.expected, each.answered or NO_CLASS): each.cases for each in run.confusion}
    mistakes = Counter[str]()
    for (expected, answered), number in cases.items():
        for name in {expected, answered} if expected != answered else ():
            mistakes[name] += round(number * 100)
    support = {each.label: each.support for each in run.classes}
    names = sorted(support, key=lambda name: -mistakes[name])[:_MOST_IN_THE_MATRIX]
    others = dict.fromkeys(answered for _, answered in cases if answered not in support)
    markup.show_linked(
        "run.confusion", run=run, names=names, others=list(others), cases=cases, support=support
    )
    worst = sorted(run.classes, key=lambda each: each.f1)
    shown, page_buttons = address.paged(worst, _CLASSES_A_PAGE, "page")
    markup.show_linked("run.classes", run=run, classes=shown)
    page_buttons()
