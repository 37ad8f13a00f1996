"""Narrows a suite's releases to a branch or a commit."""

from collections.abc import Sequence

from pages.parts import address
from slicewatch import store
from slicewatch.context import Context
from slicewatch.model.run import EVERY_BRANCH, MAIN_LINE, GitFilter

_NAMES = {MAIN_LINE: "the main line", EVERY_BRANCH: "every branch"}


def choose(ctx: Context, suite: str, default: str, clears: Sequence[str]) -> GitFilter:
    """A suite that was never run in a repository gets no fields."""
    if not store.runs.has_commits(ctx, suite):
        return GitFilter(default)
    branch = address.select(
        "Branch",
        "branch",
        [*_NAMES, *store.runs.side_branches(ctx, suite)],
        default=default,
        show=lambda name: _NAMES.get(name, name),
        clears=clears,
        width=170,
    )
    return GitFilter(branch, address.search("Commit", "commit", "any", clears, width=110).strip())
