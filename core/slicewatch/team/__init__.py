"""One server for a team: what CI sends to it, and what CI and a checkout take from it."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.team import api, server
else:
    __getattr__ = modules_of(__name__)
