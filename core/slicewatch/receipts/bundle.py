"""An evidence bundle: a zip file with a receipt, all that it signs, and what was erased since."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from slicewatch.disk.files import check_size
from slicewatch.disk.packed import read_member
from slicewatch.model import limits
from slicewatch.model.actor import reads
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import joined
from slicewatch.model.release import Release, as_decided
from slicewatch.receipts import envelope
from slicewatch.receipts.contents import FILES, Contents
from slicewatch.receipts.envelope import OVERRIDE_TYPE, enclose, receipt_in
from slicewatch.store import audit_log, receipts, releases, runs, standing
from slicewatch.store.database import Store

RECEIPT, TIMESTAMP, OVERRIDE = "receipt.json", "receipt.tsr", "override.json"
REDACTION, NOT_OVERRIDDEN = "redaction.json", "no-override.json"
_OWN = (RECEIPT, TIMESTAMP, OVERRIDE, NOT_OVERRIDDEN, REDACTION, *FILES)
REDACTION_TYPE = "application/vnd.slicewatch.redaction+json"
_DID = {"forget": "something was forgotten", "prune": "its answers were pruned"}


@reads
def bundle(store: Store, release: str) -> bytes:
    row, document = receipts.get(store, release), releases.get(store, release).document
    signed = receipt_in(row.envelope).get("evidence", {})
    contents, archive = (
        Contents(store, decided := as_decided(document), document, row.unscored),
        io.BytesIO(),
    )
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        _add(packed, RECEIPT, iter([row.envelope.encode()]))
        if row.timestamp:
            _add(packed, TIMESTAMP, iter([row.timestamp]))
        hashes = {name: _add(packed, name, pieces()) for name, pieces in contents.files().items()}
        if changed := {name: sha for name, sha in hashes.items() if sha != signed.get(name)}:
            if (explained := redaction_statement(store, decided, changed)) is None:
                raise InputError(
                    f"What the store holds for {next(iter(changed))} is not what the receipt of "
                    f"{release} signed, so the store was changed. Restore a backup."
                )
            _add(packed, REDACTION, iter([explained.encode()]))
        now = standing.of_run(store, decided.candidate.run)
        said = now.override if now and decided.verdict != "pass" else None
        if said and document["rule_version"] > 1:  # the bundles of rule 1 keep their bytes
            override = {"release": release, "name": said.name, "reason": said.reason}
            override["created_at"] = to_jsonable_python(said.created_at)
            _add(
                packed,
                OVERRIDE,
                iter([enclose(OVERRIDE_TYPE, override, envelope.signing_key()).encode()]),
            )
        elif row.absences and decided.verdict != "pass":
            _add(packed, NOT_OVERRIDDEN, iter([row.absences[envelope.NO_OVERRIDE].encode()]))
    return archive.getvalue()


def strangers(content: bytes) -> list[str]:
    """The files of a bundle that have no place in one."""
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    folder = next((m.filename for m in members if m.filename.rpartition("/")[2] == RECEIPT), "")[
        : -len(RECEIPT)
    ]
    own = {folder + name for name in _OWN}
    return [
        m.filename for m in members if m.filename not in own and (m.file_size or not m.is_dir())
    ]


def is_bundle(content: bytes) -> bool:
    return content.startswith(b"PK")


def unpacked(name: str, content: bytes, most: int = limits.BUNDLE_BYTES) -> dict[str, bytes | None]:
    """The files that belong in a bundle, also inside one folder. A damaged one is None."""
    try:
        packed = zipfile.ZipFile(io.BytesIO(content))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError(f"{name}: this zip file is damaged. Copy it again.") from None
    wanted = [
        (own, each)
        for each in packed.infolist()
        if (own := each.filename.rpartition("/")[2]) in _OWN
    ]
    check_size(f"{name}, unpacked", sum(each.file_size for _, each in wanted), most)
    if len(dict(wanted)) < len(wanted):
        raise InputError(f"{name}: it holds one of its files twice. Ask for the original bundle.")
    return {own: _read(packed, each) for own, each in wanted}


def _read(packed: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes | None:
    try:
        return read_member(packed, member)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError):
        return None


def _add(packed: zipfile.ZipFile, name: str, pieces: Iterator[bytes]) -> str:
    sha = hashlib.sha256()
    with packed.open(name, "w", force_zip64=True) as file:
        for piece in pieces:
            file.write(piece)
            sha.update(piece)
    return sha.hexdigest()


def redaction_statement(store: Store, release: Release, files: Mapping[str, str]) -> str | None:
    """`files` are those that differ, with their present hashes. None if nothing explains that."""
    sides = *release.sides.values(), release.replay
    pruned = [runs.get(store, side.run).pruned_at for side in sides if side and side.run]
    since = (
        [{"action": "prune", "at": max(filter(None, pruned)).isoformat()}] if any(pruned) else []
    )
    since += [
        {"action": event.action, "at": event.at.isoformat(), "entry": str(event.number)}
        for event in audit_log.checked(store)[0]
        if event.at >= release.created_at
        and (event.action == "forget" or (event.action, event.suite) == ("delete", None))
    ]
    said = {"release": release.release, "files": dict(files), "since": since}
    return enclose(REDACTION_TYPE, said, envelope.signing_key()) if since else None


def redaction_sentence(said: Mapping[str, Any]) -> str:
    causes = (
        f"{_DID.get(each['action'], 'an audit set was deleted')} on {each['at'][:10]}"
        for each in said["since"]
    )
    return (
        f"Redacted: {joined(list(said['files']))}, since {joined(list(dict.fromkeys(causes)))}. "
        "The same key has signed what is left of them."
    )
