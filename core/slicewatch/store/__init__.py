"""The database: schema, migrations and queries. No other package speaks SQL."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.store import (
        alerts,
        attachments,
        audit_log,
        audit_sets,
        backups,
        caches,
        comparisons,
        curation,
        judges,
        live,
        providers,
        releases,
        reviews,
        runs,
        samples,
        settings,
        standing,
        suites,
        tokens,
        traces,
    )
else:
    __getattr__ = modules_of(__name__)
