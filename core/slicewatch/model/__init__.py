"""The nouns that several concepts share, typed. It reads and calls nothing."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.model import budget, figures, messages
else:
    __getattr__ = modules_of(__name__)
