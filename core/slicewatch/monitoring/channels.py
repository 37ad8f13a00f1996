"""Where alerts go, and what each kind of place is sent. Addresses and keys are stored sealed."""

import hashlib
import hmac
import html
import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx

from slicewatch.model.actor import writes
from slicewatch.model.errors import InputError, NotFound
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import clip, one_line, suggest
from slicewatch.model.run import JSON_FORMAT
from slicewatch.providers import network
from slicewatch.providers.failures import redact
from slicewatch.store import alerts, vault
from slicewatch.store.database import Store
from slicewatch.store.schema.server import AlertRow, ChannelRow

KINDS = {"pagerduty": "PagerDuty", "slack": "Slack", "webhook": "Webhook"}
PAGERDUTY = "https://events.pagerduty.com/v2/enqueue"
_TIMEOUT_SECONDS = 10
# Slack takes 3,000 characters, and escaping can make five of one.
_SLACK_CHARACTERS, _PAGERDUTY_CHARACTERS = 580, 1_024


@dataclass(frozen=True)
class Failure:
    said: str
    #: False if the same message would be refused again.
    may_pass: bool


@writes
def save(store: Store, name: str, kind: str, address: str = "", key: str = "") -> ChannelRow:
    """`key` is PagerDuty's routing key, or the secret that signs a webhook's body."""
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise InputError("Name the channel with up to 60 letters, digits or hyphens.")
    if kind not in KINDS:
        raise InputError(f'Unknown kind of channel "{kind}". {suggest(kind, KINDS, "Kinds")}')
    address, key = address.strip() or (PAGERDUTY if kind == "pagerduty" else ""), key.strip()
    try:
        parsed = httpx.URL(address)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError("Give the channel's full address, starting with https://.")
    if kind == "pagerduty" and not key:
        raise InputError("PagerDuty needs the routing key of an Events API v2 integration.")
    host = urlsplit(address).netloc.rpartition("@")[2]
    sealed = vault.seal(json.dumps({"address": address, "key": key}), host)
    row = ChannelRow(name=name, kind=kind, host=host, sealed=sealed)
    alerts.put_channel(store, row)
    return row


def find(store: Store, name: str) -> ChannelRow:
    known = {row.name: row for row in alerts.channels(store)}
    if name not in known:
        raise NotFound(f'There is no channel "{name}". {suggest(name, known, "Channels")}')
    return known[name]


@writes
def send_test(store: Store, name: str) -> None:
    """PagerDuty's test is resolved at once, so that it leaves no incident open."""
    store.actor.require("admin")
    channel = find(store, name)
    alert = AlertRow(cause="test", message="This is a test from Slicewatch. Nothing is wrong.")
    for event in ("trigger", "resolve") if channel.kind == "pagerduty" else ("trigger",):
        if failure := send(channel, alert, event):
            raise InputError(f'"{name}" did not take the test: {failure.said}')


def send(channel: ChannelRow, alert: AlertRow, event: str) -> Failure | None:
    try:
        secret = json.loads(vault.unseal(channel.sealed, channel.host))
    except InputError as error:
        return Failure(str(error), may_pass=True)
    address, key = secret["address"], secret["key"]
    body = json.dumps(_message(channel.kind, alert, event, key)).encode()
    headers = {"Content-Type": "application/json"}
    if channel.kind == "webhook" and key:
        signature = hmac.new(key.encode(), body, hashlib.sha256).hexdigest()
        headers["X-Slicewatch-Signature"] = f"sha256={signature}"
    try:
        reply = httpx.post(
            address,
            content=body,
            headers=headers,
            timeout=_TIMEOUT_SECONDS,
            **network.for_httpx(address),
        )
    except httpx.HTTPError as error:
        return Failure(f"no answer from {channel.host} ({type(error).__name__}).", may_pass=True)
    if reply.is_success:
        return None
    said = one_line(redact(reply.text, [key, address, urlsplit(address).path]), 200)
    may_pass = reply.status_code in (408, 429) or reply.is_server_error
    advice = "" if may_pass else " Check its address and key, and save it again."
    return Failure(f"HTTP {reply.status_code} {said}".strip() + f".{advice}", may_pass)


def _message(kind: str, alert: AlertRow, event: str, key: str) -> dict[str, Any]:
    same = "slicewatch-" + digest([alert.cause, alert.created_at.isoformat()])[:32]
    cause = alert.cause.partition(" ")[0]
    if kind == "pagerduty":
        summary = clip(alert.message, _PAGERDUTY_CHARACTERS)
        severity = "warning" if cause in ("backfill", "stale") else "error"
        payload = {"summary": summary, "source": "slicewatch", "severity": severity, "class": cause}
        return {"routing_key": key, "event_action": event, "dedup_key": same, "payload": payload}
    if kind == "slack":
        text = ("Resolved: " if event == "resolve" else "") + alert.message
        escaped = html.escape(clip(text, _SLACK_CHARACTERS), quote=False)
        section = {"type": "section", "text": {"type": "plain_text", "text": escaped}}
        return {"text": escaped, "mrkdwn": False, "unfurl_links": False, "blocks": [section]}
    return {
        "format": JSON_FORMAT,
        "event": event,
        "dedup_key": same,
        "kind": cause,
        "message": alert.message,
        "created_at": alert.created_at.isoformat(),
    }
