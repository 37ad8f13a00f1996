"""Sends stored alerts, and tries again until each has arrived."""

import time
from datetime import timedelta

from slicewatch.clock import now
from slicewatch.model.actor import writes
from slicewatch.store import alerts
from slicewatch.store.database import Store
from slicewatch.store.schema.server import AlertRow, ChannelRow, DeliveryRow

#: A hiccup is outwaited at once. After that the pause doubles from a minute to an hour.
_QUICK_PAUSES = (0.0, 0.5, 1.5)
_LONGEST_PAUSE_MINUTES = 60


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
    from slicewatch.monitoring.channels import send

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
