"""Cases' images and PDFs, each stored once under its hash."""

from collections.abc import Iterable

from sqlmodel import Session, col, select

from slicewatch._util.bulk import batches
from slicewatch.disk.attachments import content_of
from slicewatch.model.actor import for_anyone
from slicewatch.model.attachments import attachments_in
from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import AttachmentRow


def keep_those_in(session: Session, texts: Iterable[str]) -> None:
    """Of those that this process has read. A baseline file names others."""
    for shas in batches(each.sha for each in attachments_in(texts)):
        known = set(session.exec(select(AttachmentRow.sha).where(col(AttachmentRow.sha).in_(shas))))
        for sha in shas:
            if sha not in known and (content := content_of(sha)):
                insert_new(session, AttachmentRow, [{"sha": sha, "content": content}])


@for_anyone
def get(store: Store, sha: str) -> bytes | None:
    found = store.first(select(AttachmentRow.content).where(AttachmentRow.sha == sha))
    return found and bytes(found)
