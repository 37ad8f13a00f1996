"""When jobs are started unasked."""

from slicewatch.monitoring import schedules
from slicewatch.monitoring.schedules import USUAL_TIMES as USUAL_TIMES
from slicewatch.services.context import (
    reads,
    writes,
)

every = writes(schedules.every)
last_calibrations = reads(schedules.last_calibrations)
save = writes(schedules.save)
switch = writes(schedules.switch)
remove = writes(schedules.remove)
name_of = schedules.name_of
