"""Internal. The one reader and writer for every kind of table."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.disk.tables import read, table
else:
    __getattr__ = modules_of(__name__)
