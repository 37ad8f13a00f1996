"""Alerts, the channels that they go to, and each delivery. An alert is stored before it is sent."""

from typing import Any

from sqlmodel import Session, col, delete, select, update

from slicewatch.clock import now
from slicewatch.model.actor import reads, writes
from slicewatch.store import audit_log
from slicewatch.store.database import Store
from slicewatch.store.schema.server import AlertRow, ChannelRow, DeliveryRow

_OPEN = select(AlertRow).where(col(AlertRow.resolved_at).is_(None)).order_by(col(AlertRow.id))


def raise_in(session: Session, cause: str, message: str) -> None:
    """While one with this cause is open, nothing more is sent."""
    if session.exec(_OPEN.where(AlertRow.cause == cause)).first() is None:
        session.add(alert := AlertRow(cause=cause, message=message))
        session.flush()
        for channel in session.exec(select(ChannelRow.name)).all():
            session.add(DeliveryRow(alert=alert.id, channel=channel, event="trigger"))


def resolve_in(session: Session, cause: str) -> None:
    for alert in session.exec(_OPEN.where(AlertRow.cause == cause)).all():
        alert.resolved_at = now()
        told = select(DeliveryRow.channel).where(DeliveryRow.alert == alert.id)
        for channel in session.exec(told).all():
            session.add(DeliveryRow(alert=alert.id, channel=channel, event="resolve"))


def settle(store: Store, cause: str, message: str | None) -> None:
    """Opens the alert, or without a message resolves it."""
    if (message is not None) != any(each.cause == cause for each in open_alerts(store)):
        with store.writing() as session:
            resolve_in(session, cause) if message is None else raise_in(session, cause, message)


@reads
def open_alerts(store: Store) -> list[AlertRow]:
    return store.rows(_OPEN)


@reads
def undelivered(store: Store) -> list[tuple[DeliveryRow, AlertRow]]:
    """Oldest first."""
    query = select(DeliveryRow, AlertRow).join(AlertRow).order_by(col(DeliveryRow.id))
    return store.rows(query.where(col(DeliveryRow.delivered_at).is_(None)))


def change_delivery(store: Store, delivery: int | None, **values: Any) -> None:
    with store.writing() as session:
        session.exec(update(DeliveryRow).where(col(DeliveryRow.id) == delivery).values(**values))


@writes
def channels(store: Store) -> list[ChannelRow]:
    return store.rows(select(ChannelRow).order_by(ChannelRow.name))


def put_channel(store: Store, channel: ChannelRow) -> None:
    """A new channel hears of what is open, and a changed one gets another try at what failed."""
    with store.writing() as session:
        is_new = session.get(ChannelRow, channel.name) is None
        session.merge(channel)
        audit_log.note_setting(session, "channel", channel.name, "Saved")
        session.flush()
        for alert in session.exec(_OPEN).all() if is_new else ():
            session.add(DeliveryRow(alert=alert.id, channel=channel.name, event="trigger"))
        own = update(DeliveryRow).where(col(DeliveryRow.channel) == channel.name)
        session.exec(own.values(next_try=now()))


def remove_channel(store: Store, name: str) -> None:
    with store.writing() as session:
        session.exec(delete(DeliveryRow).where(col(DeliveryRow.channel) == name))
        session.exec(delete(ChannelRow).where(col(ChannelRow.name) == name))
        audit_log.note_setting(session, "channel", name, "Removed")
