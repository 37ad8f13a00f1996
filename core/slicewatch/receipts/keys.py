"""The Ed25519 key that signs receipts, and the public keys that verify them."""

import hashlib
import os
import re

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from slicewatch.disk import home
from slicewatch.model.errors import InputError, remedy

VARIABLE = "SLICEWATCH_SIGNING_KEY"
_FILE = "signing.pem"
_PUBLIC_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----")
_PUBLIC_FORMAT = serialization.PublicFormat.SubjectPublicKeyInfo


def signing_key() -> Ed25519PrivateKey:
    """Made when it is first needed."""
    if key := own_key():
        return key
    with home.creating_a_secret():
        if key := own_key():
            return key
        key = Ed25519PrivateKey.generate()
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        home.write_secret(_FILE, pem.decode())
        return key


def own_key() -> Ed25519PrivateKey | None:
    given = os.environ.get(VARIABLE)
    if not (pem := given or home.read_secret(_FILE)):
        return None
    try:
        key = serialization.load_pem_private_key(pem.encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(
            f"{VARIABLE if given else home.home() / _FILE} does not hold an Ed25519 private key as "
            'PEM. "openssl genpkey -algorithm ed25519" makes one.'
        )
    return key


def public_pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(serialization.Encoding.PEM, _PUBLIC_FORMAT).decode()


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes(serialization.Encoding.DER, _PUBLIC_FORMAT)).hexdigest()


def trusted(files: dict[str, bytes]) -> list[Ed25519PublicKey]:
    """The keys in these PEM files, or without any file this machine's own."""
    if files:
        return [key for name, content in files.items() for key in _public_keys(name, content)]
    if key := own_key():
        return [key.public_key()]
    raise InputError(
        "This machine has signed nothing. Name the signer's public key.",
        remedy("give", option="key"),
    )


def _public_keys(name: str, content: bytes) -> list[Ed25519PublicKey]:
    try:
        found = [serialization.load_pem_public_key(pem) for pem in _PUBLIC_PEM.findall(content)]
    except (ValueError, UnsupportedAlgorithm):
        found = []
    if keys := [key for key in found if isinstance(key, Ed25519PublicKey)]:
        return keys
    raise InputError(
        f'{name}: there is no Ed25519 public key in it. The signer gets theirs with "slicewatch '
        'receipt key".'
    )
