"""Named values that belong to a store, among them the files that were written from it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlmodel import Session

from slicewatch.model.actor import Need, for_anyone
from slicewatch.model.erasure import Copy
from slicewatch.model.errors import StoreError
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import SettingRow

SAMPLE_DATA = "sample_data"
EMBEDDER = "embedder"
RECEIPT_ADDRESS = "receipt_address"
TIMESTAMP_AUTHORITY = "timestamp_authority"
LAST_MODEL = "last_model"
#: The hash of what was last exported to each path.
WRITTEN = "written"
COPIES = "copies"
#: Changes whenever a document is redacted, so that no process goes on using its copy.
REDACTED = "redacted"
#: The marks of forgotten traces, which keep an import from bringing them back.
FORGOTTEN_TRACES = "forgotten_traces"
#: By suite, how masked its stored traces are.
MASKING = "masking"
#: By suite, the cells that its file and the store have both changed.
CONFLICTS = "conflicts"
#: True once `serve` has run, to which an app may send its spans.
HAS_AN_API = "has_an_api"
#: By suite, the names of its kinds of feedback.
FEEDBACK = "feedback"
#: By an item's fingerprint, the tunings that were tested on it.
LOOKS = "held_out_looks"
#: By suite, the side branch that it has come from, until the main line has it.
ONLY_ON = "only_on"
_MOST_KEPT = 500


def get(store: Store, name: str, default: Any = None) -> Any:
    row = store.row(SettingRow, name)
    return default if row is None else row.value


def put(store: Store, name: str, value: Any, need: Need = "admin") -> None:
    with store.writing(need) as session:
        session.merge(SettingRow(name=name, value=value))


def update(session: Session, name: str, entries: dict[str, Any]) -> None:
    """Of a value that is a dict, whose other entries stay."""
    row = session.get(SettingRow, name)
    session.merge(SettingRow(name=name, value=(row.value if row else {}) | entries))


@for_anyone
def note_copy(store: Store, file: Path | str, what: str) -> None:
    """`file` may be another store's address, without its password."""
    path = str(file.absolute() if isinstance(file, Path) else file)
    if store.if_it_exists and not store.is_read_only:
        with suppress(StoreError), store.writing("anyone") as session:
            row = session.get(SettingRow, COPIES)
            others = [each for each in (row.value if row else ()) if each[0] != path]
            session.merge(SettingRow(name=COPIES, value=[*others, [path, what]][-_MOST_KEPT:]))


def known_copies(store: Store) -> list[Copy]:
    """Those that are still there, with the backups that an upgrade or a restore has made."""
    noted = [Copy(*each) for each in get(store, COPIES, [])]
    folders = [store.location.work_folder, *([store.file.path.parent] if store.file else [])]
    beside = {str(file): "backup" for folder in folders for file in sorted(folder.glob("*.backup"))}
    found = {
        each.path: each.what for each in noted if "://" in each.path or Path(each.path).exists()
    }
    return [Copy(*each) for each in (beside | found).items()]
