"""One target over a suite: planning, sampling and scoring it, and reading it back."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.runs import api, browse, case_grid
else:
    __getattr__ = modules_of(__name__)
