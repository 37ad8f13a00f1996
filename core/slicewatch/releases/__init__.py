"""What was decided: a release in words, the cases behind it, and what people say of it."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.releases import examples, reviews, text
else:
    __getattr__ = modules_of(__name__)
