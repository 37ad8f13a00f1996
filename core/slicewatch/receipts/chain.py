"""A store's chain of receipts and its audit log, held against each other."""

from typing import Any

from slicewatch.model.actor import reads
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count
from slicewatch.model.run import JSON_FORMAT
from slicewatch.receipts.verification import Trusted, Verification, verify_chain
from slicewatch.store import audit_log, receipts, releases
from slicewatch.store.database import Store


@reads
def head(store: Store) -> dict[str, Any]:
    """Published, it shows later that nothing up to here was removed or rewritten."""
    with store.reading() as session:
        last, logged = receipts.latest(session), audit_log.latest(session)
    if last is None:
        raise InputError("There is no receipt yet. Every gate makes one.")
    return {
        "format": JSON_FORMAT,
        "number": last.number,
        "release_id": last.release,
        "anchor": last.anchor,
        "log_head": logged and logged.sha,
    }


def verify_store(store: Store, trusted: Trusted) -> Verification:
    logged, flaws = audit_log.checked(store)
    found, whole = verify_chain(receipts.envelopes(store), trusted)
    entries = {None, *(event.sha for event in logged)}
    if not flaws:
        anchored = [*whole, *([trusted.head] if trusted.head else [])]
        flaws = [
            f"The audit log is not the one that {each['release_id']} knew: it was rewritten."
            for each in anchored
            if each["log_head"] not in entries
        ][:1]
    if found.valid:
        signed = {each["release_id"]: each["verdict"] for each in whole}
        stored = releases.verdicts(store)
        deleted = {event.suite: event.number for event in logged if _deletes_a_suite(event)}
        gone = {
            event.subject
            for event in logged
            if event.action == "release" and event.number < deleted.get(event.suite, 0)
        } - stored.keys()
        flaws += [
            f"The receipt of {event.subject} is missing from the chain."
            for event in logged
            if event.action == "release" and event.subject not in signed
        ]
        flaws += [
            f'The stored verdict of {release} is not the signed "{verdict}".'
            for release, verdict in signed.items()
            if stored.get(release) != {verdict} and release not in gone
        ]
    found.problems += flaws
    if not flaws:
        found.checked.append(f"The audit log is whole: {count(len(logged), 'event')}.")
    if redacted := {number for event in logged for number in event.redacts}:
        found.notes.append(f"A forgotten text was taken out of {count(len(redacted), 'event')}.")
    return found


def _deletes_a_suite(event: audit_log.Event) -> bool:
    return event.action == "delete" and event.subject == event.suite
