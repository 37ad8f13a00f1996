"""How things stand, in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from slicewatch.model.actor import reads
from slicewatch.model.run import MAIN_LINE, GitFilter
from slicewatch.store import alerts, jobs, live, releases, standing, suites
from slicewatch.store.database import Store

_RECENT_JOBS = 500
_Labels = tuple[tuple[str, str], ...]


@reads
def exposition(store: Store) -> str:
    names, main = suites.names(store), GitFilter(MAIN_LINE)
    decided = Counter(
        (("suite", each.suite), ("verdict", each.verdict)) for each in releases.newest_first(store)
    )
    stopped = {
        (("suite", name), ("target", each.line.target)): int(each.is_stopped)
        for name in names
        for each in standing.of_targets(store, name, main)
    }
    falls = {
        (("suite", n),): sum(e.state == "open" for e in live.falls_of(store, n)) for n in names
    }
    waiting = {(("suite", name),): live.count_waiting(store, name) for name in names}
    active = sum(each.is_active for each in jobs.newest_first(store, _RECENT_JOBS))
    families: list[tuple[str, str, Mapping[Any, int]]] = [
        ("releases", "Stored releases, of every branch.", decided),
        ("candidate_stopped", "1 if the main line's latest candidate is blocked or held.", stopped),
        ("open_falls", "Falls in production that have not ended.", falls),
        ("traces_waiting", "Traces that are yet to be scored.", waiting),
        ("open_alerts", "Alerts that are not resolved.", {(): len(alerts.open_alerts(store))}),
        ("active_jobs", "Jobs that are queued or running.", {(): active}),
    ]
    return "".join(f"{line}\n" for each in families for line in _family(*each))


def _family(name: str, meaning: str, values: Mapping[_Labels, int]) -> Iterator[str]:
    yield f"# HELP slicewatch_{name} {meaning}"
    yield f"# TYPE slicewatch_{name} gauge"
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
    for labels, value in values.items():
        named = ",".join(f'{key}="{text.translate(escapes)}"' for key, text in labels)
        yield f"slicewatch_{name}{f'{{{named}}}' * bool(named)} {value}"
