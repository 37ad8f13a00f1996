"""Signing a release, bundling its evidence, and verifying or reproducing it."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.receipts import api, bundle, timestamps, verification
else:
    __getattr__ = modules_of(__name__)
