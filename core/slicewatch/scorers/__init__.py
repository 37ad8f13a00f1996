"""What gives an answer a score, a class for each kind, and which of them grade a case."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.scorers import grading
else:
    __getattr__ = modules_of(__name__)
