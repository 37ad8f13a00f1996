"""The files that were written from a store, so that an erasure can say what it does not reach."""

from contextlib import suppress
from pathlib import Path

from slicewatch.model.actor import for_anyone
from slicewatch.model.erasure import Copy
from slicewatch.model.errors import StoreError
from slicewatch.store import settings
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import SettingRow

_MOST_KEPT = 500


@for_anyone
def note(store: Store, file: Path | str, what: str) -> None:
    """`file` may be another store's address, without its password."""
    path = str(file.absolute() if isinstance(file, Path) else file)
    if store.if_it_exists and not store.is_read_only:
        with suppress(StoreError), store.writing("anyone") as session:
            row = session.get(SettingRow, settings.COPIES)
            others = [each for each in (row.value if row else ()) if each[0] != path]
            session.merge(
                SettingRow(name=settings.COPIES, value=[*others, [path, what]][-_MOST_KEPT:])
            )


def known(store: Store) -> list[Copy]:
    """Those that are still there, with the backups that an upgrade or a restore has made."""
    noted = [Copy(*each) for each in settings.get(store, settings.COPIES, [])]
    folders = [store.location.work_folder, *([store.file.path.parent] if store.file else [])]
    beside = {str(file): "backup" for folder in folders for file in sorted(folder.glob("*.backup"))}
    found = {
        each.path: each.what for each in noted if "://" in each.path or Path(each.path).exists()
    }
    return [Copy(*each) for each in (beside | found).items()]
