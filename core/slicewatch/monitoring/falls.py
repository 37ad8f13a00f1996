"""Watches each slice and dimension of a stream of observations, and opens and ends its falls.

A version is watched like a slice, since a canary is too small a part of any to show there.
"""

import math
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from hashlib import blake2b
from statistics import fmean
from typing import Any

from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.live import ERRORS, Fall, Observation, goodness, level
from slicewatch.stats.changes import Change, Detector, fall_at, likeliest_fall, rank

#: At most this many false alarms are expected in a suite's month.
FALSE_ALARMS = 0.05
_DAY = 86_400.0
_MONTH, _HALF_LIFE = 30 * _DAY, 14 * _DAY
_FEWEST_TO_HALVE = 1_000
#: Stakes of 1 / (count + 500) add up to less than 10 over ten million traces.
_HEAD_START, _SUM_OF_SHARES = 500, 10
_LEVELS_A_UNIT = {"latency": 7, "cost": 7}
_MOST_ERRORS, _USUAL_RISE, _HARMLESS_MS = 0.01, 0.5, 100
_FIRST_PAUSE, _LONGEST_PAUSE = 15, 1_000
_RECOVERED = 12.0
_ONE_INCIDENT = timedelta(hours=6)
_MOST_VERSIONS = 20
#: A version is taken for withdrawn when so many of its traces have failed to come.
_MISSED = 12
#: The latest observations of a slice or version in a dimension, oldest first.
History = Callable[[str, str], Sequence[Observation]]
Found = tuple[Change, list[Observation]]


@lru_cache(maxsize=50_000)
def key_of(*names: str) -> str:
    """What is kept of the watch holds no tag, since one may have to be forgotten."""
    return blake2b(repr(names).encode(), digest_size=6).hexdigest()


def chance_of(*names: str) -> float:
    """Uniform, and the same for the same names."""
    return int.from_bytes(blake2b("\0".join(names).encode(), digest_size=6).digest()) / 2**48


@dataclass
class _Past:
    """The values of one combination of slices. Comparing within it leaves a change of mix out."""

    counts: dict[int, float] = field(default_factory=dict)
    total: float = 0.0
    halved_at: float = 0.0

    def add(self, step: int, good: float, at: float) -> None:
        self.counts[step] = self.counts.get(step, 0) + 1
        self.total += good
        self.halved_at = self.halved_at or at
        if at - self.halved_at > _HALF_LIFE and sum(self.counts.values()) > _FEWEST_TO_HALVE:
            self.counts = {each: number / 2 for each, number in self.counts.items() if number > 0.1}
            self.total, self.halved_at = self.total / 2, at


@dataclass
class _Watch:
    detector: Detector = field(default_factory=Detector)
    last_at: float = 0.0
    #: Observations in the month that began then.
    count: int = 0
    month_at: float = 0.0
    #: After a change that was too small to matter: the observations to wait, and the last such
    #: wait.
    wait: int = 0
    pause: int = 0

    def stake(self, at: float) -> float:
        """Half goes by time and half by count, so that a burst at one moment has some too."""
        if at - self.month_at > _MONTH:
            self.month_at, self.count = at, 0
        elapsed = min(_DAY, max(0.0, at - (self.last_at or at)))
        self.last_at, self.count = max(self.last_at, at), self.count + 1
        return (elapsed / _MONTH + 1 / (_SUM_OF_SHARES * (self.count + _HEAD_START))) / 2

    def without_evidence(self) -> "_Watch":
        return replace(self, detector=Detector(), wait=0, pause=0)


class _Dimension:
    def __init__(self, kept: Mapping[str, Any]) -> None:
        self.ruler: str = kept.get("ruler", "")
        #: When its present ruler was first used.
        self.began_at: float = kept.get("began_at", 0.0)
        self.watches = defaultdict(_Watch, _read(kept.get("watches", {}).items()))
        #: In the order in which they came in.
        self.versions = _read(kept.get("versions", ()))
        self.pasts = defaultdict(
            _Past, {k: _Past(dict(c), *rest) for k, (c, *rest) in kept.get("pasts", {}).items()}
        )

    def kept(self) -> dict[str, Any]:
        pasts = {k: [[*e.counts.items()], e.total, e.halved_at] for k, e in self.pasts.items()}
        return {
            "ruler": self.ruler,
            "began_at": self.began_at,
            "watches": dict(_written(self.watches)),
            "versions": _written(self.versions),
            "pasts": pasts,
        }

    def watch_of(self, version: str) -> _Watch:
        """One too many takes over the stakes of the longest unseen, so they add up to no more."""
        if (key := key_of(version)) not in self.versions:
            old = _Watch()
            if len(self.versions) >= _MOST_VERSIONS:
                old = self.versions.pop(min(self.versions, key=lambda k: self.versions[k].last_at))
            self.versions[key] = old.without_evidence()
        return self.versions[key]


def _read(kept: Iterable[Sequence[Any]]) -> dict[str, _Watch]:
    return {key: _Watch(Detector(wealth), *rest) for key, (wealth, *rest) in kept}


def _written(watches: Mapping[str, _Watch]) -> list[tuple[str, list[Any]]]:
    return [
        (key, [each.detector.wealth.tolist(), *list(vars(each).values())[1:]])
        for key, each in watches.items()
    ]


class Watcher:
    """`falls` are the suite's earlier ones. It changes those, and adds to them."""

    def __init__(
        self,
        suite: str,
        gate: GateSettings,
        kept: Mapping[str, Any],
        falls: list[Fall],
        history: History,
    ) -> None:
        self._suite, self._gate, self._history = suite, gate, history
        self.falls = falls
        self._open = [each for each in falls if each.state == "open"]
        self._dimensions = {name: _Dimension(each) for name, each in kept.items()}

    def kept(self) -> dict[str, Any]:
        return {name: each.kept() for name, each in self._dimensions.items()}

    def measure_with(self, dimension: str, ruler: str, at: datetime) -> None:
        """Scores of another scorer say nothing of the earlier ones, so its watch starts anew."""
        if (old := self._dimensions.get(dimension)) is None or old.ruler != ruler:
            began = {"ruler": ruler, "began_at": at.timestamp() if old else 0.0}
            self._dimensions[dimension] = _Dimension(began)

    def observe(self, seen: Observation, dimensions: Iterable[str]) -> None:
        kind, at = key_of(*seen.slices), seen.at.timestamp()
        for name in dimensions:
            if (value := seen.values.get(name)) is None:
                continue
            own = self._dimensions.get(name) or self._dimensions.setdefault(name, _Dimension({}))
            good = goodness(name, value)
            step = _step_of(name, good)
            if covering := [f for f in self._open if f.dimension == name and _covers(f, seen)]:
                self._follow(covering[0], own.pasts[kind], good, seen)
                continue
            p_value = rank(own.pasts[kind].counts, step, chance_of(seen.trace, name))
            own.pasts[kind].add(step, good, at)
            self._bet(own, name, seen, p_value)

    def accept(self, fall: Fall, at: datetime) -> None:
        own = self._dimensions.get(fall.dimension, _Dimension({}))
        name, pasts = fall.dimension, defaultdict[str, _Past](_Past)
        self._end(fall, "accepted", at)
        for each in self._unexplained(own, fall.traffic, name):
            good = goodness(name, each.values[name] or 0)
            pasts[key_of(*each.slices)].add(_step_of(name, good), good, each.at.timestamp())
        own.pasts.update(pasts)

    def _bet(self, own: _Dimension, name: str, seen: Observation, p_value: float) -> None:
        watches = {each: own.watches[key_of(each)] for each in (ALL, *seen.slices)}
        watches |= {version: own.watch_of(version)} if (version := seen.version) else {}
        shares = sum(len(each.watches) + len(each.versions) for each in self._dimensions.values())
        alarm, at, due = 1 / FALSE_ALARMS, seen.at.timestamp(), {}
        for each, watch in watches.items():
            evidence = watch.detector.observe(p_value, watch.stake(at) / shares, 1e6 * alarm)
            watch.wait, watch.pause = watch.wait - 1, watch.pause if evidence > 1 else 0
            if evidence >= alarm and (watch.wait <= 0 or not watch.pause):
                due[each] = watch
        if not due:
            return
        # Of this trace's slices and its version, the fall is the one's that shows it best.
        changes = {e: self._of_slice(own, e, name) for e in (ALL, *seen.slices)}
        changes |= {version: self._of_version(own, version, name)} if version else {}
        found = {e: each for e, each in changes.items() if each and self._matters(e, name, each[0])}
        if not any(each in found for each in due):
            for watch in due.values():
                watch.wait = watch.pause = min(_LONGEST_PAUSE, 2 * watch.pause or _FIRST_PAUSE)
            return
        if version in found:  # its evidence says nothing of a slice, whose dip may be chance
            found = {e: each for e, each in found.items() if e == version or e in due}
        where = max(found, key=lambda each: _clarity(*found[each]))
        self._begin(where, name, *found[where])
        own.watches.clear()  # their evidence may all have been of this fall
        own.versions = {key: each.without_evidence() for key, each in own.versions.items()}

    def _unexplained(self, own: _Dimension, where: str, name: str) -> list[Observation]:
        others = [each for each in self.falls if each.dimension == name]
        return [
            each
            for each in self._history(where, name)
            if each.at.timestamp() >= own.began_at and not any(_sets_aside(f, each) for f in others)
        ]

    def _of_slice(self, own: _Dimension, where: str, name: str) -> Found | None:
        """Its later traces against its earlier ones."""
        seen = self._unexplained(own, where, name)
        change = likeliest_fall(*_values_and_kinds(seen, name))
        return change and (change, seen)

    def _of_version(self, own: _Dimension, version: str, name: str) -> Found | None:
        """Against older versions only, since it has not fallen if a newer one is better."""
        later, recent = (self._unexplained(own, each, name) for each in (version, ALL))
        if not later or _share_of(version, recent, later[0].at) > 0.5:  # the slices show that
            return None
        keys = list(own.versions)
        newer = keys[keys.index(key_of(version)) :]
        earlier = [each for each in recent if key_of(each.version) not in newer]
        for fall in self.falls:
            if (fall.slice, fall.dimension, fall.state) == (version, name, "accepted"):
                size = int(fall.progress["count"])  # its own level then is the one to keep
                earlier, later = later[:size], later[size:]
        seen = [*earlier, *later]
        change = fall_at(*_values_and_kinds(seen, name), len(earlier))
        return change and (change, seen)

    def _matters(self, where: str, name: str, change: Change) -> bool:
        """Whether the fall is surely past the limit."""
        is_harmless = name == "latency" and (
            level(name, change.after) - level(name, change.before) < _HARMLESS_MS
        )
        least = change.before - change.after - 2 * change.standard_error
        return least >= self._limit(where, name) and not is_harmless

    def _limit(self, where: str, name: str) -> float:
        if name == ERRORS:
            return _MOST_ERRORS
        if DIMENSIONS[name].measures:
            rise = self._gate.limit(where, DIMENSIONS[name].rise_setting)
            return math.log1p(_USUAL_RISE if rise is None else rise)
        return self._gate.allowed_drop(where, name)

    def _begin(self, where: str, name: str, change: Change, seen: list[Observation]) -> None:
        own, gap = f"fall-{secrets.token_hex(4)}", change.before - change.after
        fall = Fall(
            id=own,
            first=own,
            suite=self._suite,
            slice=where,
            dimension=name,
            since=seen[change.at].at,
            before=level(name, change.before),
            after=level(name, change.after),
            came_in=_newcomer(seen[: change.at], seen[change.at :]),
            progress={
                "count": len(seen) - change.at,
                "gap": min(gap, 2 * max(self._limit(where, name), _MOST_ERRORS)),
                "variance": max(change.variance, 1e-3),
                "recovery": 0.0,
            },
        )
        if where == seen[-1].version:
            share = _share_of(where, self._history(ALL, name), fall.since)
            fall.came_in = where
            fall.progress |= {"absence": 0, "longest_absence": _MISSED / (share or 1)}
        fall.first = next((each.first for each in self._open if _are_one(each, fall)), own)
        self.falls.append(fall)
        self._open.append(fall)

    def _follow(self, fall: Fall, past: _Past, good: float, seen: Observation) -> None:
        """A CUSUM of how each value fits the earlier level, against one just past the limit."""
        figures, size = fall.progress, sum(past.counts.values())
        if seen.is_in(fall.slice):
            figures["count"] += 1
            after = goodness(fall.dimension, fall.after)
            fall.after = level(fall.dimension, after + (good - after) / figures["count"])
        usual = past.total / size if size else goodness(fall.dimension, fall.before)
        step = figures["gap"] * (good - usual + figures["gap"] / 2) / figures["variance"]
        figures["recovery"] = max(0.0, figures["recovery"] + min(step, _RECOVERED / 10))
        if not figures["recovery"]:  # what came later may be of the recovery, and not of the fall
            figures["after"] = fall.after
        if figures["recovery"] >= _RECOVERED:
            fall.after = figures.get("after", fall.after)
            self._end(fall, "recovered", seen.at)

    def _end(self, fall: Fall, state: Any, at: datetime) -> None:
        fall.state, fall.ended_at = state, at
        self._open.remove(fall)


def _step_of(dimension: str, good: float) -> int:
    return round(good * _LEVELS_A_UNIT.get(dimension, 20))


def _values_and_kinds(seen: Sequence[Observation], name: str) -> tuple[list[float], list[object]]:
    return [goodness(name, each.values[name] or 0) for each in seen], [each.slices for each in seen]


def _share_of(version: str, traffic: Sequence[Observation], since: datetime) -> float:
    return fmean([each.is_in(version) for each in traffic if each.at >= since] or [0])


def _covers(fall: Fall, seen: Observation) -> bool:
    """Also counts a version's absence. Once it is withdrawn, what took its place must recover."""
    is_its_own, figures = seen.is_in(fall.slice), fall.progress
    if not fall.is_of_a_version:
        return is_its_own
    figures["absence"] = 0 if is_its_own else figures["absence"] + 1
    return is_its_own or figures["absence"] > figures["longest_absence"]


def _clarity(change: Change, _: object) -> float:
    return (change.before - change.after) / max(change.standard_error, 1e-9)


def _sets_aside(fall: Fall, seen: Observation) -> bool:
    """What a fall explains is no evidence of another, nor is a level that has been given up."""
    if fall.state == "accepted":
        return seen.is_in(fall.traffic) and seen.at < fall.since
    return seen.is_in(fall.slice) and fall.since <= seen.at <= (fall.ended_at or seen.at)


def _are_one(first: Fall, second: Fall) -> bool:
    return (
        first.slice == second.slice
        or (bool(first.came_in) and first.came_in == second.came_in)
        or abs(first.since - second.since) < _ONE_INCIDENT
    )


def _newcomer(before: Sequence[Observation], after: Sequence[Observation]) -> str:
    """Those whose share of the traffic rose by a quarter or more."""
    before = before[-max(len(after), 100) :]
    then, now = (
        Counter(name for each in side for name in each.made_by) for side in (before, after)
    )
    risen = (
        name for name, n in now.most_common() if n / len(after) - then[name] / len(before) > 0.25
    )
    return " and ".join(list(risen)[:2])
