"""Users' files: reading them with errors that name the file, and the one way to write one."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from slicewatch._util.texts import unify_line_ends
from slicewatch.model import limits
from slicewatch.model.errors import EditConflict, InputError

_held: set[Path] = set()
#: After UTF-8, what Excel writes as plain "CSV" in the West, and as "Unicode Text".
OTHER_ENCODINGS = ("windows-1252", "utf-16")


def hold(path: Path) -> None:
    """Closing another descriptor of a store drops the process's locks on it, so none is opened."""
    _held.update(Path(f"{path.resolve()}{ending}") for ending in ("", "-wal", "-shm", "-runs"))


def is_held(path: Path) -> bool:
    return bool(_held) and path.resolve() in _held


def refuse(path: Path) -> None:
    if is_held(path):
        raise InputError(f"{path} is the store itself. Name another file.")


def read_bytes(path: Path, limit: int) -> bytes:
    with _explained(path):
        check_size(str(path), path.stat().st_size, limit)
        return path.read_bytes()


def open_bytes(path: Path) -> IO[bytes]:
    with _explained(path):
        return path.open("rb")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    refuse(path)
    try:
        yield
    except FileNotFoundError:
        raise InputError(
            f"{path}: there is no such file. Check the path; one in a suite file is relative "
            "to that file."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a file that you can read.") from None


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name}: {size:,} bytes is over the limit of {limit // limits.MIB} MiB "
            f"({limit:,} bytes). Split the file."
        )


def decode(name: str, content: bytes) -> str:
    try:
        return unify_line_ends(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise not_utf8(f"{name}, line {line}") from None


def as_utf8(name: str, content: bytes, encoding: str | None) -> bytes:
    """A table in the encoding that the user has named. A workbook knows its own."""
    if not encoding or name.lower().endswith(".xlsx"):
        return content
    try:
        return content.decode(encoding).encode()
    except LookupError:
        raise InputError(
            f'There is no encoding "{encoding}". Try {" or ".join(OTHER_ENCODINGS)}.'
        ) from None
    except UnicodeError:
        raise InputError(f"{name}: this is not {encoding} text. Choose another encoding.") from None


def not_utf8(place: str) -> InputError:
    return InputError(
        f'{place}: this is not UTF-8 text. Save the file as UTF-8 (in Excel, "CSV UTF-8").'
    )


def read_text(path: Path) -> str:
    return decode(str(path), read_bytes(path, limits.TEXT_FILE_BYTES))


def write_file(
    path: Path, content: bytes, *, make_folder: bool = False, replacing: bytes | None = None
) -> None:
    """Writes the whole file or leaves it as it was. Its mode stays, and so does a link to it.

    `replacing` is what it must still hold.
    """
    refuse(path)
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):  # such as /dev/stdout
            path.write_bytes(content)
            return
        real = path.resolve()
        if make_folder:
            real.parent.mkdir(parents=True, exist_ok=True)
        partial = real.with_name(f".{secrets.token_hex(4)}.partial")
        try:
            _write_like(real, partial, content)
            if replacing is not None and real.read_bytes() != replacing:
                raise EditConflict(f"{path} was changed meanwhile, and stays as it is. Try again.")
            partial.replace(real)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a file that you can write.") from None


def _write_like(old: Path, new: Path, content: bytes) -> None:
    was = old.stat() if old.exists() else None
    new.touch(0o600 if was else 0o666, exist_ok=False)
    with new.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if was:
        with suppress(OSError, AttributeError):  # only some users may, and not on Windows
            os.chown(new, was.st_uid, was.st_gid)
        new.chmod(stat.S_IMODE(was.st_mode))


def make_private_file(path: Path) -> None:
    """An empty one for its owner alone, unless it is there. SQLite's side files take its mode."""
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)


def make_private_folder(path: Path) -> None:
    path.mkdir(0o700, parents=True, exist_ok=True)
