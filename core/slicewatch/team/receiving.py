"""Takes in a release that was decided elsewhere, from its bundle. Nothing in that is ever run."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from importlib.metadata import version
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch.clock import now
from slicewatch.judges import audit_set
from slicewatch.judges.calibrate import keep
from slicewatch.judges.roster import calibration_from
from slicewatch.model import limits
from slicewatch.model.erasure import FORGOTTEN
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import Version
from slicewatch.model.release import Release, Review
from slicewatch.model.run import IN_GIT, JSON_FORMAT, MAIN_LINE, GitFilter, RunPlan, side_branch_of
from slicewatch.model.suite import Suite
from slicewatch.receipts import bundle, contents, verification
from slicewatch.receipts.envelope import Envelope, Receipt
from slicewatch.receipts.issuer import add_with_receipt
from slicewatch.receipts.recomputation import Bundled
from slicewatch.releases.reviews import load_release
from slicewatch.runs.scores import graders_of, summarise
from slicewatch.store import door, judges, releases, reviews, runs, samples, standing, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import ReleaseRow, ReviewRow
from slicewatch.store.schema.runs import RunRow
from slicewatch.suites.harmless import harmless

_NAME = "The bundle"
_SECONDS_FOR_OTHERS = 600


@dataclass(frozen=True)
class Checked:
    """A bundle whose scores give its verdict."""

    bundled: Bundled
    receipt: Receipt
    files: Mapping[str, bytes]
    override: dict[str, Any] | None

    @property
    def release(self) -> Release:
        return self.bundled.release


def checked(content: bytes) -> Checked:
    if not bundle.is_bundle(content):
        raise InputError("This is no bundle. Send the zip file that a release's evidence is in.")
    files = bundle.unpacked(_NAME, content, limits.UNPACKED_PUBLISHED_BYTES)
    envelope = Envelope.read(files.get(bundle.RECEIPT) or b"")
    claimed = (envelope and envelope.receipt()) or {}
    made_by, ours = str(claimed.get("slicewatch", "0")), version("slicewatch")
    if _minor(made_by) > _minor(ours) or claimed.get("format", JSON_FORMAT) != JSON_FORMAT:
        raise InputError(
            f"The bundle is from a newer Slicewatch ({made_by[:20]}), and this is {ours}. Upgrade "
            "the server."
        )
    found = verification.verify(_NAME, content, verification.Trusted([], takes_any_signer=True))
    if not (found.valid and found.receipt):
        raise InputError(f"The bundle is refused. {' '.join(found.problems[:3])}")
    if found.redaction:
        raise InputError("Some of this bundle was erased, so it can't be decided again. Gate anew.")
    whole = {name: files[name] or b"" for name in contents.FILES}
    result = Checked(Bundled(whole), found.receipt, whole, found.override)
    release, sides = result.release, result.bundled.sides
    ids = [release.release or "", *(each["run"] for each in sides.values())]
    is_whole = all(sides[name]["run"] == side.run for name, side in release.sides.items())
    is_whole &= all(result.bundled.graders(side).suite.name == release.suite for side in sides)
    if not is_whole or not all(re.fullmatch(r"(rel|run)-[0-9a-f]{10}", each) for each in ids):
        raise InputError("The bundle is refused. Its runs are not those of its release.")
    if release.created_at > now() + timedelta(hours=1):
        raise InputError(
            "The release is dated in the future. Set its machine's clock, and gate anew."
        )
    return result


def _minor(written: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d{1,9}", written)[:2]]


def receive(
    store: Store, given: Checked, pull_request: int | None, *, may_override: bool
) -> Release:
    """The same release is stored once, however often and however much at once it is sent."""
    release = given.release
    with store.lock("publishing", _SECONDS_FOR_OTHERS) as is_held:
        if not is_held:
            raise InputError("Other releases are being taken in. Send this one again later.")
        if known := releases.find(store, str(release.release)):
            if known.document != json.loads(given.files[contents.RELEASE]):
                raise InputError(f"Another release is stored as {known.id}. Gate anew.")
        else:
            keep_evidence(store, given, {"by": store.actor.name, "pull_request": pull_request})
            _record(store, given)
        _take_reviews_over(store, given, may_override=may_override)
    standing.resolve_alerts(store)
    return load_release(store, str(release.release))


def keep_evidence(store: Store, given: Checked, origin: dict[str, Any]) -> None:
    """Its runs, and what its judges' trust rests on. All is checked before anything is stored."""
    bundled, release = given.bundled, given.release
    sides = {each["run"]: name for name, each in reversed(bundled.sides.items())}
    door.of(store).refuse(c for name in sides.values() for c in bundled.graders(name).suite.cases)
    due = {run: name for run, name in sides.items() if _lacks_some(store, run, bundled, name)}
    is_latest = all(
        each.created_at <= release.created_at
        for each in releases.newest_first(store, release.suite, limit=1, at=GitFilter(MAIN_LINE))
    )
    branch = side_branch_of(release.git)
    follow(store, bundled.graders("candidate").suite, branch, only_if_new=not is_latest)
    documents = [*map(Version.of, bundled.documents.values())]
    documents += [Version(sha, line.decode()) for sha, line in bundled.cases.items()]
    for run, name in sides.items():
        scores = [*_scores(bundled, name, run)]
        if run not in due:
            samples.add_missing(store, [], scores)
            continue
        answers = _samples(bundled, name, run, scores)
        if runs.find(store, run):
            samples.add_missing(store, answers, scores)
        else:
            runs.create(store, _row(given, name, origin, len(answers)), documents, answers, scores)
        samples.keep_case_scores(store, run)
        runs.change(store, run, summary=summarise(store, run, graders_of(store, run)))
    labels = json.loads(given.files[contents.LABELS])
    for each in map(calibration_from, labels["calibrations"].values()):
        if each.calibration not in {r.id for r in judges.calibrations(store, sha=each.judge_sha)}:
            audit = audit_set.from_documents(
                each.audit_set, each.audit_sha, labels["documents"].get
            )
            if not audit_set.exists(store, audit.name):
                audit_set.save(store, audit)
            keep(store, audit, each)


def follow(store: Store, suite: Suite, branch: str | None, *, only_if_new: bool = False) -> None:
    """A suite that has a file here, or was made here, is left as it is."""
    is_known = suite.name in suites.names(store)
    is_left = is_known and (only_if_new or suites.get(store, suite.name).path != IN_GIT)
    if not is_left and suites.follows(store, suite.name, branch):
        suites.save_from_file(store, harmless(suite), IN_GIT, branch)


def _lacks_some(store: Store, run: str, bundled: Bundled, side: str) -> bool:
    """Raises InputError if the store has other answers under that id."""
    if (row := runs.find(store, run)) is None:
        return True
    sent = {(each[0], each[1]): each[-2] for each in bundled.rows(contents.OUTPUTS, side)}
    cases = {case for case, _ in sent}
    ours = {
        (c, n): said for ids in batches(cases) for c, n, said in samples.answers_of(store, run, ids)
    }
    is_lacking = not sent.keys() <= ours.keys()
    differs = any(ours.get(key, said) not in (said, FORGOTTEN) for key, said in sent.items())
    is_other = row.suite != bundled.release.suite or (differs and not row.pruned_at)
    if is_other or (is_lacking and not row.plan.is_foreign):
        raise InputError(f"This store has a {run} with other answers. Gate against its baseline.")
    return is_lacking or row.summary is None


def _row(given: Checked, name: str, origin: dict[str, Any], size: int) -> RunRow:
    release, stated = given.release, given.bundled.sides[name]
    side, is_new = release.sides.get(name), name not in ("baseline", "anchor", "baseline reserve")
    identity = given.bundled.documents[stated["manifest"]["model"]]
    named = given.receipt["model"]["name"] if is_new else str(identity.get("model", ""))
    provider, _, model = named.partition("/")
    target = (side or release.candidate).target
    cases = sorted({row[0] for row in given.bundled.rows(contents.OUTPUTS, name)})
    is_whole = len(cases) == len(given.bundled.graders(name).suite.cases)
    reserves = (
        {"candidate": release.reserve.candidate.run}
        if release.reserve and name == "candidate"
        else {}
    )
    return RunRow(
        id=stated["run"],
        suite=release.suite,
        suite_version=stated["suite"],
        folder=IN_GIT,
        target=target,
        provider=provider or str(identity.get("kind", "")),
        model=model or target,
        manifest=stated["manifest"],
        plan=RunPlan(
            target=stated["target"],
            scorers=stated["scorers"],
            repeats=side.depth.repeats if side else 1,
            deeper=dict(side.depth.deeper) if side else {},
            user=side.user if side else None,
            only=None if is_whole else cases,
            reserves=reserves,  # type: ignore[arg-type]
            published=origin,
        ),
        planned=size,
        status="finished",
        kind="reserve" if name.endswith("reserve") else "replay" if name == "replay" else "golden",
        created_at=release.created_at - timedelta(seconds=not is_new),
        **runs.git_columns(release.git if is_new else None),
    )


def _scores(bundled: Bundled, side: str, run: str) -> Iterator[dict[str, Any]]:
    names = ("case_id", *contents.SCORE_COLUMNS[1:])
    return (
        {"run": run, **dict(zip(names, row, strict=True))}
        for row in bundled.rows(contents.SCORES, side)
    )


def _samples(bundled: Bundled, side: str, run: str, scores: list[dict[str, Any]]) -> list[Any]:
    names = ("case_id", *contents.OUTPUT_COLUMNS[1:])
    task = {(e["case_id"], e["repeat"]): e["value"] for e in scores if e["dimension"] == "task"}
    own = {"run": run, "created_at": bundled.release.created_at}
    return [
        own | dict(zip(names, row, strict=True)) | {"task_score": task.get((row[0], row[1]))}
        for row in bundled.rows(contents.OUTPUTS, side)
    ]


def _record(store: Store, given: Checked) -> None:
    release = given.release
    row = ReleaseRow(
        id=str(release.release),
        baseline_run=release.baseline.run,
        candidate_run=release.candidate.run,
        document=json.loads(given.files[contents.RELEASE]),
        **{n: getattr(release, n) for n in ("suite", "verdict", "layer", "headline", "created_at")},
    )
    add_with_receipt(store, release, row)


def _take_reviews_over(store: Store, given: Checked, *, may_override: bool) -> None:
    """What people said of the very same candidate, when its job ran before."""
    release = load_release(store, str(given.release.release))
    if release.verdict == "pass":
        return
    said: list[Review | None] = []
    if may_override and (own := given.override):
        said.append(Review("override", str(own["name"]), str(own["reason"]), now()))
    for earlier in twins_of(store, release):
        covers = earlier.verdict == "block" or release.verdict == "hold"
        said += [earlier.override if covers else None, earlier.review]
    for has, is_override in ((release.override, True), (release.review, False)):
        first = next((e for e in said if e and (e.kind == "override") == is_override), None)
        if first and not has:
            row = ReviewRow(
                release=str(release.release), kind=first.kind, name=first.name, reason=first.reason
            )
            reviews.add(store, release.suite, row)


def twins_of(store: Store, release: Release) -> Iterator[Release]:
    """Of one commit, target, baseline and settings. Newest first."""
    if not release.git or release.git.dirty:
        return
    for line in releases.newest_first(
        store, release.suite, at=GitFilter(commit=release.git.commit)
    ):
        if line.candidate_run != release.candidate.run:
            other = load_release(store, line.id)
            if _terms(other) == _terms(release):
                yield other


def _terms(release: Release) -> tuple[object, ...]:
    sides = [(each.target, each.manifest) for each in (release.baseline, release.candidate)]
    return release.git and replace(release.git, main_line=False), sides, release.settings
