"""One function for each thing that a user can do, whichever front end they come through.

Each takes a `Context`, checks its actor's role, and returns a typed result. Long work is a job.
A module is imported on first use, so that a command loads only what it needs.
"""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.services import (
        alerts,
        comparisons,
        drafts,
        drift,
        due,
        erasure,
        failures,
        rescoring,
        settings,
        store,
    )
else:
    __getattr__ = modules_of(__name__)
