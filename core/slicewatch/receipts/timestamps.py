"""Anchors outside the store: RFC 3161 timestamps, and the address where receipts are published."""

import hashlib
from datetime import datetime

import httpx
import rfc3161_client as rfc3161
from asn1crypto import tsp
from cryptography import x509

from slicewatch.model.actor import reads, writes
from slicewatch.model.environment import Address
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.spec import Spec, checked
from slicewatch.providers import network
from slicewatch.store import receipts, settings
from slicewatch.store.database import Store

_TIMEOUT_SECONDS = 20


class Anchors(Spec):
    address: Address | None = None
    authority: Address | None = None


@reads
def anchors(store: Store) -> Anchors:
    return Anchors(
        address=settings.get(store, settings.RECEIPT_ADDRESS),
        authority=settings.get(store, settings.TIMESTAMP_AUTHORITY),
    )


@writes
def set_anchors(store: Store, address: str | None, authority: str | None) -> Anchors:
    """What is None stays as it was, and an empty text unsets it."""
    given = {"address": address, "authority": authority}
    changes = {name: value.strip() or None for name, value in given.items() if value is not None}
    new = checked(Anchors, **anchors(store).document() | changes)
    settings.put(store, settings.RECEIPT_ADDRESS, new.address)
    settings.put(store, settings.TIMESTAMP_AUTHORITY, new.authority)
    return new


@writes
def stamp(store: Store, release: str, authority: str | None = None) -> datetime:
    """The authority is sent the envelope's hash, and nothing else. A first timestamp stays."""
    row = receipts.get(store, release)
    if row.timestamp:
        return _decoded(row.timestamp).tst_info.gen_time
    address = checked(Anchors, authority=authority).authority or anchors(store).authority
    if address is None:
        raise InputError(
            "Name a timestamp authority, or save one in Settings.",
            remedy("give", option="authority"),
        )
    envelope = row.envelope.encode()
    builder = rfc3161.TimestampRequestBuilder().data(envelope)
    request = builder.hash_algorithm(rfc3161.HashAlgorithm.SHA256).build()
    try:
        reply = httpx.post(
            address,
            content=request.as_bytes(),
            headers={"Content-Type": "application/timestamp-query"},
            timeout=_TIMEOUT_SECONDS,
            **network.for_httpx(address),
        ).raise_for_status()
        granted = _decoded(reply.content).tst_info
        if granted.nonce != request.nonce or not _covers(granted, envelope):
            raise ValueError("it answered another request")
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise InputError(
            f"{address} gave no timestamp ({type(error).__name__}). Check that it is an RFC 3161 "
            "authority, and running."
        ) from None
    receipts.set_timestamp(store, release, reply.content)
    return granted.gen_time


def read_certificates(name: str, content: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(content)
    except ValueError:
        raise InputError(f"{name}: give the authority's root certificate as PEM.") from None


def stamped_at(token: bytes, envelope: bytes, roots: list[x509.Certificate]) -> datetime | None:
    """None if it is not this envelope's, or not the authority's. No root checks no signature."""
    try:
        reply = _decoded(token)
        if roots:
            rfc3161.VerifierBuilder(roots=roots).build().verify_message(reply, envelope)
        return reply.tst_info.gen_time if _covers(reply.tst_info, envelope) else None
    except (ValueError, rfc3161.VerificationError):
        return None


def _decoded(token: bytes) -> rfc3161.TimeStampResponse:
    """Many authorities list their certificates in no order, which the strict reader refuses.

    The signature does not cover that list.
    """
    try:
        reply = tsp.TimeStampResp.load(token)
        signed = reply["time_stamp_token"]["content"]
        signed["certificates"] = sorted(signed["certificates"] or (), key=lambda each: each.dump())
        return rfc3161.decode_timestamp_response(reply.dump())
    except (LookupError, TypeError):
        raise ValueError("it is no timestamp") from None


def _covers(granted: rfc3161.TimeStampTokenInfo, envelope: bytes) -> bool:
    return granted.message_imprint.message == hashlib.sha256(envelope).digest()
