"""Production traffic in which a slice may fall."""

import random
from datetime import UTC, datetime, timedelta
from itertools import count

from tests.support.files import write_csv, write_suite

TOPICS = ("billing", "returns", "shipping")
POLITE = {"task": {"type": "contains", "value": "gladly"}}


def write_watched_suite(**settings):
    cases = [{"id": f"c{n}", "q": f"q{n}", "tag:topic": TOPICS[n % 3]} for n in range(30)]
    return write_suite(cases, **{"scorers": POLITE} | settings)


class Traffic:
    """One trace a minute, from three days ago on."""

    def __init__(self, seed=0):
        self._draw, self._numbers = random.Random(seed), count()
        self._start = datetime.now(UTC) - timedelta(days=3)

    def rows(self, size, mix=(1, 1, 1), version="1.0", **rates):
        """`rates` are the topics' shares of good answers. The usual one is 0.9."""
        found = []
        for topic in self._draw.choices(TOPICS, mix, k=size):
            number, is_good = next(self._numbers), self._draw.random() < rates.get(topic, 0.9)
            at = (self._start + timedelta(minutes=number)).isoformat()
            row = {"id": f"t{number}", "timestamp": at, "q": f"question {number} on {topic}"}
            said = f"{'gladly' if is_good else '[bad] go away'} {number}"
            found.append(row | {"output": said, "tag:topic": topic, "version": version})
        return found


def send(workspace, rows):
    write_csv("traffic.csv", rows)
    return workspace.import_traces("suite.yaml", "traffic.csv")
