"""What people make of a stopped release, and how often the gate has cried wolf."""

from dataclasses import replace

from pydantic import TypeAdapter

from slicewatch.model import limits
from slicewatch.model.actor import Actor, reads
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.release import Release, Review, ReviewKind
from slicewatch.model.track_record import TrackRecord
from slicewatch.store import releases, reviews, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import ReviewRow

_REVIEW = TypeAdapter(Review)


def add(store: Store, release: Release, kind: ReviewKind, name: str, reason: str) -> Release:
    if release.verdict == "pass" or release.release is None:
        raise InputError(f"{release.release} was not stopped. Choose a blocked or held release.")
    name, reason = signed_reason(store.actor, name, reason, needed=kind == "override")
    row = ReviewRow(release=release.release, kind=kind, name=name, reason=reason)
    reviews.add(store, release.suite, row)
    return attached(store, release)


def signed_reason(actor: Actor, name: str, reason: str, *, needed: bool = True) -> tuple[str, str]:
    name, reason = actor.own_name(name).strip(), reason.strip().encode(errors="replace").decode()
    if not (0 < len(name) <= limits.NAME_CHARACTERS and name.isprintable()):
        raise InputError(
            f"Give your name, in up to {limits.NAME_CHARACTERS} characters.",
            remedy("give", option="name"),
        )
    if (needed and not reason) or len(reason) > limits.NOTE_CHARACTERS:
        raise InputError(
            f"Give the reason, in up to {limits.NOTE_CHARACTERS:,} characters.",
            remedy("give", option="reason"),
        )
    return name, reason


@reads
def attached(store: Store, release: Release) -> Release:
    said = [_review(row) for row in reviews.of_release(store, release.release or "")]
    return replace(
        release,
        review=next((each for each in reversed(said) if each.kind != "override"), None),
        override=next((each for each in reversed(said) if each.kind == "override"), None),
    )


@reads
def track_record(store: Store, suite: str) -> TrackRecord:
    decided = releases.newest_first(store, suite)
    run_of = {line.id: line.candidate_run for line in decided}
    marks = {
        run_of.get(row.release): _review(row)
        for row in reviews.of_suite(store, suite)
        if row.kind != "override"
    }
    first = {line.candidate_run: line for line in decided}
    lines = sorted(first.values(), key=lambda line: line.created_at, reverse=True)
    stops = tuple((line, marks.get(line.candidate_run)) for line in lines if line.verdict != "pass")
    kinds = [review.kind for _, review in stops if review]
    return TrackRecord(
        mode=suites.current(store, suite).definition.gate.mode,
        # A smoke pass says too little to count for the gate.
        passed=sum(line.verdict == "pass" and line.layer != "smoke" for line in lines),
        real=kinds.count("real"),
        false_alarms=kinds.count("false_alarm"),
        stops=stops,
    )


def _review(row: ReviewRow) -> Review:
    return _REVIEW.validate_python(row.model_dump())
