"""Verifies a receipt, a bundle or a chain with no network, or a store's chain against its log."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from slicewatch.decision import archive, rule
from slicewatch.model.actor import reads
from slicewatch.model.errors import InputError, SlicewatchError, remedy
from slicewatch.model.phrases import count, listing, one_line
from slicewatch.model.run import JSON_FORMAT
from slicewatch.receipts import bundle, contents, timestamps
from slicewatch.receipts.envelope import (
    NO_OVERRIDE,
    NO_SUCCESSOR,
    OVERRIDE_TYPE,
    Envelope,
    Receipt,
    anchor_of,
    key_id,
    shows_absence,
)
from slicewatch.receipts.issuer import samples_sha
from slicewatch.receipts.recomputation import Bundled
from slicewatch.store import audit_log, receipts, releases
from slicewatch.store.database import Store

_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


@dataclass
class Verification:
    #: The receipt, or the last of a chain. Unless `valid`, it is only what the file claims.
    receipt: Receipt | None = None
    problems: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    #: What was not checked.
    notes: list[str] = field(default_factory=list)
    #: How many receipts were read.
    receipts: int = 1
    #: Who let the release ship in spite of its verdict, and why, if its bundle says so.
    override: dict[str, Any] | None = None
    #: The files that lack something which was erased since, and when that was.
    redaction: dict[str, Any] | None = None

    @property
    def valid(self) -> bool:
        return not self.problems

    @property
    def headline(self) -> str:
        if not self.valid or not self.receipt:
            return "Not valid."
        last = f'{self.receipt["release_id"]}, with the verdict "{self.receipt["verdict"]}"'
        if self.receipts > 1:
            return f"Valid: all {self.receipts:,} receipts. The last is of {last}."
        if self.override:
            said = one_line(f"{self.override['name']}: {self.override['reason']}", 300)
            return f"Valid: {last}. It was overridden by {said}"
        return f"Valid{', with redactions' * bool(self.redaction)}: {last}."

    def to_dict(self) -> dict[str, Any]:
        return {"format": JSON_FORMAT, "valid": self.valid, **vars(self)}


@dataclass(frozen=True)
class Trusted:
    keys: Sequence[Ed25519PublicKey]
    #: The root certificates of a timestamp authority.
    roots: list[x509.Certificate] = field(default_factory=list)
    #: What "receipt head" wrote earlier.
    head: dict[str, Any] | None = None
    #: For a bundle whose sender is known by a token. All but its signatures is checked.
    takes_any_signer: bool = False

    def has_signed(self, envelope: Envelope) -> bool:
        return self.takes_any_signer or any(map(envelope.is_signed_by, self.keys))


def verify(name: str, content: bytes, trusted: Trusted) -> Verification:
    if bundle.is_bundle(content):
        found = _verify_bundle(bundle.unpacked(name, content), trusted)
        if added := bundle.strangers(content):
            found.problems.append(f"It holds files that nobody signed: {listing(added, 5)}.")
        return found
    lines = [line for line in content.splitlines() if line.strip()]
    is_chain = name.lower().endswith(".jsonl") or trusted.head is not None
    if is_chain or (len(lines) > 1 and any(map(Envelope.read, lines))):
        return _verify_chain_file(lines, trusted)
    found = Verification()
    found.receipt = _open(content, trusted, "The receipt", found.problems)
    if found.valid:
        found.checked.append("The signature and the anchor are right.")
        found.notes.append("Scores and verdict are recomputed only from a bundle.")
    return found


def _verify_chain_file(lines: Sequence[bytes], trusted: Trusted) -> Verification:
    found = verify_chain(lines, trusted)[0]
    if not (found.valid and (last := found.receipt)):
        return found
    if not shows_absence(NO_SUCCESSOR, last, lines[-1], trusted.keys):
        if not (trusted.head and trusted.head["anchor"] == last["anchor"]):
            found.problems.append(f"It is cut off after receipt {last['number']}. Export it again.")
    elif not trusted.head:
        found.notes.append("Only a published head shows that no receipt was made after its last.")
    return found


def verify_chain(
    envelopes: Iterable[str | bytes], trusted: Trusted
) -> tuple[Verification, list[Receipt]]:
    """Also returns the receipts that are whole."""
    found, whole = Verification(receipts=0), []
    number, anchor, before_is_whole = 0, None, True
    for written in envelopes:
        problems: list[str] = []
        receipt = _open(written, trusted, f"Receipt {number + 1}", problems)
        found.problems += problems
        found.receipts += 1
        found.receipt, number = receipt, number + 1
        if receipt is not None and not problems:
            this = f"receipt {receipt['number']} ({receipt['release_id']})"
            if receipt["number"] > number:
                found.problems.append(f"Receipt {number} is missing from the chain, before {this}.")
            elif before_is_whole and (receipt["number"], receipt["previous"]) != (number, anchor):
                found.problems.append(f"What stands before {this} is not what it followed.")
            number, anchor = receipt["number"], receipt["anchor"]
            whole.append(receipt)
        before_is_whole = not problems
    head = trusted.head
    if head and head["anchor"] not in {each["anchor"] for each in whole}:
        found.problems.append(
            f"Receipt {head['number']} ({head['release_id']}), the published head, is not in the "
            "chain: it was removed or rewritten."
        )
    if not number:
        found.problems.append("There is no receipt.")
    if found.valid:
        found.checked.append(f"The chain of {count(number, 'receipt')} is signed, and has no gap.")
        found.checked += ["The chain holds the published head."] if head else []
    return found, whole


def read_head(name: str, content: bytes) -> dict[str, Any]:
    try:
        head = json.loads(content)
        return {key: head[key] for key in ("number", "release_id", "anchor", "log_head")}
    except _UNREADABLE:
        raise InputError(
            f"{name}: this is not the head of a chain. Export one.",
            remedy("use", command="receipt head"),
        ) from None


def _open(written: str | bytes, trusted: Trusted, noun: str, problems: list[str]) -> Receipt | None:
    envelope = Envelope.read(written)
    receipt = envelope.receipt() if envelope else None
    if envelope is None or receipt is None:
        problems.append(f"{noun} can't be read: it was changed, or is no Slicewatch receipt.")
        return None
    noun += f" ({one_line(str(receipt.get('release_id')), 40)})"
    try:
        anchored = anchor_of(receipt) == receipt.get("anchor")
    except (SlicewatchError, RecursionError):
        anchored, receipt = False, {}
    signers = {signer for signer, _ in envelope.signatures}
    if not anchored:
        problems.append(f"{noun} was changed: it no longer has its anchor or its signature.")
    elif not trusted.has_signed(envelope):
        is_ours = not signers.isdisjoint(map(key_id, trusted.keys))
        problems.append(
            f"{noun} was changed: its signature does not match."
            if is_ours
            else f"{noun} has no signature by this key. It names the key "
            f"{one_line(', '.join(sorted(signers)), 17) or 'of nobody'}."
        )
    return receipt


def _verify_bundle(files: dict[str, bytes | None], trusted: Trusted) -> Verification:
    found, envelope = Verification(), files.get(bundle.RECEIPT) or b""
    found.receipt = receipt = _open(envelope, trusted, "The receipt", found.problems)
    if found.valid:
        found.checked.append("The signature and the anchor are right.")
    _check_timestamp(found, files, envelope, trusted)
    whole = {name: content for name in contents.FILES if (content := files.get(name)) is not None}
    found.problems += [
        f"{name} is missing or damaged." for name in contents.FILES if name not in whole
    ]
    if not receipt or len(whole) < len(contents.FILES):
        return found
    try:
        found.redaction = _signed_word(
            found, files, bundle.REDACTION, bundle.REDACTION_TYPE, trusted
        )
        _check_evidence(found, receipt, whole)
        found.override = _signed_word(found, files, bundle.OVERRIDE, OVERRIDE_TYPE, trusted)
        _check_absence(found, receipt, files, trusted)
    except (*_UNREADABLE, SlicewatchError):
        found.problems.append("The evidence can't be read, so no cell was recomputed.")
    return found


def _check_absence(
    found: Verification, receipt: Receipt, files: dict[str, bytes | None], trusted: Trusted
) -> None:
    said = files.get(bundle.NOT_OVERRIDDEN) or b""
    is_due = receipt["verdict"] != "pass" and bundle.OVERRIDE not in files
    if (
        found.valid
        and not trusted.takes_any_signer
        and (is_due or said)
        and not shows_absence(NO_OVERRIDE, receipt, said, trusted.keys)
    ):
        found.problems.append(
            f"It has neither {bundle.OVERRIDE} nor a signed {bundle.NOT_OVERRIDDEN}: one was "
            "removed."
        )


def _check_evidence(found: Verification, receipt: Receipt, files: dict[str, bytes]) -> None:
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    signed = receipt["evidence"] | (found.redaction["files"] if found.redaction else {})
    changed = [name for name, sha in hashes.items() if signed[name] != sha]
    found.problems += [
        f"{name} was changed: it is not what the receipt signed." for name in changed
    ]
    if found.redaction:
        found.notes.append(bundle.redaction_sentence(found.redaction))
    elif not changed and samples_sha(hashes) == receipt["samples_sha"]:
        found.checked.append(f"All {len(files)} evidence files have their signed hashes.")
    elif not changed:
        found.problems.append("The hash of the samples is not that of the bundle's.")
    if receipt["gate"]["rule_version"] not in (*archive.BY_NUMBER, rule.NUMBER):
        found.problems.append(
            f"The verdict can't be recomputed: it follows rule {receipt['gate']['rule_version']}, "
            f"which this version lacks. Verify it with Slicewatch {receipt['slicewatch']}."
        )
        return
    bundled = Bundled(files)
    if found.redaction and bundled.lacks_what_was_scored:
        found.problems += bundled.flaws_beside(receipt)
        found.notes.append(
            "Its cells and verdict are the signed ones, but can't be recomputed without what was "
            "erased."
        )
    elif flaws := list(bundled.flaws(receipt)):
        found.problems += flaws
    else:
        cells = count(len(bundled.release.cells), "cell")
        found.checked.append(f'The scores give the same {cells}, and "{receipt["verdict"]}".')


def _signed_word(
    found: Verification, files: dict[str, bytes | None], name: str, kind: str, trusted: Trusted
) -> dict[str, Any] | None:
    """What a file that was signed after the receipt says, if the bundle has it."""
    if name not in files:
        return None
    envelope = Envelope.read(files[name] or b"")
    if envelope and envelope.payload_type == kind and trusted.has_signed(envelope):
        said: dict[str, Any] = json.loads(envelope.payload)
        if found.receipt and said.get("release") == found.receipt["release_id"]:
            return said
    found.problems.append(f"{name} is not signed by this key for this release.")
    return None


def _check_timestamp(
    found: Verification, files: dict[str, bytes | None], envelope: bytes, trusted: Trusted
) -> None:
    if bundle.TIMESTAMP not in files and not trusted.roots:
        return found.notes.append("It has no timestamp, so its date is the signer's own word.")
    moment = timestamps.stamped_at(files.get(bundle.TIMESTAMP) or b"", envelope, trusted.roots)
    if moment is None:
        return found.problems.append("It has no timestamp by this authority for this receipt.")
    if trusted.roots:
        return found.checked.append(f"The authority saw it at {moment:%Y-%m-%d %H:%M:%S} UTC.")
    return found.notes.append("Its timestamp is not checked without the authority's certificate.")


@reads
def chain_head(store: Store) -> dict[str, Any]:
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
