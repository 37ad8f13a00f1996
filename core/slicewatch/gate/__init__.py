"""A release from its first call to its record: layers, redraws, replay and explanation."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.gate import api, thresholds
else:
    __getattr__ = modules_of(__name__)
