"""Choosing among candidates: drawing them side by side, judging pairs, and ranking them."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.compare import api, ranking
else:
    __getattr__ = modules_of(__name__)
