"""Uploaded files of traces. They are not masked yet, so on the disk they are encrypted."""

import os
import secrets
import tempfile
from pathlib import Path
from typing import IO

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from slicewatch.disk.files import make_private_folder, open_bytes
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.store import vault
from slicewatch.store.location import Location

_PURPOSE = "an upload"


def keep(location: Location, upload: IO[bytes]) -> Path:
    """It must outlive its page. Its first line is its own key, sealed as a provider's is."""
    make_private_folder(location.uploads)
    key = os.urandom(32)
    with (path := location.uploads / secrets.token_hex(8)).open("wb") as kept:
        kept.write(vault.seal(key.hex(), _PURPOSE).hex().encode() + b"\n")
        upload.seek(0)
        _through_the_cipher(key, upload, kept)
    return path


def opened(location: Location, path: Path) -> IO[bytes]:
    """An upload is decrypted into a file that has no name, and ends with this process."""
    if path.parent != location.uploads:
        return open_bytes(path)
    with open_bytes(path) as kept:
        try:
            key = vault.unseal(bytes.fromhex(kept.readline(1_000).decode()), _PURPOSE)
        except (ValueError, InputError):
            raise InputError("The upload can no longer be read. Upload it again.") from None
        plain = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115 - the caller closes it
        _through_the_cipher(bytes.fromhex(key), kept, plain)
    return plain


def discard(location: Location, path: Path) -> None:
    if path.parent == location.uploads:
        path.unlink(missing_ok=True)


def _through_the_cipher(key: bytes, source: IO[bytes], target: IO[bytes]) -> None:
    """It works both ways. Each key serves one file, so the counter can start at 0."""
    cipher = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
    while piece := source.read(limits.MIB):
        target.write(cipher.update(piece))
