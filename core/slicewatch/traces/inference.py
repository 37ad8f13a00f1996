"""Tags traces like their nearest golden cases, and groups those that are near none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slicewatch._util.bulk import batches
from slicewatch.model.actor import reads, writes
from slicewatch.model.case import Case
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.phrases import count, one_line
from slicewatch.model.run import OnProgress, Progress
from slicewatch.model.suite import Suite
from slicewatch.model.trace import Tags, Trace, read_tags, written_tags
from slicewatch.runs.plan import SuiteSource
from slicewatch.scorers import local_models
from slicewatch.scorers.local_models import Vector
from slicewatch.stats.similarity import groups_of_alike, nearest
from slicewatch.store import traces
from slicewatch.store.caches import StoredEmbeddings
from slicewatch.store.database import Store
from slicewatch.suites.case_table import parse_tag
from slicewatch.traces import traffic
from slicewatch.traces.traffic import DAYS

NEAR = 0.65
_VOTERS = 5
_ALIKE, _SMALLEST_GROUP = 0.35, 5
_TEXTS_AT_ONCE = 256
_EXAMPLES = 5


@dataclass(frozen=True, kw_only=True)
class CandidateSlice:
    name: str
    traces: int
    traffic_share: float
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Inference:
    tagged: int
    #: Near no golden case.
    strays: int
    candidate_slices: int

    @property
    def sentence(self) -> str:
        return (
            f"Tagged {count(self.tagged, 'trace')}. {self.strays:,} are near no golden case, and "
            f"form {count(self.candidate_slices, 'candidate slice')}."
        )


def infer_tags(
    store: Store,
    source: SuiteSource,
    days: int = DAYS,
    near: float = NEAR,
    on_progress: OnProgress | None = None,
) -> Inference:
    """Looks anew at every trace of the period that came without one of the golden set's keys."""
    suite, env = source.suite, source.env
    if not suite.cases:
        raise InputError(f'The suite "{suite.name}" has no cases to take tags from. Add some.')
    if not 0 < near < 1:
        raise InputError(f"near is {near:g}. Choose a cosine between 0 and 1.")
    keys = {key for case in suite.cases for key in case.tags}
    labels = traces.labels(store, suite.name, traffic.days_ago(days))
    ids = [t for t, each in labels.items() if not each.tags or keys - read_tags(each.tags).keys()]
    if not ids:
        return Inference(0, 0, 0)
    place = local_models.locate(env.embedder or local_models.DEFAULT_MODEL, env.folder)
    embed = local_models.Embedder(*place, StoredEmbeddings(store)).vectors
    goldens = np.array(embed([case.text for case in suite.cases]))
    strays: dict[str, tuple[str, Vector]] = {}
    tagged = 0
    for done, batch in enumerate(batches(traffic.read(store, suite.name, ids), _TEXTS_AT_ONCE)):
        if on_progress:
            on_progress(Progress.of_task("embedding", suite.name, done * _TEXTS_AT_ONCE, len(ids)))
        texts = [trace.as_case().text for trace in batch]
        vectors, changes = embed(texts), []
        found = nearest(np.array(vectors), goldens, _VOTERS, near)
        for trace, text, vector, voters in zip(batch, texts, vectors, found, strict=True):
            tags = _voted([(suite.cases[at], weight) for at, weight in voters], trace)
            changes.append(
                {"trace": trace.id, "inferred": written_tags(tags), "candidate_slice": None}
            )
            tagged += bool(tags)
            if not voters:
                strays[trace.id] = one_line(text, 500), vector
        traces.relabel(store, suite.name, changes)
    return Inference(tagged, len(strays), _group(store, suite, strays))


@reads
def candidate_slices(
    store: Store, suite: str, total: int, days: int = DAYS
) -> list[CandidateSlice]:
    """The largest first. `total` is the period's traffic."""
    found = []
    for name, ids in traces.candidate_slices(store, suite, traffic.days_ago(days)).items():
        spread = traffic.read(store, suite, ids[:: max(1, len(ids) // 20)])
        examples = tuple(dict.fromkeys(trace.as_case().label for trace in spread))[:_EXAMPLES]
        share = len(ids) / max(total, len(ids))
        found.append(
            CandidateSlice(name=name, traces=len(ids), traffic_share=share, examples=examples)
        )
    return sorted(found, key=lambda each: (-each.traces, each.name))


@writes
def adopt(store: Store, suite: str, name: str, tag: str) -> int:
    """Makes a candidate a slice, by giving its traces the tag "key=value"."""
    known = traces.candidate_slices(store, suite, traffic.days_ago(traffic.EVER))
    if name not in known:
        raise InputError(
            f'There is no candidate slice "{name}".', remedy("see", command="coverage")
        )
    tags = parse_tag(tag)
    changes = [
        {"trace": trace.id, "tags": written_tags({**trace.tags, **tags}), "candidate_slice": None}
        for trace in traffic.read(store, suite, known[name])
    ]
    traces.relabel(store, suite, changes)
    return len(changes)


def _voted(voters: Sequence[tuple[Case, float]], trace: Trace) -> Tags:
    votes: dict[str, dict[tuple[str, ...], float]] = {}
    for key in {key for case, _ in voters for key in case.tags} - trace.tags.keys():
        for case, weight in voters:
            values, so_far = case.tags.get(key, ()), votes.setdefault(key, {})
            so_far[values] = so_far.get(values, 0) + weight
    winners = {key: max(each, key=each.__getitem__) for key, each in votes.items()}
    return {key: values for key, values in winners.items() if values}


def _group(store: Store, suite: Suite, strays: dict[str, tuple[str, Vector]]) -> int:
    ids = list(strays)
    vectors = np.array([vector for _, vector in strays.values()])
    groups = [
        [ids[at] for at in each] for each in groups_of_alike(vectors, _ALIKE, _SMALLEST_GROUP)
    ]
    usual = Counter(word for case in suite.cases for word in _words(case.text))
    names: set[str] = set()
    for members in groups:
        own = Counter(word for trace in members for word in _words(strays[trace][0]))
        telling = sorted(
            own, key=lambda w: (usual[w] / len(suite.cases) - own[w] / len(members), w)
        )
        name = " ".join(telling[:3]) or "other"
        name += f" {len(names) + 1}" * (name in names)
        names.add(name)
        traces.relabel(store, suite.name, [{"trace": t, "candidate_slice": name} for t in members])
    return len(groups)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{3,30}", text.lower()))
