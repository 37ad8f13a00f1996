"""Reads the images and PDFs that cases name, and remembers where each is until it is stored."""

import base64
import hashlib
from collections import OrderedDict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from slicewatch.disk.files import check_size, read_bytes
from slicewatch.model import limits
from slicewatch.model.attachments import DATA_URL, PDF, Attachment, attachment_of
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line

_STARTS = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"%PDF-": PDF,
}
_places: dict[str, Path] = {}
_given: OrderedDict[str, bytes] = OrderedDict()


def from_cell(cell: str, folder: Path | None) -> Attachment:
    """A path from `folder`, or a data URL. A table that was sent to us has no folder."""
    if known := attachment_of(cell):
        return known
    if url := DATA_URL.fullmatch(cell):
        with suppress(ValueError):
            return from_bytes("the data URL", base64.b64decode(url[2]))
    if "://" in cell[:10] or cell.startswith("data:") or folder is None:
        raise InputError(
            f'"{one_line(cell, 60)}" is no file beside the table. Give a path and import it with '
            '"slicewatch cases import", or give a data URL in base64.'
        )
    path = folder / cell.replace("\\", "/")
    try:
        status = path.stat()
    except (OSError, ValueError):
        raise InputError(
            f"there is no file {one_line(str(path), 300)}. Correct its path."
        ) from None
    found = _from_file(path.absolute(), status.st_mtime_ns, status.st_size)
    _places[found.sha] = path.absolute()
    return found


def from_bytes(source: str, content: bytes) -> Attachment:
    found = _identified(source, content)
    _given[found.sha] = content
    while sum(map(len, _given.values())) > limits.TABLE_BYTES:
        _given.popitem(last=False)
    return found


def content_of(sha: str) -> bytes | None:
    """Of one that this process has read, if it is still as it was."""
    if sha not in _places:
        return _given.get(sha)
    with suppress(InputError):
        content = read_bytes(_places[sha], limits.FILE_BYTES)
        if hashlib.sha256(content).hexdigest() == sha:
            return content
    return _given.get(sha)


@lru_cache(maxsize=100_000)
def _from_file(path: Path, _changed_at: int, _size: int) -> Attachment:
    return _identified(str(path), read_bytes(path, limits.FILE_BYTES))


def _identified(source: str, content: bytes) -> Attachment:
    check_size(source, len(content), limits.FILE_BYTES)
    is_webp = content[:4] + content[8:12] == b"RIFFWEBP"
    kinds = (kind for start, kind in _STARTS.items() if content.startswith(start))
    if not (kind := "image/webp" if is_webp else next(kinds, None)):
        raise InputError(f"{source} is no PNG, JPEG, GIF, WebP or PDF. Save it as one of those.")
    return Attachment(kind, hashlib.sha256(content).hexdigest())
