"""Encrypts providers' keys with AES-256-GCM. The master key never enters the store."""

import hashlib
import os
import secrets
from collections.abc import Callable

import keyring
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from keyring.errors import KeyringError

from slicewatch.disk import home
from slicewatch.model.errors import InputError

_VARIABLE = "SLICEWATCH_MASTER_KEY"
_FILE = "master.key"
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
        f"{home.home() / _FILE} or the keyring. Restore that, or save the key again in Settings."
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
    return home.read_secret(_FILE)


def _from_keyring() -> str | None:
    try:
        return keyring.get_password(*_KEYRING_ENTRY)
    except KeyringError:  # a headless machine has none
        return None


_SOURCES: tuple[Callable[[], str | None], ...] = (_from_environment, _from_file, _from_keyring)


def _create_master_key() -> str:
    with home.creating_a_secret():
        master = _from_file() or _from_keyring() or secrets.token_hex(32)
        if not _from_file() and not _kept_in_keyring(master):
            home.write_secret(_FILE, master)
        return master


def _kept_in_keyring(master: str) -> bool:
    try:
        keyring.set_password(*_KEYRING_ENTRY, master)
    except KeyringError:
        return False
    return _from_keyring() == master  # a disabled keyring takes it and forgets it
