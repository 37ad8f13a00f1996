"""Alerts, and the channels that they go to."""

from slicewatch.monitoring import causes, channels, delivery
from slicewatch.monitoring.causes import PAGES as PAGES
from slicewatch.monitoring.channels import KINDS as KINDS
from slicewatch.services.context import (
    Context,
    reads,
    writes,
)
from slicewatch.store import alerts

open_alerts = reads(alerts.open_alerts)
undelivered = reads(alerts.undelivered)
every_channel = writes(alerts.channels)
save_channel = writes(channels.save)
send_test = writes(channels.send_test)
dismiss = writes(causes.dismiss)
deliver = writes(delivery.deliver)


@writes
def remove_channel(ctx: Context, name: str) -> None:
    alerts.remove_channel(ctx, channels.find(ctx, name).name)
