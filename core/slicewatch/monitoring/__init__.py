"""What changed over time, and what runs unattended: drift, schedules, alerts and checks."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.monitoring import (
        alerts,
        api,
        drift,
        follow_up,
        live_view,
        metrics,
        overview,
        regressions,
        schedules,
        watch,
    )
else:
    __getattr__ = modules_of(__name__)
