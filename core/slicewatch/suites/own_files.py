"""The files that suites are made of, which no export may replace, and any other that one would."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from slicewatch.disk.files import read_bytes, write_file
from slicewatch.disk.yaml_file import YamlFile
from slicewatch.model import limits
from slicewatch.model.errors import InputError, StoreError
from slicewatch.model.messages import warn
from slicewatch.model.spec import flattened
from slicewatch.store import settings, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import SettingRow

_SUITE_FILES = (".yaml", ".yml")
_MOST_KNOWN = 200
#: By this process, perhaps before there was a store to note it in.
_WRITTEN_NOW: dict[str, str] = {}


def refuse_if_one(store: Store | None, file: Path, named: Iterable[str | Path] = ()) -> None:
    """Of a stored suite, of one that is `named`, or of one in the same folder."""
    if not file.is_file():
        return
    stored = (suites.get(store, name).path for name in suites.names(store)) if store else ()
    beside = (each for ending in _SUITE_FILES for each in file.parent.glob(f"*{ending}"))
    for suite in dict.fromkeys(map(Path, filter(None, [*named, *stored, *beside]))):
        if any(each.is_file() and each.samefile(file) for each in _files_of(suite)):
            raise InputError(
                f"{file} is a part of the suite {suite.name}, and stays as it is. Name another "
                "file."
            )


def put_aside(store: Store, file: Path, new: bytes) -> None:
    """A script writes to one name again and again, so nobody is asked, and nothing is lost."""
    path, sha = str(file.absolute()), hashlib.sha256(new).hexdigest()
    known = settings.get(store, settings.WRITTEN, {}) if store.if_it_exists else {}
    last, _WRITTEN_NOW[path] = _WRITTEN_NOW.get(path), sha
    with suppress(StoreError):
        if store.if_it_exists and not store.is_read_only:
            with store.writing("anyone") as session:
                latest = dict([*known.items()][-_MOST_KNOWN:]) | {path: sha}
                session.merge(SettingRow(name=settings.WRITTEN, value=latest))
    if not (file.is_file() and file.stat().st_size):
        return
    was = hashlib.sha256(old := read_bytes(file, limits.BUNDLE_BYTES)).hexdigest()
    if was not in (sha, known.get(path), last):
        kept = store.location.work_folder / "replaced" / f"{was[:8]}-{file.name}"
        write_file(kept, old, make_folder=True)
        settings.note_copy(store, kept, "file that an export replaced")
        warn("put_aside", file=str(file), kept=str(kept))


def _files_of(suite: Path) -> Iterator[Path]:
    """It is only looked into, since a suite that has a flaw is worth keeping too."""
    with suppress(InputError, OSError):
        written = YamlFile(suite).content
        if isinstance(written, dict) and "cases" in written:
            yield suite
            for text in (each for each in flattened(written).values() if isinstance(each, str)):
                if len(text) < 200 and text.isprintable():
                    yield suite.parent / text
                    yield suite.parent / f"{text.partition(':')[0].replace('.', '/')}.py"
