"""False alerts and delays of the watch on simulated months: python -m tests.bench.falls [MONTHS]

Beside it is the best fixed threshold on a day's average that has as few false alerts. Then come
months with a canary version, which is as good as the one in use or worse.
"""

import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from statistics import median

import numpy as np

from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.live import Observation
from slicewatch.monitoring.falls import Watcher

A_DAY, DAYS, FALLS_ON = 1_000, 30, 15
#: With the total, 17 slices.
TOPICS, LANGUAGES = [f"topic={n}" for n in range(12)], [f"language={n}" for n in range(4)]
START = datetime(2026, 6, 1, tzinfo=UTC)
WORLDS = ("steady", "weekly", "shifting")
#: A canary's share of the traffic, and how much lower it scores.
CANARIES = ((0.05, 0.15), (0.01, 0.15), (0.01, 0.4))


def month(seed, world, fallen=None):
    """Each trace's day, topic, language and score. A topic that falls has 0.90, and then 0.75."""
    random = np.random.default_rng([seed, WORLDS.index(world)])
    rates = np.linspace(0.97, 0.75, 12) if world != "steady" else np.full(12, 0.9)
    if fallen is not None:
        rates[fallen] = 0.9
    for day in range(DAYS):
        is_weekend = world == "weekly" and day % 7 > 4
        tilt = 2 * day / DAYS - 1 if world == "shifting" else 0.6 * is_weekend
        shares = np.exp(1.5 * tilt * np.linspace(-1, 1, 12))
        size = round(A_DAY * (1 if world != "weekly" else 0.5 if is_weekend else 1.2))
        topics = random.choice(12, size, p=shares / shares.sum())
        languages = random.choice(4, size, p=[0.5, 0.25, 0.15, 0.1])
        chances = rates[topics] - 0.02 * is_weekend
        chances -= 0.15 * (topics == fallen) * (day >= FALLS_ON)
        for at, each in enumerate(
            zip(topics, languages, random.random(size) < chances, strict=True)
        ):
            yield day + at / size, *map(int, each)


def watching():
    """A watcher, and the list that is its history."""
    seen = []

    def history(where, _):
        return [each for each in seen[-60_000:] if each.is_in(where)][-4_000:]

    return Watcher("s", GateSettings(), {}, [], history), seen


def show(watcher, seen, seed, day, topic, language, score, version):
    values, slices = {"task": float(score), "errors": 0.0}, (LANGUAGES[language], TOPICS[topic])
    at, made_by = START + timedelta(day), (f"version {version}",)
    seen.append(Observation(f"{seed}-{len(seen)}", at, slices, values, made_by))
    watcher.observe(seen[-1], values)


def with_canaries(seed, share, loss):
    """The first fall, and the last canary's traces until then. Only that one has the loss.

    A canary comes in every five days, and after three it is the version in use.
    """
    (watcher, seen), random, traces = watching(), np.random.default_rng([seed, 7]), 0
    for day, topic, language, score in month(seed, WORLDS[seed % len(WORLDS)]):
        turn, age = divmod(day, 5)
        is_bad = loss and day >= FALLS_ON
        is_canary = random.random() < share or (age >= 3 and not is_bad)
        version = int(FALLS_ON / 5 if is_bad else turn) + is_canary
        if is_bad and is_canary:
            traces, score = traces + 1, score and random.random() > loss / 0.87  # the usual score
        show(watcher, seen, seed, day, topic, language, score, version)
        if watcher.falls:
            return watcher.falls[0].slice, traces or np.inf
    return None, np.inf


def watched(seed, world, fallen=None):
    """The first fall, the fallen topic's traces until then, and each slice's days."""
    (watcher, seen), days, since, delay = watching(), defaultdict(lambda: [0, 0]), 0, None
    for day, topic, language, score in month(seed, world, fallen):
        for name in ("all", LANGUAGES[language], TOPICS[topic]):
            days[name, int(day)][0] += score
            days[name, int(day)][1] += 1
        if not watcher.falls:
            show(watcher, seen, seed, day, topic, language, score, 1)
            since += topic == fallen and day >= FALLS_ON
    if watcher.falls and since:
        delay = since
    return watcher.falls[0].slice if watcher.falls else None, delay, dict(days)


def lowest(days, name):
    return min(good / size for (own, _), (good, size) in days.items() if own == name)


def by_threshold(days, name, bar):
    """The slice's traces from the fall to the end of the first day under the bar."""
    traces = 0
    for day in range(FALLS_ON, DAYS):
        good, size = days[name, day]
        traces += size
        if good / size < bar:
            return traces
    return np.inf


def main(months):
    with ProcessPoolExecutor(2) as pool:
        for world in WORLDS:
            quiet = list(pool.map(watched, range(months), [world] * months))
            seeds = range(months, months + months // 2)
            topics = [seed % 12 for seed in seeds]
            falls = list(pool.map(watched, seeds, [world] * len(seeds), topics))
            alerted = sum(first is not None for first, *_ in quiet)
            names = ("all", *TOPICS, *LANGUAGES)
            bar = sorted(min(lowest(days, name) for name in names) for *_, days in quiet)[alerted]
            fixed = [
                by_threshold(d, TOPICS[t], bar) for (*_, d), t in zip(falls, topics, strict=True)
            ]
            named = sum(first == TOPICS[t] for (first, *_), t in zip(falls, topics, strict=True))
            print(
                f"{world}: {alerted} of {months} quiet months alerted. Median delay "
                f"{median(delay or np.inf for _, delay, _ in falls):g} traces, the right slice in "
                f"{named} of {len(falls)}. A threshold of {bar:.3f}: {median(fixed):g}."
            )
        quiet = list(pool.map(with_canaries, range(months), [0.05] * months, [0] * months))
        alerted = sum(first is not None for first, _ in quiet)
        print(f"good canaries: {alerted} of {months} months alerted.")
        for share, loss in CANARIES:
            falls = list(pool.map(with_canaries, seeds, [share] * len(seeds), [loss] * len(seeds)))
            named = sum(first == f"version {FALLS_ON // 5 + 1}" for first, _ in falls)
            print(
                f"a canary with {share:.0%}, {loss} lower: named in {named} of {len(falls)}. "
                f"Median delay {median(delay for _, delay in falls):g} of its traces."
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
