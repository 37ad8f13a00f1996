"""Forgetting, pruning and deleting. The queries behind them are in `store.erasure`."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.erasure import api, text
else:
    __getattr__ = modules_of(__name__)
