"""Users' verdicts on production's answers. One may come before its trace, or long after."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from slicewatch._util.texts import whole_characters
from slicewatch.clock import now
from slicewatch.formats.entry import Feedback
from slicewatch.model import limits
from slicewatch.model.actor import writes
from slicewatch.model.dimensions import flaw_of_metric_name
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.live import ERRORS
from slicewatch.model.phrases import listing, one_line
from slicewatch.model.redaction import Redaction
from slicewatch.model.suite import Suite
from slicewatch.model.trace import public_id
from slicewatch.store import live, settings, traces
from slicewatch.store.database import Store

_WORDS = {"true": 1, "up": 1, "yes": 1, "👍": 1, "false": 0, "down": 0, "no": 0, "👎": 0}


@writes
def receive(store: Store, suite: Suite, given: Feedback) -> None:
    taker = Taker(store, suite, Redaction(suite.definition.traces.masks))
    taker.keep([taker.row_of(given, now())])


class Taker:
    def __init__(self, store: Store, suite: Suite, redaction: Redaction) -> None:
        self._store, self._suite, self._redaction = store, suite, redaction
        self._names: list[str] | None = None

    def row_of(self, given: Feedback, at: datetime) -> dict[str, Any]:
        """Raises InputError."""
        trace, value = given.trace.strip(), _share(given.value)
        if not 0 < len(trace) <= limits.NAME_CHARACTERS or not trace.isprintable():
            raise InputError(
                f"Name the trace by its id, of up to {limits.NAME_CHARACTERS} characters."
            )
        if len(given.comment) > limits.NOTE_CHARACTERS:
            raise InputError(f"Keep a comment to {limits.NOTE_CHARACTERS:,} characters.")
        comment, user = (whole_characters(each) for each in (given.comment, given.user))
        return {
            "suite": self._suite.name,
            "trace": public_id(trace, self._redaction),
            "name": self._checked(given.name.strip().lower()),
            "author": user and digest([self._suite.name, user])[:16],
            "value": value,
            "comment": self._redaction(comment),
            "timestamp": at,
        }

    def keep(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Nothing is kept on a trace that was forgotten."""
        if not (rows := list(rows)):
            return
        with self._store.writing() as session:
            forgotten = traces.forgotten(self._store)
            kept = [
                r for r in rows if not (forgotten and traces.mark_of_id(r["trace"]) in forgotten)
            ]
            live.put_feedback(session, kept)
            if not {row["name"] for row in rows} <= {*names_of(self._store, self._suite.name)}:
                settings.update(session, settings.FEEDBACK, {self._suite.name: self._names})

    def _checked(self, name: str) -> str:
        if self._names is None:
            self._names = names_of(self._store, self._suite.name)
        if name not in self._names:
            taken = (ERRORS, *map(str.lower, self._suite.definition.metrics))
            if name in taken or flaw_of_metric_name(name) or self._redaction(name) != name:
                raise InputError(
                    f'"{one_line(name, 60)}" can\'t name feedback. Use a word that names no score, '
                    'such as "thumbs".'
                )
            if len(self._names) >= limits.FEEDBACK_NAMES:
                raise InputError(
                    f"A suite takes {limits.FEEDBACK_NAMES} kinds of feedback. Use one of "
                    f"{listing(self._names, 5)}."
                )
            self._names.append(name)
        return name


def names_of(store: Store, suite: str) -> list[str]:
    return list(settings.get(store, settings.FEEDBACK, {}).get(suite, ()))


def _share(written: Any) -> float:
    text = str(written).strip().lower()
    try:
        if 0 <= (value := float(_WORDS.get(text, text.replace(",", ".")))) <= 1:
            return value
    except ValueError:
        pass
    raise InputError("Feedback is a number from 0 to 1. Scale stars or other verdicts to that.")
