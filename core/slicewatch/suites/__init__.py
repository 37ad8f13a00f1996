"""Suites as files and in the store: reading, editing, importing and exporting them."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.suites import (
        api,
        case_import,
        case_table,
        editing,
        export,
        history,
        renaming,
        sources,
        status,
        write_back,
    )
else:
    __getattr__ = modules_of(__name__)
