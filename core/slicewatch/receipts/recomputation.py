"""Decides a release again from a bundle's files. It reads no store, and runs nothing in them."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from slicewatch.decision import archive, rule
from slicewatch.decision import gaps as replay_rule
from slicewatch.decision.classes import mistakes_among
from slicewatch.decision.evidence import Evidence, Scored, gather, reserve_of
from slicewatch.decision.tally import Scoresheet
from slicewatch.model.erasure import FORGOTTEN, FORGOTTEN_BY, PRUNED
from slicewatch.model.gate_settings import GateSettings, Verdict, gravest
from slicewatch.model.hashing import digest
from slicewatch.model.judge import doubted
from slicewatch.model.phrases import listing, one_line
from slicewatch.model.release import Cell, as_decided
from slicewatch.model.run import Depth, Mark, Measured
from slicewatch.model.suite import Suite
from slicewatch.receipts import contents
from slicewatch.receipts.envelope import Receipt
from slicewatch.receipts.issuer import scores_of
from slicewatch.scorers.graders import Bindings, Graders
from slicewatch.scorers.grading import is_empty
from slicewatch.scorers.structured import field_matches

_CELL_FIELDS = (
    "cases",
    "baseline",
    "candidate",
    "delta",
    "p_value",
    "status",
    "loss_bound",
    "reserve_cases",
)
_GAP_FIELDS = ("cases", "traces", "offline", "replay", "p_value", "status")
_MOST_NAMED = 10
_WALLS_IN_REPLAY_SINCE = 3


class Bundled:
    """A release with the suites and scores that it rested on."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self.release = as_decided(json.loads(files[contents.RELEASE]))
        suite = json.loads(files[contents.SUITE])
        self.sides, self.documents = suite["sides"], suite["documents"]
        lines = files[contents.CASES].splitlines()
        self.cases = {hashlib.sha256(line).hexdigest(): line for line in lines}
        # What is left of a forgotten case has lost its hash, but not its place.
        suites = (self.documents[side["suite"]] for side in self.sides.values())
        in_order = sorted({sha for suite in suites for sha in suite["cases"]})
        self._forgotten = {
            sha: line
            for sha, line in zip(in_order, lines, strict=False)
            if sha not in self.cases and FORGOTTEN_BY.encode() in line
        }
        self.cases |= self._forgotten

    def flaws(self, receipt: Receipt) -> Iterator[str]:
        """The hashes inside the files, and then the cells and the verdict."""
        labels = json.loads(self._files[contents.LABELS])["documents"]
        for sha, document in (self.documents | labels).items():
            if digest(document) != sha and FORGOTTEN not in json.dumps(document):
                yield f"The document {sha[:12]} in the bundle no longer has that hash."
        for part, sha in self.sides["candidate"]["manifest"].items():
            if receipt[part]["sha"] != sha:
                yield f"The receipt's {part} hash is not that of the bundle's candidate."
        if changed := self._changed_cases():
            yield f"These cases were changed or removed: {listing(changed, _MOST_NAMED)}."
            return
        yield from self._recomputed_flaws(receipt)

    @property
    def lacks_what_was_scored(self) -> bool:
        """Whether a case, an answer or a part of the suite was erased. A pruned answer is none."""
        if self._forgotten or any(digest(v) != sha for sha, v in self.documents.items()):
            return True
        has_fields = any(cell.field for cell in self.release.cells)
        reads_answers = has_fields or bool(self.graders("candidate").suite.label_dimension)
        marks = (json.dumps(mark).encode() for mark in (FORGOTTEN, PRUNED)[: 1 + reads_answers])
        return any(mark in self._files[contents.OUTPUTS] for mark in marks)

    def flaws_beside(self, receipt: Receipt) -> Iterator[str]:
        """What can be held against the receipt without the scores. Slices may have lost names."""
        stated, signed = scores_of(self.release), receipt["scores"]
        if self.release.verdict != receipt["verdict"]:
            yield f"The verdict in {contents.RELEASE} is not the receipt's."
        slices = (item for item in stated["by_slice"].items() if FORGOTTEN not in item[0])
        if digest(stated["aggregate"]) != digest(signed["aggregate"]) or any(
            digest(scores) != digest(signed["by_slice"].get(name)) for name, scores in slices
        ):
            yield "The receipt's scores are not those of the release's cells."

    def scored(self, side: str, scored_as: str = "candidate") -> Scored:
        graders = self.graders(scored_as)
        empty = {
            (case, repeat)
            for case, repeat, *_, output, details in self.rows(contents.OUTPUTS, side)
            if graders.ignores_silence(case) and is_empty(output, details)
        }
        asked, sheet = self.graders(side).suite, self._sheet(side, graders)
        is_fixed = bool(self.sides[side]["target"].get("deterministic"))
        return Scored(self.release.sides[side], sheet, asked, is_fixed, empty)

    @cached_property
    def _evidence(self) -> Evidence:
        release = self.release
        settings = GateSettings.model_validate(release.settings)
        untrusted = doubted(release.judges, settings.allow_uncalibrated)
        anchor = self.scored("anchor") if release.anchor else None
        found = gather(
            self.scored("baseline"), self.scored("candidate"), settings, untrusted, anchor
        )
        if release.reserve:
            before, after = (
                self.scored(f"{side} reserve", "candidate reserve")
                for side in ("baseline", "candidate")
            )
            found = replace(found, reserve=reserve_of(before, after, release.reserve, untrusted))
        return replace(found, skips_reserve=release.skips_reserve, spot_checks=release.spot_checks)

    def _recomputed_flaws(self, receipt: Receipt) -> Iterator[str]:
        release = self.release
        cells, creep, verdict = self._decided_by(receipt["gate"]["rule_version"])
        yield from _differences("cell", release.cells, cells, _CELL_FIELDS)
        yield from _differences("fall from the anchor", release.creep, creep, _CELL_FIELDS)
        if release.unedited and release.unedited.holds:
            verdict = gravest(verdict, "hold")
        if release.replay:
            gaps = self._gaps(release.replay.backfill) if release.replay.run else []
            yield from _differences("replay gap", release.replay.cells, gaps, _GAP_FIELDS)
            verdict = gravest(
                verdict, replay_rule.verdict_on(gaps, release.replay.backfill, release.replay)
            )
        stated = {"receipt": receipt["verdict"], "receipt's gate": receipt["gate"]["verdict"]}
        for place, said in (stated | {contents.RELEASE: release.verdict}).items():
            if said != verdict:
                yield f'The verdict in the {place} is "{said}", but the scores give "{verdict}".'
        if digest(receipt["scores"]) != digest(scores_of(release)):
            yield "The receipt's scores are not those of the release's cells."

    def _decided_by(self, number: int) -> tuple[Sequence[Cell], Sequence[Cell], Verdict]:
        if number != rule.NUMBER:
            return archive.BY_NUMBER[number](self._evidence, self.release.layer)
        outcome = rule.decide(self._evidence, self.release.layer)
        return outcome.cells, outcome.creep, outcome.verdict

    def _gaps(self, backfill: Sequence[str]) -> list[Any]:
        traces, evidence = self.graders("replay"), self._evidence
        untrusted = doubted(self.release.judges, evidence.settings.allow_uncalibrated)
        offline = replay_rule.Scores(self.graders("candidate").suite, evidence.now.candidate)
        replay = replay_rule.Scores(traces.suite, self._sheet("replay", traces).tally(Depth(1)))
        terms = evidence.settings, {notice.dimension for notice in untrusted}
        gaps = replay_rule.judge_gaps(offline, replay, *terms, backfill)
        has_walls = self.release.rule_version >= _WALLS_IN_REPLAY_SINCE
        return replay_rule.with_walls(gaps, replay, *terms) if has_walls else gaps

    def _changed_cases(self) -> list[str]:
        datasets = (self.documents[side["manifest"]["dataset"]] for side in self.sides.values())
        return sorted({c for each in datasets for c, sha in each.items() if sha not in self.cases})

    def graders(self, side: str) -> Graders:
        document = self.documents[self.sides[side]["suite"]]
        cases = {sha: json.loads(self.cases[sha]) for sha in document["cases"]}
        suite = Suite.from_documents(document, cases)
        return Graders(suite, Bindings.from_document(self.sides[side]["scorers"]))

    def _sheet(self, side: str, graders: Graders) -> Scoresheet:
        return Scoresheet(
            graders,
            [Measured(*row[:7]) for row in self.rows(contents.OUTPUTS, side)],
            [
                Mark(*row[:6])
                for row in self.rows(contents.SCORES, side)
                if graders.made(row[0], row[2], row[3])
            ],
            mistakes_among(graders.suite, self._answers(side)),
            field_matches(graders.suite, self._answers(side)),
        )

    def _answers(self, side: str) -> Iterator[tuple[str, int, str | None]]:
        output = contents.OUTPUT_COLUMNS.index("output")
        return ((row[0], row[1], row[output]) for row in self.rows(contents.OUTPUTS, side))

    def rows(self, file: str, side: str) -> Iterator[list[Any]]:
        for line in self._files[file].splitlines():
            of_side, rows = json.loads(line)
            if of_side == side:
                yield from rows


def _differences(
    noun: str, stated: Sequence[Any], found: Sequence[Any], fields: Sequence[str]
) -> list[str]:
    then, now = ({(c.slice, c.dimension): asdict(c) for c in side} for side in (stated, found))
    flaws = []
    for key in dict.fromkeys([*then, *now]):
        said, given = then.get(key, {}), now.get(key, {})
        if name := next((f for f in fields if not _same(said.get(f), given.get(f))), None):
            flaws.append(
                f"The {noun} {key[1]} on {one_line(key[0], 80)} states {name} {said.get(name)}, "
                f"but the scores give {given.get(name)}."
            )
    return flaws[:_MOST_NAMED]


def _same(first: Any, second: Any) -> bool:
    """Another machine may round the last digits otherwise."""
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-12)
    return bool(first == second)
