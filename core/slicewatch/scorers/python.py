"""A Python function as the scorer: the user's own, or a plugin's."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Literal

from pydantic import create_model

from slicewatch.guest.calling import call_timed
from slicewatch.model import limits
from slicewatch.model.case import right_answers
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import (
    Answer,
    Bound,
    FractionalScorer,
    Score,
    Scorer,
    ScoringContext,
    Unscored,
)
from slicewatch.model.target import Reference
from slicewatch.plugins import Plugin
from slicewatch.scorers.tools import Tools
from slicewatch.targets.functions import function_at
from slicewatch.targets.python import settings_of, sources_of
from slicewatch.targets.user_code import describe


class PythonScorer(FractionalScorer):
    is_slow: ClassVar[bool] = True
    type: Literal["python"] = "python"
    function: Reference
    #: Where it runs. By default, where the target does.
    interpreter: str | None = None

    def bind(self, setting: ScoringContext) -> Bound:
        python = self.interpreter or setting.interpreter
        sources = function_at(self.function, setting.env.folder, python).sources
        identity = {name: v for name, v in self.document().items() if name != "interpreter"}
        return Bound(
            self.model_copy(update={"interpreter": python}), identity | {"sources": sources}
        )

    def check(self, setting: ScoringContext) -> None:
        function_at(self.function, setting.env.folder, self.interpreter).load()

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        function = tools.function(self.function, self.interpreter)
        return await score_with_function(function, answer, tools)


async def score_with_function(
    function: Callable[..., Any], answer: Answer, tools: Tools, low: float = 0, high: float = 1
) -> Score | Unscored:
    if isinstance(returned := await asked_of_function(function, answer, tools), Unscored):
        return returned
    import numpy as np

    fields = returned if isinstance(returned, Mapping) else {"score": returned}
    score = fields.get("score")
    if not isinstance(score, Real | np.bool_) or not low <= float(score) <= high:
        return Unscored(
            f"the function returned {one_line(repr(score), 40)}. Return a bool or a number "
            f"from {low:g} to {high:g}."
        )
    return Score((float(score) - low) / (high - low), str(fields.get("reason", "")))


async def asked_of_function(
    function: Callable[..., Any], answer: Answer, tools: Tools, *others: str
) -> Any:
    """What it returns for the answer, any other answers and the case. Unscored if it fails."""
    case = {
        "variables": tools.files.as_paths(answer.variables),
        "expected": answer.expected,
        "right_answers": list(right_answers(answer.expected)) if answer.expected else [],
        "rubric": answer.rubric,
        "context": list(answer.context),
        "tool_calls": deepcopy(list(answer.tool_calls)),
        "messages": deepcopy(list(answer.messages or answer.captured)),
    }
    try:
        async with tools.function_turn, asyncio.timeout(limits.SCORER_SECONDS):
            return (await call_timed(function, answer.text, *others, case))[0]
    except TimeoutError:
        return Unscored(f"the function gave no score within {limits.SCORER_SECONDS} s")
    except InputError:
        raise  # the cluster's, not the function's
    except Exception as error:
        return Unscored(describe(error))


class _PluginScorer(FractionalScorer):
    is_slow: ClassVar[bool] = True
    plugin: ClassVar[Plugin]

    def bind(self, setting: ScoringContext) -> Bound:
        return Bound(self, self.document() | {"sources": sources_of(self.plugin)})

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        settings = {
            name: value for name, value in self if name not in FractionalScorer.model_fields
        }
        return await score_with_function(partial(self.plugin.function, **settings), answer, tools)


def scorer_of(plugin: Plugin) -> type[Scorer]:
    fields = settings_of(plugin, FractionalScorer.model_fields)
    fields["type"] = str, plugin.name
    about = inspect.getdoc(plugin.function)
    scorer = create_model(plugin.name, __base__=_PluginScorer, __doc__=about, **fields)
    scorer.plugin = plugin
    scorer.model_rebuild()
    return scorer
