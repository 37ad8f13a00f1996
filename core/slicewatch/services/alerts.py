"""Alerts, and the channels that they go to."""

from slicewatch.context import Context
from slicewatch.model.actor import writes
from slicewatch.monitoring import channels
from slicewatch.store import alerts


@writes
def remove_channel(ctx: Context, name: str) -> None:
    alerts.remove_channel(ctx, channels.find(ctx, name).name)
