"""What is tested, a class for each kind, and calling users' code here or on a cluster."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.targets import cluster
else:
    __getattr__ = modules_of(__name__)
