"""Doing long work: jobs, and planning, sampling and scoring a run."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.execution import rescoring
else:
    __getattr__ = modules_of(__name__)
