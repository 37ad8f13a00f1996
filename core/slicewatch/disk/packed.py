"""Reads packed files within a limit, however much they unpack to."""

import io
from typing import IO, Any

from slicewatch.model import limits
from slicewatch.model.errors import InputError

#: Stored, Deflate and Zstandard. A few bytes of any other kind can unpack to gigabytes at once.
_METHODS = (0, 8, 93)
_BYTES_AT_ONCE = 4096


def read_member(archive: Any, member: Any) -> bytes:
    """Of a zip file: no more than the size that it states. Raises ValueError."""
    if member.compress_type not in _METHODS:
        raise ValueError("it is packed in an unusual way")
    with archive.open(member) as file:
        return b"".join(iter(lambda: file.read(_BYTES_AT_ONCE), b""))


def is_plainly_packed(archive: Any) -> bool:
    return all(member.compress_type in _METHODS[:2] for member in archive.infolist())


class RecordStream(io.RawIOBase):
    """A stream of any length, of which no single record may pass the limit."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        self._name, self._stream = name, stream
        self.end_record()

    def end_record(self) -> None:
        self._taken = self._lines = 0

    def readinto(self, buffer: Any) -> int:
        if self._taken > limits.RECORD_BYTES or self._lines > limits.RECORD_LINES:
            raise InputError(
                f"{self._name}: one row, line or item is over the limit of "
                f"{limits.RECORD_BYTES // limits.MIB} MiB and {limits.RECORD_LINES:,} lines, "
                "with the blank ones before it. Export one trace a line."
            )
        read = self._stream.read(min(len(buffer), limits.RECORD_BYTES))
        buffer[: len(read)] = read
        self._taken += len(read)
        self._lines += max(read.count(b"\n"), read.count(b"\r"))
        return len(read)

    def seek(self, offset: int, whence: int = 0) -> int:
        if whence != io.SEEK_CUR:
            self.end_record()
        return self._stream.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
