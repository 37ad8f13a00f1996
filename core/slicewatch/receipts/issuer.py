"""Stores a release together with its receipt and its entry in the audit log."""

from slicewatch.model.errors import InputError, remedy
from slicewatch.model.messages import warn
from slicewatch.model.release import Release
from slicewatch.receipts import keys
from slicewatch.receipts.contents import Contents
from slicewatch.receipts.envelope import anchor_of, seal
from slicewatch.receipts.fields import receipt_for
from slicewatch.store import audit_log, receipts, releases, settings
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import ReceiptRow, ReleaseRow


def add_with_receipt(store: Store, release: Release, row: ReleaseRow) -> None:
    contents, key = Contents(store, release, row.document), keys.signing_key()
    receipt = receipt_for(store, release, row.document, contents.hashes())
    with store.writing() as session:
        last, logged = receipts.latest(session), audit_log.latest(session)
        number = last.number + 1 if last else 1
        receipt |= {
            "number": number,
            "previous": last and last.anchor,
            "log_head": logged and logged.sha,
        }
        anchor = receipt["anchor"] = anchor_of(receipt)
        releases.add(session, row)
        session.add(
            ReceiptRow(
                number=number,
                release=row.id,
                anchor=anchor,
                unscored=contents.unscored,
                envelope=seal(receipt, key),
            )
        )
        audit_log.append(session, "release", row.suite, row.id, row.headline)
    if settings.get(store, settings.TIMESTAMP_AUTHORITY):
        _stamp(store, row.id)


def _stamp(store: Store, release: str) -> None:
    from slicewatch.receipts.timestamps import stamp

    try:
        stamp(store, release)
    except InputError as error:
        warn(
            "not_timestamped",
            remedy("use", command=f"receipt timestamp {release}"),
            cause=str(error),
        )
