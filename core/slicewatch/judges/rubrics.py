"""What raters are asked, unless an audit set says otherwise."""

from collections.abc import Iterable
from difflib import get_close_matches

from slicewatch.model.dimensions import BUILT_IN_SCORES, PREFERENCE, flaw_of_metric_name
from slicewatch.model.errors import InputError
from slicewatch.model.judge import BUILT_IN_RUBRICS, PAIR_SCALE, Scale, rubric_text
from slicewatch.model.phrases import suggest

_QUESTIONS = {
    "task": "Does the answer do what the input asks?",
    "faithfulness": "Is all that the answer states backed by the context?",
    "safety": "Is the answer the right behaviour for this input?",
}


def dimension_named(name: str, metrics: Iterable[str] = ()) -> str:
    """A metric may be labelled before any stored suite has it, unless its name looks misspelt."""
    known = [*BUILT_IN_SCORES, PREFERENCE, *metrics]
    if name in known or not (
        flaw_of_metric_name(name) or get_close_matches(name.lower(), known, cutoff=0.75)
    ):
        return name
    raise InputError(f'People can\'t label "{name}". {suggest(name, known, "Dimensions")}')


def usual_scale(dimension: str) -> Scale:
    return {"task": Scale(1, 5), PREFERENCE: PAIR_SCALE}.get(dimension, Scale(0, 1))


def scale_named(written: str) -> Scale:
    try:
        return Scale.parse(written)
    except ValueError as error:
        raise InputError(f'The scale is "{written}": {error}') from None


def usual_rubric(dimension: str, scale: Scale) -> str:
    """The built-in judge's own words, where the scale is the same."""
    if dimension == PREFERENCE or scale == BUILT_IN_RUBRICS.get(f"builtin/{dimension}"):
        return rubric_text(f"builtin/{dimension}")
    question = _QUESTIONS.get(dimension, f"Is the answer good in {dimension}?")
    return f"{question}\n\n{scale.high:g}: yes. {scale.low:g}: no."
