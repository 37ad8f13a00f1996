"""Audit sets, people's labels, and each judge's versions, calibrations and trust."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.judges import (
        api,
        audit_draw,
        audit_import,
        audit_set,
        audit_table,
        roster,
        text,
    )
else:
    __getattr__ = modules_of(__name__)
