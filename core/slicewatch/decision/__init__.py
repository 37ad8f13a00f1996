"""From scores to cells and a verdict. It is pure: it reads no store and words nothing."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.decision import ranking
else:
    __getattr__ = modules_of(__name__)
