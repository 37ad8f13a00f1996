"""Better prompts: a search on half of the cases, and a gate on the half that it never saw."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.improve import api
else:
    __getattr__ = modules_of(__name__)
