"""Where in a repository's history a run was made."""

from dataclasses import dataclass

#: As a branch to filter by, these mean the main line and every branch.
MAIN_LINE, EVERY_BRANCH = ":main", ":all"


@dataclass(frozen=True)
class Git:
    commit: str
    #: None for a detached head that no CI service names.
    branch: str | None
    #: True if a tracked file differs from the commit.
    dirty: bool
    #: On the repository's default branch, or on a commit that it holds.
    main_line: bool = True

    @property
    def label(self) -> str:
        return place(self.branch, self.commit) + ", with uncommitted changes" * self.dirty


@dataclass(frozen=True)
class GitFilter:
    branch: str = EVERY_BRANCH
    #: Its first characters are enough.
    commit: str = ""


ANYWHERE, ON_THE_MAIN_LINE = GitFilter(), GitFilter(MAIN_LINE)


def place(branch: str | None, commit: str | None) -> str:
    return " @ ".join(filter(None, [branch, (commit or "")[:8]]))
