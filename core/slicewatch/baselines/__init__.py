"""Pinned baselines, their anchors and files, and accepting a suite's edits since the pin."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.baselines import api, pins
else:
    __getattr__ = modules_of(__name__)
