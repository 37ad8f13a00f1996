"""A receipt as an in-toto Statement in a DSSE envelope, and the Ed25519 keys that sign it."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from slicewatch.disk import home
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import Version, digest

VARIABLE = "SLICEWATCH_SIGNING_KEY"
_FILE = "signing.pem"
_PUBLIC_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----")
_PUBLIC_FORMAT = serialization.PublicFormat.SubjectPublicKeyInfo
PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:slicewatch:receipt:v1"
OVERRIDE_TYPE = "application/vnd.slicewatch.override+json"
_ABSENCE_TYPE = "application/vnd.slicewatch.absence+json"
#: What a file could be cut short of, and so must say that it lacks. Since rule 3.
NO_OVERRIDE, NO_SUCCESSOR = ABSENCES = ("override", "successor")
_ABSENCES_SINCE = 3
Receipt = dict[str, Any]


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


def trusted_keys(files: dict[str, bytes]) -> list[Ed25519PublicKey]:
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


def anchor_of(receipt: Mapping[str, Any]) -> str:
    return "sha256:" + digest({name: value for name, value in receipt.items() if name != "anchor"})


def seal(receipt: Receipt, key: Ed25519PrivateKey) -> str:
    """The envelope as one line. Its subjects are the evidence files."""
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [
            {"name": name, "digest": {"sha256": sha}} for name, sha in receipt["evidence"].items()
        ],
        "predicateType": PREDICATE_TYPE,
        "predicate": receipt,
    }
    return enclose(PAYLOAD_TYPE, statement, key)


def absence(what: str, receipt: Receipt, key: Ed25519PrivateKey) -> str:
    return enclose(_ABSENCE_TYPE, _absence(what, receipt), key)


def _absence(what: str, receipt: Receipt) -> dict[str, str]:
    return {"anchor": receipt["anchor"], "has_no": what}


def shows_absence(
    what: str, receipt: Receipt, written: str | bytes, keys: Sequence[Ed25519PublicKey]
) -> bool:
    """Whether the envelope has a signature under that. A receipt of an earlier rule needs none."""
    if receipt["gate"]["rule_version"] < _ABSENCES_SINCE:
        return True
    said, read = Version.of(_absence(what, receipt)).body.encode(), Envelope.read(written)
    return bool(
        read and any(map(Envelope(_ABSENCE_TYPE, said, read.signatures).is_signed_by, keys))
    )


def with_signatures_of(written: str, other: str) -> str:
    """DSSE lets an envelope have further signatures, which a verifier passes over."""
    own, more = json.loads(written), json.loads(other)["signatures"]
    return json.dumps(own | {"signatures": [*own["signatures"], *more]}) + "\n"


def enclose(payload_type: str, document: Mapping[str, Any], key: Ed25519PrivateKey) -> str:
    payload = Version.of(document).body.encode()
    signature = base64.b64encode(key.sign(_signed_bytes(payload_type, payload))).decode()
    envelope = {
        "payloadType": payload_type,
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"keyid": key_id(key.public_key()), "sig": signature}],
    }
    return json.dumps(envelope) + "\n"


@dataclass(frozen=True)
class Envelope:
    payload_type: str
    payload: bytes
    #: By the id of their key.
    signatures: Sequence[tuple[str, bytes]]

    @classmethod
    def read(cls, written: str | bytes) -> "Envelope | None":
        """None if it is no envelope."""
        try:
            found = json.loads(written, object_pairs_hook=_only_signed_fields)
            signatures = [
                (str(each.get("keyid", "")), _decoded(each["sig"])) for each in found["signatures"]
            ]
            return cls(str(found["payloadType"]), _decoded(found["payload"]), signatures)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            return None

    def receipt(self) -> Receipt | None:
        """What it claims, signed or not. None if that is no receipt."""
        try:
            statement = json.loads(self.payload)
            known = (self.payload_type, statement["predicateType"]) == (
                PAYLOAD_TYPE,
                PREDICATE_TYPE,
            )
            return dict(statement["predicate"]) if known else None
        except (ValueError, TypeError, LookupError, RecursionError):
            return None

    def is_signed_by(self, key: Ed25519PublicKey) -> bool:
        for _, signature in self.signatures:
            try:
                key.verify(signature, _signed_bytes(self.payload_type, self.payload))
            except InvalidSignature:
                continue
            return True
        return False


def _only_signed_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Any other would say something that nobody signed."""
    fields = dict(pairs)
    known = ({"payloadType", "payload", "signatures"}, {"keyid", "sig"}, {"sig"})
    if len(fields) < len(pairs) or fields.keys() not in known:
        raise ValueError("it has a field that no envelope has")
    return fields


def receipt_in(written: str) -> Receipt:
    """Of an envelope from our own store. Empty if it is damaged."""
    envelope = Envelope.read(written)
    return (envelope.receipt() if envelope else None) or {}


def _signed_bytes(payload_type: str, payload: bytes) -> bytes:
    kind = payload_type.encode(errors="replace")
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def _decoded(written: str) -> bytes:
    return base64.b64decode(written.replace("-", "+").replace("_", "/"), validate=True)
