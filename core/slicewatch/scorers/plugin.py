"""A plugin's function as a kind of scorer."""

import inspect
from functools import partial
from typing import ClassVar

from pydantic import create_model

from slicewatch.model.scorer import Answer, Bound, Score, Scorer, ScoringContext, Unscored
from slicewatch.plugins import Plugin
from slicewatch.scorers.python import score_with_function
from slicewatch.scorers.tools import Tools
from slicewatch.targets.plugin import settings_of, sources_of


class _PluginScorer(Scorer):
    is_slow: ClassVar[bool] = True
    plugin: ClassVar[Plugin]

    def bind(self, setting: ScoringContext) -> Bound:
        return Bound(self, self.document() | {"sources": sources_of(self.plugin)})

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        settings = {name: value for name, value in self if name not in Scorer.model_fields}
        return await score_with_function(partial(self.plugin.function, **settings), answer, tools)


def scorer_of(plugin: Plugin) -> type[Scorer]:
    fields = settings_of(plugin, Scorer.model_fields)
    fields["type"] = str, plugin.name
    about = inspect.getdoc(plugin.function)
    scorer = create_model(plugin.name, __base__=_PluginScorer, __doc__=about, **fields)
    scorer.plugin = plugin
    scorer.model_rebuild()
    return scorer
