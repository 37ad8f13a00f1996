"""Users' files: bytes, text, tables, their hashes, and the folder for keys."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.disk import attachments, files, tables
else:
    __getattr__ = modules_of(__name__)
