"""Long work of any kind: starting, following, cancelling and resuming it, here or in a worker."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.jobs import api, lifecycle, workers
else:
    __getattr__ = modules_of(__name__)
