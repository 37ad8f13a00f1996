"""The evidence files of a release, read from the store.

A receipt signs their hashes, and a bundle is written from the store years later. So the same
release must always give the same bytes: nothing here may change for releases that exist.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch.decision import smoke
from slicewatch.decision.evidence import paired_cases
from slicewatch.model.release import Release
from slicewatch.model.run import Depth
from slicewatch.runs.browse import suite_of
from slicewatch.runs.scores import graders_of
from slicewatch.scorers.graders import Graders
from slicewatch.store import judges, runs, samples, versions
from slicewatch.store.database import Store

RELEASE, SUITE, CASES = "release.json", "suite.json", "cases.jsonl"
OUTPUTS, SCORES, LABELS = "outputs.jsonl", "scores.jsonl", "labels.json"
FILES = (RELEASE, SUITE, CASES, OUTPUTS, SCORES, LABELS)
#: A line of outputs or scores is a side, and rows of these for up to 500 of its cases.
OUTPUT_COLUMNS = (
    *("case", "repeat", "outcome", "latency_ms", "input_tokens", "output_tokens", "cost"),
    *("truncated", "error", "output", "details"),
)
SCORE_COLUMNS = ("case", "repeat", "dimension", "ruler", "value", "passed", "reason")
_CASES_AT_ONCE = 500
_encode = json.JSONEncoder(separators=(",", ":"), sort_keys=True, check_circular=False).encode


class Contents:
    def __init__(
        self,
        store: Store,
        release: Release,
        document: Mapping[str, Any],
        unscored: Sequence[Sequence[Any]] = (),
    ) -> None:
        """`unscored` is what `self.unscored` held when the receipt was made."""
        self._store = store
        self._release = release
        self._document = document
        self._as_it_was: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
        for row in unscored:
            score, side = tuple(row[: len(SCORE_COLUMNS)]), row[len(SCORE_COLUMNS) :]
            self._as_it_was[side[0] if side else "baseline"][score[:4]] = score
        #: Scores without a verdict, which a later gate may try again and overwrite. All but
        #: the baseline's end with the name of their side.
        self.unscored: list[list[Any]] = []
        graders = graders_of(store, release.candidate.run)
        cases = (
            smoke.choose_cases(graders.suite) if release.layer == "smoke" else graders.suite.by_id
        )
        self._sides: dict[str, tuple[str, Graders, Depth, set[str]]] = {}
        for name in ("baseline", "candidate", "anchor"):
            if side := getattr(release, name):
                paired = paired_cases(graders.suite, suite_of(store, side.run))
                self._sides[name] = side.run, graders, side.depth, paired & {*cases}
        if release.reserve:
            own = graders_of(store, release.reserve.candidate.run)
            for name, drawn in zip(("baseline", "candidate"), release.pairs[1], strict=True):
                ids = own.suite.by_id.keys() & drawn.depth.deeper.keys()
                self._sides[f"{name} reserve"] = drawn.run, own, drawn.depth, ids
        if release.replay and (run := release.replay.run):
            traces = graders_of(store, run)
            self._sides["replay"] = run, traces, Depth(1), {*traces.suite.by_id}
        self._runs = {side: runs.get(store, each[0]) for side, each in self._sides.items()}

    def files(self) -> dict[str, Callable[[], Iterator[bytes]]]:
        writers = (
            *(lambda: _whole(self._document), self._suite, self._cases),
            *(self._outputs, self._scores, self._labels),
        )
        return dict(zip(FILES, writers, strict=True))

    def hashes(self) -> dict[str, str]:
        found = {}
        for name, pieces in self.files().items():
            sha = hashlib.sha256()
            for piece in pieces():
                sha.update(piece)
            found[name] = sha.hexdigest()
        return found

    def _suite(self) -> Iterator[bytes]:
        rows = self._runs.values()
        shas = {sha for row in rows for sha in (row.suite_version, *row.manifest.values())}
        sides = {
            side: {
                "run": row.id,
                "suite": row.suite_version,
                "manifest": row.manifest,
                "scorers": row.plan.scorers,
                "target": row.plan.target,
            }
            for side, row in self._runs.items()
        }
        columns = {OUTPUTS: OUTPUT_COLUMNS, SCORES: SCORE_COLUMNS}
        documents = versions.documents(self._store, shas)
        yield _encode({"sides": sides, "columns": columns, "documents": documents}).encode()

    def _cases(self) -> Iterator[bytes]:
        """Each line is the text that its hash in the suite is taken of."""
        suites = versions.documents(self._store, {r.suite_version for r in self._runs.values()})
        every = sorted({sha for suite in suites.values() for sha in suite["cases"]})
        for shas in batches(every, _CASES_AT_ONCE):
            bodies = versions.bodies(self._store, shas)
            yield "".join(bodies[sha] + "\n" for sha in shas).encode()

    def _outputs(self) -> Iterator[bytes]:
        for side, (run, _, depth, cases) in self._sides.items():
            for ids in batches(sorted(cases), _CASES_AT_ONCE):
                rows = samples.outputs_of(self._store, run, ids, OUTPUT_COLUMNS[1:-1])
                yield _lines(side, [row for row in rows if row[1] < depth.of(row[0])])

    def _scores(self) -> Iterator[bytes]:
        self.unscored = []
        for side, (run, graders, depth, cases) in self._sides.items():
            for ids in batches(sorted(cases), _CASES_AT_ONCE):
                rows = samples.scores_of(self._store, run, ids, SCORE_COLUMNS[1:])
                rows = [r for r in rows if r[1] < depth.of(r[0]) and graders.made(r[0], r[2], r[3])]
                if side in ("baseline", "anchor", "baseline reserve"):
                    tag = [side] * (side != "baseline")
                    self.unscored += [[*row, *tag] for row in rows if row[5] is None]
                if then := self._as_it_was[side]:
                    rows = [then.get(row[:4], row) for row in rows]
                yield _lines(side, rows)

    def _labels(self) -> Iterator[bytes]:
        calibrations = calibrations_behind(self._store, self._release)
        frozen = versions.documents(self._store, {c["audit_sha"] for c in calibrations.values()})
        sheets = versions.documents(self._store, {each["sheet"] for each in frozen.values()})
        yield from _whole({"calibrations": calibrations, "documents": frozen | sheets})


def calibrations_behind(store: Store, release: Release) -> dict[str, dict[str, Any]]:
    """By their id."""
    return {
        row.id: row.document
        for notice in release.judges
        for row in judges.calibrations(store, sha=notice.sha)
        if row.id == notice.calibration
    }


def _whole(document: Any) -> Iterator[bytes]:
    yield _encode(document).encode() + b"\n"


def _lines(side: str, rows: list[Any]) -> bytes:
    # Sorted here, since databases order text differently.
    return _encode([side, sorted(rows, key=itemgetter(0, 1, 2))]).encode() + b"\n"
