"""From failures to a better golden set. Nothing here decides a verdict."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.curation import api, drafts, failing, rescoring, text
else:
    __getattr__ = modules_of(__name__)
