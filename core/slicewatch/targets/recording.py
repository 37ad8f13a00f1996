"""A trace's tool results, which answer a replay's calls in the place of the real tools."""

import json
from typing import Any

from slicewatch._util.texts import same_json
from slicewatch.model.phrases import one_line
from slicewatch.model.transcript import calls_in, words_of


class NotRecorded(Exception):
    """What the tool would have said is unknown, and so is how the answer would have gone on."""


class Recording:
    def __init__(self, transcript: str) -> None:
        self._calls = [call for call in calls_in(json.loads(transcript)) if call.result]
        #: Kept too, since an agent may catch the exception.
        self.gap: str | None = None

    def answer(self, name: str, arguments: Any) -> str:
        """Equal calls get their results in order, and then the last one again."""
        same = [c for c in self._calls if c.name == name and same_json(c.arguments, arguments)]
        if not same:
            asked = one_line(json.dumps(arguments, ensure_ascii=False, default=str), 200)
            self.gap = f"the trace has no result for {name} with {asked}, and no real tool is run"
            raise NotRecorded(self.gap)
        if len(same) > 1:
            self._calls.remove(same[0])
        return words_of(same[0].result or {})
