"""Asks git about the repository that holds a folder."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from slicewatch._util.package import DATA
from slicewatch.model import limits
from slicewatch.model.run import Git, side_branch_of

_SECONDS = 10
_USUAL_NAMES = ("main", "master", "trunk")
#: CI services check out a commit, and name its branch here. A pull request's comes first.
_BRANCH_VARIABLES = (
    *("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH"),
    *("BUILDKITE_BRANCH", "CIRCLE_BRANCH", "BRANCH_NAME"),
)


def state_of(folder: Path) -> Git | None:
    """None without git, a repository or a commit, and for a folder that git ignores."""
    if folder.is_relative_to(DATA) or not folder.is_dir():  # the demo may lie in our repository
        return None
    if not any((each / ".git").exists() for each in (folder.resolve(), *folder.resolve().parents)):
        return None
    if _ask(folder, "check-ignore", "."):
        return None
    status = _ask(folder, "status", "--porcelain=v2", "--branch", "--untracked-files=no") or ""
    lines = status.splitlines()
    head = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    if head.get("branch.oid", "(initial)") == "(initial)":
        return None
    branch: str | None = head["branch.head"]
    if is_detached := branch == "(detached)":
        branch = next(filter(None, map(os.environ.get, _BRANCH_VARIABLES)), None)
    dirty = any(not line.startswith("# ") for line in lines)
    # A fork's branch may be called main too.
    is_main_line = not (is_detached and pull_request()) and _is_main_line(folder, branch)
    return Git(head["branch.oid"], branch, dirty, is_main_line)


def side_branch(folder: Path) -> str | None:
    return side_branch_of(state_of(folder))


def pull_request() -> int | None:
    """The number of the one that this CI job is for."""
    of_github = re.fullmatch(r"refs/pull/(\d+)/\w+", os.environ.get("GITHUB_REF", ""))
    named = (
        os.environ.get(each, "") for each in ("CI_MERGE_REQUEST_IID", "BUILDKITE_PULL_REQUEST")
    )
    return next(
        (int(e) for e in (of_github[1] if of_github else "", *named) if e.isdecimal()), None
    )


def changed_files(folder: Path, then: Git, now: Git) -> tuple[str, ...] | None:
    """None unless they are known to differ. Empty if this clone lacks a commit."""
    if then.commit == now.commit and (then.dirty or not now.dirty):
        return None
    commits = [then.commit] if now.dirty else [then.commit, now.commit]
    listed = _ask(folder, "diff", "--name-only", "-z", "--no-renames", *commits, "--")
    if listed is None:
        return ()
    return tuple(filter(None, listed.split("\0")))[: limits.CHANGED_FILES] or None


def _is_main_line(folder: Path, branch: str | None) -> bool:
    named = os.environ.get("SLICEWATCH_MAIN_BRANCH") or os.environ.get("CI_DEFAULT_BRANCH")
    named = named or _ask(folder, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    names = [named.removeprefix("origin/")] if named else _USUAL_NAMES
    refs = [f"refs/{place}/{name}" for place in ("heads", "remotes/origin") for name in names]
    if branch is None:
        return bool(_ask(folder, "for-each-ref", "--contains", "HEAD", *refs))
    # A repository with no remote and none of the usual names has no other main line to spare.
    return branch in names or not (named or _ask(folder, "for-each-ref", "refs/remotes", *refs))


def _ask(folder: Path, *arguments: str) -> str | None:
    if not (git := shutil.which("git")):
        return None
    # It takes no lock, and starts no program that the repository's own settings name.
    command = [git, "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            capture_output=True,
            check=True,
            timeout=_SECONDS,
            encoding="utf-8",
            errors="replace",
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
