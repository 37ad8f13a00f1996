"""Alerts: what opens and resolves one, where it goes, and trying until it has arrived.

A retirement opens its own, as it is stored. Addresses and keys are stored sealed.
"""

import hashlib
import hmac
import html
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import httpx

from slicewatch.clock import now
from slicewatch.judges import roster
from slicewatch.model.actor import writes
from slicewatch.model.errors import InputError, NotFound, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import clip, one_line, suggest
from slicewatch.model.redaction import redact
from slicewatch.model.release import Release
from slicewatch.model.run import JSON_FORMAT, MAIN_LINE
from slicewatch.monitoring import watch
from slicewatch.providers import network
from slicewatch.store import alerts, live, standing, suites, vault
from slicewatch.store.database import Store
from slicewatch.store.schema.server import AlertRow, ChannelRow, DeliveryRow
from slicewatch.traces.traffic import Coverage, coverage

KINDS = {"pagerduty": "PagerDuty", "slack": "Slack", "webhook": "Webhook"}
PAGERDUTY = "https://events.pagerduty.com/v2/enqueue"
_TIMEOUT_SECONDS = 10
# Slack takes 3,000 characters, and escaping can make five of one.
_SLACK_CHARACTERS, _PAGERDUTY_CHARACTERS = 580, 1_024
#: A hiccup is outwaited at once. After that the pause doubles from a minute to an hour.
_QUICK_PAUSES = (0.0, 0.5, 1.5)
_LONGEST_PAUSE_MINUTES = 60
#: The page on which each kind of alert is mended. A cause starts with its kind.
PAGES = {
    "retired": "calibration",
    "stale": "calibration",
    "gate": "releases",
    "backfill": "traces",
    "job": "settings",
    "fall": "traces",
    "live": "traces",
}


@dataclass(frozen=True)
class Failure:
    said: str
    #: False if the same message would be refused again.
    may_pass: bool


@writes
def save_channel(
    store: Store, name: str, kind: str, address: str = "", key: str = ""
) -> ChannelRow:
    """`key` is PagerDuty's routing key, or the secret that signs a webhook's body.

    Left empty, it stays as it is, unless the channel moves to another host.
    """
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
    for old in (each for each in alerts.channels(store) if (each.name, each.host) == (name, host)):
        with suppress(InputError):  # saving it anew is the way out when the master key is lost
            key = key or json.loads(vault.unseal(old.sealed, host))["key"] * (old.kind == kind)
    sealed = vault.seal(json.dumps({"address": address, "key": key}), host)
    row = ChannelRow(name=name, kind=kind, host=host, sealed=sealed)
    alerts.put_channel(store, row)
    return row


def find_channel(store: Store, name: str) -> ChannelRow:
    known = {row.name: row for row in alerts.channels(store)}
    if name not in known:
        raise NotFound(f'There is no channel "{name}". {suggest(name, known, "Channels")}')
    return known[name]


@writes
def send_test(store: Store, name: str) -> None:
    """PagerDuty's test is resolved at once, so that it leaves no incident open."""
    store.actor.require("admin")
    channel = find_channel(store, name)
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


@writes
def deliver(store: Store) -> int:
    """Returns how many are still undelivered."""
    if not alerts.undelivered(store):
        return 0
    with store.lock("alerts") as alone:
        if alone:
            _send_due(store)
    return len(alerts.undelivered(store))


def _send_due(store: Store) -> None:
    known = {row.name: row for row in alerts.channels(store)}
    down: set[str] = set()
    untold: set[tuple[int | None, str]] = set()
    for delivery, alert in alerts.undelivered(store):
        is_due = delivery.next_try is not None and delivery.next_try <= now()
        # A resolve never overtakes its trigger.
        if not is_due or delivery.channel in down or (alert.id, delivery.channel) in untold:
            untold.add((alert.id, delivery.channel))
        elif not _send(store, known[delivery.channel], delivery, alert):
            down.add(delivery.channel)


def _send(store: Store, channel: ChannelRow, delivery: DeliveryRow, alert: AlertRow) -> bool:

    attempts = delivery.attempts
    for pause in _QUICK_PAUSES if not attempts else (0,):
        time.sleep(pause)
        failure, attempts = send(channel, alert, delivery.event), attempts + 1
        if failure is None:
            alerts.change_delivery(store, delivery.id, attempts=attempts, delivered_at=now())
            return True
        if not failure.may_pass:
            break
    assert failure
    minutes = min(_LONGEST_PAUSE_MINUTES, 2 ** max(0, attempts - len(_QUICK_PAUSES)))
    next_try = now() + timedelta(minutes=minutes) if failure.may_pass else None
    alerts.change_delivery(
        store, delivery.id, attempts=attempts, next_try=next_try, error=failure.said
    )
    return False


def after_scheduled_gate(store: Store, release: Release) -> None:
    """A gate on a branch has alerts of its own, and so neither opens nor ends the main line's."""
    git, target = release.git, release.candidate.target
    aside = [git.branch or "a detached head"] if git and not git.main_line else []
    if release.verdict == "pass":
        return standing.resolve_alerts(store)
    said = f"The scheduled gate of {release.suite} stopped {' on '.join([target, *aside])}. "
    cause = "gate " + json.dumps([release.suite, target, *aside])
    was_held = (
        each.message.startswith(said + "Held")
        for each in alerts.open_alerts(store)
        if each.cause == cause
    )
    if release.verdict == "block" and any(was_held):  # that is news, though an alert is open
        cause = "gate " + json.dumps([release.suite, target, *(aside or [MAIN_LINE]), "block"])
    return alerts.settle(store, cause, f"{said}{release.headline} ({release.release})")


def after_coverage_check(store: Store, found: Coverage) -> None:
    due = f"{found.suite}: {found.headline}" if found.due else None
    alerts.settle(store, f"backfill {found.suite}", due)


def review(store: Store) -> None:
    """Opens an alert for each stale judge, and resolves those whose cause has cleared."""
    for name, versions in roster.versions(store).items():
        stale = roster.trust_in(store, versions[-1].sha).state == "stale"
        said = f'The judge "{name}" is stale, so its gates hold. Calibrate it again.'
        alerts.settle(store, f"stale {name}", said if stale else None)
    for alert in alerts.open_alerts(store):
        kind, _, subject = alert.cause.partition(" ")
        if kind == "backfill":
            after_coverage_check(store, coverage(store, suites.current(store, subject)))
    standing.resolve_alerts(store)


@writes
def dismiss(store: Store, number: int) -> None:
    """For a cause that won't clear by itself, such as a retired judge that nothing uses."""
    known = {alert.id: alert.cause for alert in alerts.open_alerts(store)}
    if number not in known:
        raise NotFound(f"Alert {number} is not open.", remedy("see", command="alerts list"))
    kind, _, first = known[number].partition(" ")
    if kind == "fall":  # or it would only open again
        suite = suites.current(store, live.get_fall(store, first).suite)
        for fall in (each for each in live.falls_of(store, suite.name) if each.first == first):
            watch.accept(store, suite, fall.id)
    alerts.settle(store, known[number], None)
