"""A receipt as an in-toto Statement in a DSSE envelope."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from slicewatch.model.hashing import Version, digest
from slicewatch.receipts.keys import key_id

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:slicewatch:receipt:v1"
OVERRIDE_TYPE = "application/vnd.slicewatch.override+json"
Receipt = dict[str, Any]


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
            found = json.loads(written)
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


def receipt_in(written: str) -> Receipt:
    """Of an envelope from our own store. Empty if it is damaged."""
    envelope = Envelope.read(written)
    return (envelope.receipt() if envelope else None) or {}


def _signed_bytes(payload_type: str, payload: bytes) -> bytes:
    kind = payload_type.encode(errors="replace")
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def _decoded(written: str) -> bytes:
    return base64.b64decode(written.replace("-", "+").replace("_", "/"), validate=True)
