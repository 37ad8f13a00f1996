"""False alerts and delays of the watch on simulated months: python -m tests.bench.falls [MONTHS]

Beside it is the best fixed threshold on a day's average that has as few false alerts.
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


def watched(seed, world, fallen=None):
    """The first fall, the fallen topic's traces until then, and each slice's days."""
    seen, days, since, delay = [], defaultdict(lambda: [0, 0]), 0, None

    def history(where, _):
        return [each for each in seen[-60_000:] if each.is_in(where)][-4_000:]

    watcher = Watcher("s", GateSettings(), {}, [], history)
    for number, (day, topic, language, score) in enumerate(month(seed, world, fallen)):
        slices = LANGUAGES[language], TOPICS[topic]
        for name in ("all", *slices):
            days[name, int(day)][0] += score
            days[name, int(day)][1] += 1
        if not watcher.falls:
            values = {"task": float(score), "errors": 0.0}
            seen.append(Observation(f"{seed}-{number}", START + timedelta(day), slices, values))
            watcher.observe(seen[-1], values)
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


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
