"""Encrypts providers' keys with AES-256-GCM. The master key never enters the store."""

import hashlib
import os
import secrets
from collections.abc import Callable
from pathlib import Path

import keyring
import platformdirs
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from filelock import FileLock
from keyring.errors import KeyringError

from slicewatch.errors import InputError

_VARIABLE = "SLICEWATCH_MASTER_KEY"
_SHORTEST_MASTER_KEY = 32
_KEYRING_ENTRY = ("slicewatch", "master-key")
_NONCE_BYTES = 12


def seal(key: str, address: str) -> bytes:
    """The address is authenticated with the key, which therefore opens for no other."""
    master = next(filter(None, (source() for source in _SOURCES)), None) or _create_master_key()
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(master).encrypt(nonce, key.encode(), address.encode())


def unseal(sealed: bytes, address: str) -> str:
    nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
    for master in filter(None, (source() for source in _SOURCES)):
        try:
            return _cipher(master).decrypt(nonce, ciphertext, address.encode()).decode()
        except InvalidTag:
            continue
    raise InputError(
        f"The key saved for {address} can't be decrypted: its master key is not in {_VARIABLE}, "
        f"{_key_file()} or the keyring. Restore that, or save the key again in Settings."
    )


def _cipher(master: str) -> AESGCM:
    return AESGCM(hashlib.sha256(master.encode()).digest())


def _from_environment() -> str | None:
    master = os.environ.get(_VARIABLE)
    if master and len(master) < _SHORTEST_MASTER_KEY:
        raise InputError(
            f'{_VARIABLE} needs {_SHORTEST_MASTER_KEY} or more random characters. "openssl rand '
            '-hex 32" makes them.'
        )
    return master


def _from_file() -> str | None:
    file = _key_file()
    if not file.exists():
        return None
    if os.name == "posix" and file.stat().st_mode & 0o077:
        raise InputError(f"Others can read {file}. Run: chmod 600 {file}")
    return file.read_text().strip()


def _from_keyring() -> str | None:
    try:
        return keyring.get_password(*_KEYRING_ENTRY)
    except KeyringError:  # a headless machine has none
        return None


_SOURCES: tuple[Callable[[], str | None], ...] = (_from_environment, _from_file, _from_keyring)


def _create_master_key() -> str:
    file = _key_file()
    try:
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(file.with_suffix(".lock")):
            master = _from_file() or _from_keyring() or secrets.token_hex(32)
            if not file.exists() and not _kept_in_keyring(master):
                file.touch(mode=0o600)
                file.write_text(master)
            return master
    except OSError as error:
        raise InputError(
            f"{file}: {error.strerror}. Set SLICEWATCH_HOME to a folder that you can write."
        ) from None


def _kept_in_keyring(master: str) -> bool:
    try:
        keyring.set_password(*_KEYRING_ENTRY, master)
    except KeyringError:
        return False
    return _from_keyring() == master  # a disabled keyring takes it and forgets it


def _key_file() -> Path:
    home = os.environ.get("SLICEWATCH_HOME") or platformdirs.user_config_dir("slicewatch")
    return Path(home).expanduser() / "master.key"
