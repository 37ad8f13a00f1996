"""Looking after a store: its health, settings, backups, and who may sign in."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.admin import api
else:
    __getattr__ = modules_of(__name__)
