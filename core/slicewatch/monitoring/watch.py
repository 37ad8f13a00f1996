"""One turn over a suite's traffic: scores what waits, counts feedback in, and alerts on falls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from functools import partial
from statistics import fmean
from typing import Any

from slicewatch._util.event_loop import wait_for
from slicewatch.clock import now
from slicewatch.model.actor import reads
from slicewatch.model.errors import InputError
from slicewatch.model.live import MEASURES, Fall, Observation
from slicewatch.model.phrases import count
from slicewatch.model.run import JSON_FORMAT, OnProgress, Progress
from slicewatch.model.suite import Suite
from slicewatch.monitoring.falls import Watcher, key_of
from slicewatch.monitoring.live_scores import JudgesAreDown, LiveScorer, Tally, is_sampled
from slicewatch.providers.failures import KeyRefused
from slicewatch.providers.pacing import WaitTooLong
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import alerts, batches, live
from slicewatch.store.database import Store
from slicewatch.traces import traffic

_AT_ONCE, _HISTORY = 500, 4_000
#: For a judge that can't be asked. After that its scores are given up, and the watch goes on.
_PATIENCE = timedelta(hours=1)
_SECONDS_FOR_ANOTHER = 600


@dataclass
class Watched:
    suite: str
    #: Traces with a score, and those of which a score is missing or that no scorer can take.
    scored: int = 0
    unscored: int = 0
    #: Outside the sample, or past the day's cap.
    passed_over: int = 0
    waiting: int = 0
    #: The open ones.
    falls: list[Fall] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def tally(self) -> str:
        counts = {
            "unscored": self.unscored,
            "passed over": self.passed_over,
            "waiting": self.waiting,
        }
        rest = "".join(f", {number:,} {word}" for word, number in counts.items() if number)
        return f"Scored {count(self.scored, 'trace')}{rest}."

    @property
    def lines(self) -> list[str]:
        return [
            *(f"✗ {each.headline} ({each.id})" for each in self.falls),
            "No fall is open. " * (not self.falls) + self.tally,
            *self.notes,
        ]

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, **vars(self), "falls": [e.to_dict() for e in self.falls]}


class _Turn:
    """What it has worked out is kept in one transaction with what that came from."""

    def __init__(self, store: Store, suite: Suite) -> None:
        self._store, self._name = store, suite.name
        kept = live.state_of(store, suite.name)
        self.tally, self.notes = Tally(**kept.get("tally", {})), dict(kept.get("notes", {}))
        #: Observed in this batch, and not yet stored so.
        self.fresh: dict[str, Observation] = {}
        falls = live.falls_of(store, suite.name)
        gate = suite.definition.gate
        self.watcher = Watcher(suite.name, gate, kept.get("watches", {}), falls, self._history)

    def _history(self, where: str, dimension: str) -> Sequence[Observation]:
        stored = live.latest(self._store, self._name, where, dimension, _HISTORY)
        seen = ({each.trace: each for each in stored} | self.fresh).values()
        own = (e for e in seen if e.is_in(where) and e.values.get(dimension) is not None)
        return sorted(own, key=lambda each: each.at)[-_HISTORY:]

    def keep(self, also: live.Write = lambda _: None) -> None:
        state = {"tally": asdict(self.tally), "notes": self.notes, "watches": self.watcher.kept()}
        live.keep_state(self._store, self._name, state, self.watcher.falls, also)
        self.fresh = {}


@contextmanager
def _alone(store: Store, suite: str, seconds: float) -> Iterator[bool]:
    with store.lock(f"live-{key_of(suite)}", seconds) as held:
        if seconds and not held:
            raise InputError(
                f'The traces of "{suite}" are being scored elsewhere. Try again later.'
            )
        yield held


@reads
def has_news(store: Store, suite: str) -> bool:
    return bool(live.waiting(store, suite, 1) or live.with_new_feedback(store, suite, 1))


def take_turn(
    store: Store, source: SuiteSource, on_progress: OnProgress | None, *, by_itself: bool
) -> Watched:
    name, found = source.suite.name, Watched(source.suite.name)
    with _alone(store, name, 0 if by_itself else _SECONDS_FOR_ANOTHER) as held:
        if not held:
            return found
        turn = _Turn(store, source.suite)
        scorer = LiveScorer(store, source, turn.tally, by_itself=by_itself)
        try:
            with batches.kept_for(store, f"live {key_of(name)}", lambda _: False):
                _score_waiting(store, turn, scorer, found, on_progress)
        finally:  # feedback and the falls so far count, also while a judge is down
            _count_feedback(store, name, turn)
            found.falls = [each for each in turn.watcher.falls if each.state == "open"]
            settle_alerts(store, turn.watcher.falls)
    found.waiting, found.notes = live.count_waiting(store, name), list(turn.notes.values())
    if scorer.over_the_cap:
        found.notes.append(
            f"The day's cap kept {count(scorer.over_the_cap, 'trace')} from a judge."
        )
    return found


def _score_waiting(
    store: Store, turn: _Turn, scorer: LiveScorer, found: Watched, on_progress: OnProgress | None
) -> None:
    """Only as many as waited at first, so that a turn ends however fast they come."""
    total, done = live.count_waiting(store, found.suite), 0
    while done < total and (places := live.waiting(store, found.suite, scorer.at_once)):
        ids = dict.fromkeys(each.trace for each in places)
        known = live.observed(store, found.suite, ids)
        traces = list(traffic.read(store, found.suite, [each for each in ids if each not in known]))
        gives_up = now() - min(each.created_at for each in places) > _PATIENCE
        capped = scorer.over_the_cap
        try:
            scored = wait_for(scorer.score(traces, gives_up=gives_up))
        except (JudgesAreDown, KeyRefused, WaitTooLong) as cause:
            turn.keep()
            raise InputError(f"Live scoring waits, since a judge fails. {cause}") from None
        turn.notes = {
            n: said for n, said in turn.notes.items() if n not in scorer.rulers
        } | scorer.notes
        rulers = {name: each for name, each in scorer.rulers.items() if each and each.may_alert}
        for name, ruler in rulers.items() if scored else ():
            turn.watcher.measure_with(name, ruler.sha, scored[0][0].at)
        for seen, _ in scored:
            turn.fresh[seen.trace] = seen
            turn.watcher.observe(seen, (*MEASURES, *rulers))
        _count(found, [seen for seen, _ in scored], scorer.over_the_cap - capped)
        numbers = [each.number for each in places]
        turn.keep(partial(live.add, suite=found.suite, taken=numbers, found=scored))
        done += len(places)
        if on_progress:
            on_progress(Progress.of_task("scoring", found.suite, min(done, total), total))


def _count(found: Watched, observed: Sequence[Observation], capped: int) -> None:
    for seen in observed:
        scores = [value for name, value in seen.values.items() if name not in MEASURES]
        if scores and None not in scores:
            found.scored += 1
        elif not scores and (not is_sampled(seen) or (capped := capped - 1) >= 0):
            found.passed_over += 1
        else:
            found.unscored += 1


def _count_feedback(store: Store, suite: str, turn: _Turn) -> None:
    """A trace counts once, with the mean of its users' latest verdicts."""
    while ids := live.with_new_feedback(store, suite, _AT_ONCE):
        read, known = live.feedback_on(store, suite, ids), live.observed(store, suite, ids)
        given: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for row in read:
            given[row.trace][row.name].append(row.value)
        changes = []
        for old in (known[trace][0] for trace in ids if trace in known):
            means = {name: fmean(values) for name, values in given[old.trace].items()}
            if news := [name for name, mean in means.items() if old.values.get(name) != mean]:
                turn.fresh[old.trace] = new = old._replace(values={**old.values, **means})
                turn.watcher.observe(new, news)
                changes.append((old, new))
        if read:
            turn.keep(partial(live.count_in, suite=suite, read=read, changes=changes))


def accept(store: Store, suite: Suite, fall: str) -> Fall:
    with _alone(store, suite.name, _SECONDS_FOR_ANOTHER):
        turn = _Turn(store, suite)
        (own,) = (each for each in turn.watcher.falls if each.id == fall)
        if own.state == "open":
            turn.watcher.accept(own, now())
            turn.keep()
        settle_alerts(store, turn.watcher.falls)
    return own


def settle_alerts(store: Store, falls: Sequence[Fall]) -> None:
    """One alert for each incident that has an open fall."""
    incidents: defaultdict[str, list[Fall]] = defaultdict(list)
    for each in falls:
        incidents[each.first] += [each] * (each.state == "open")
    alerted = {each.cause for each in alerts.open_alerts(store)}
    for first, own in incidents.items():
        if bool(own) != (f"fall {first}" in alerted):
            said = own and f"In production, {own[0].suite}: {'; '.join(e.headline for e in own)}."
            alerts.settle(store, f"fall {first}", said or None)
