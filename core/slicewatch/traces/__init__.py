"""Production traffic: importing it, its coverage, and the cases and incidents that come of it."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.traces import (
        api,
        backfill,
        feedback,
        from_an_app,
        importer,
        incidents,
        inference,
        receiver,
        traffic,
    )
else:
    __getattr__ = modules_of(__name__)
