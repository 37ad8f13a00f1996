"""Baselines and releases."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import select as select_columns
from sqlmodel import Session, col, select

from slicewatch.disk.git import side_branch
from slicewatch.model.actor import reads
from slicewatch.model.errors import NotFound, remedy
from slicewatch.model.phrases import one_line
from slicewatch.model.release import Release, as_decided
from slicewatch.model.run import ANYWHERE, IN_GIT, GitFilter
from slicewatch.store import audit_log, cells, runs
from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.runs import made
from slicewatch.store.schema.releases import BaselineRow, CellRow, ReleaseRow
from slicewatch.store.schema.runs import RunRow
from slicewatch.store.schema.suites import SuiteRow

_ELSEWHERE: dict[str, Any] = {
    "git_branch": RunRow.git_branch,
    "git_commit": RunRow.git_commit,
    "target": RunRow.target,
    "run_at": RunRow.created_at,
}


class ReleaseLine(NamedTuple):
    """A release without its document."""

    id: str
    suite: str
    baseline_run: str
    candidate_run: str
    verdict: str
    headline: str
    created_at: datetime
    layer: str
    git_branch: str | None
    git_commit: str | None
    target: str
    run_at: datetime


_LINES = select_columns(
    *(
        _ELSEWHERE[name] if name in _ELSEWHERE else getattr(ReleaseRow, name)
        for name in ReleaseLine._fields
    )
).join(RunRow, col(RunRow.id) == ReleaseRow.candidate_run)


def pin(store: Store, suite: str, run: str, release: str | None = None) -> None:
    drawn = runs.get(store, run)
    own = None if drawn.plan.is_foreign else side_branch(Path(drawn.folder))
    # A branch's release is promoted for the main line, unless that is done on the branch.
    is_on_it = own and (release is None or side_branch(Path.cwd()) == own)
    branch = own if is_on_it else side_branch(_folder_of(store, suite))
    with store.writing() as session:
        session.add(BaselineRow(suite=suite, run=run, release=release, branch=branch))
        said = f"Pinned as the baseline of {suite}" + f" on {branch}" * bool(branch)
        promoted = f", promoted from {release}" if release else ""
        audit_log.append(session, "pin", suite, run, said + promoted)


def every_pin(store: Store, suite: str) -> list[BaselineRow]:
    """Of all branches, newest first."""
    query = select(BaselineRow).where(BaselineRow.suite == suite)
    return store.rows(query.order_by(col(BaselineRow.id).desc()))


def pins(store: Store, suite: str, folder: Path | None = None) -> list[BaselineRow]:
    """The main line's, and those of the branch that the suite's folder is on. Newest first."""
    found = every_pin(store, suite)
    has_branches = any(each.branch for each in found)  # asking git takes time
    here = side_branch(folder or _folder_of(store, suite)) if has_branches else None
    return [each for each in found if each.branch in (None, here)]


@reads
def pinned_run(store: Store, suite: str, folder: Path | None = None) -> str | None:
    return next((each.run for each in pins(store, suite, folder)), None)


def _folder_of(store: Store, suite: str) -> Path:
    """That of its file, or else of its latest run."""
    if (row := store.first(select(SuiteRow).where(SuiteRow.name == suite))) and row.path:
        return Path(row.path) if row.path == IN_GIT else Path(row.path).parent
    query = select(RunRow.folder).where(RunRow.suite == suite)
    return Path(store.first(query.order_by(col(RunRow.created_at).desc()).limit(1)) or ".")


def add(session: Session, release: ReleaseRow) -> None:
    session.add(release)
    session.flush()
    insert_new(session, CellRow, cells.rows_of(release.document))


def verdicts(store: Store) -> dict[str, set[str]]:
    """Each release's verdict in both places that hold it."""
    inner = col(ReleaseRow.document)["verdict"].as_string()
    rows = store.rows(select(ReleaseRow.id, ReleaseRow.verdict, inner))
    return {release: {*said} for release, *said in rows}


def find(store: Store, release: str) -> ReleaseRow | None:
    return store.row(ReleaseRow, release)


def get(store: Store, release: str) -> ReleaseRow:
    if row := find(store, release):
        return row
    raise NotFound(
        f'There is no release "{one_line(release, 60)}" in {store.location}.',
        remedy("see", command="releases"),
    )


def decided(store: Store, release: str) -> Release:
    """Without what people have said of it since."""
    return as_decided(get(store, release).document)


@reads
def newest_first(
    store: Store,
    suite: str | None = None,
    candidate_run: str | None = None,
    limit: int | None = None,
    at: GitFilter = ANYWHERE,
) -> list[ReleaseLine]:
    query = _LINES.where(*made(at))
    if suite:
        query = query.where(col(ReleaseRow.suite) == suite)
    if candidate_run:
        query = query.where(col(ReleaseRow.candidate_run) == candidate_run)
    query = query.order_by(col(ReleaseRow.created_at).desc()).limit(limit)
    with store.reading() as session:
        return [ReleaseLine(*row) for row in session.connection().execute(query)]


def latest(
    store: Store, suite: str, layers: Collection[str], at: GitFilter = ANYWHERE
) -> str | None:
    query = _LINES.where(
        col(ReleaseRow.suite) == suite, col(ReleaseRow.layer).in_(layers), *made(at)
    )
    with store.reading() as session:
        found: str | None = session.scalar(
            query.order_by(col(ReleaseRow.created_at).desc()).limit(1)
        )
        return found


def of_manifest(store: Store, suite: str, manifest: dict[str, str]) -> list[ReleaseLine]:
    """Those whose candidate had this manifest, newest first."""
    same = (col(RunRow.manifest)[part].as_string() == sha for part, sha in manifest.items())
    no_tools = [col(RunRow.manifest)["tools"].as_string().is_(None)] * ("tools" not in manifest)
    query = _LINES.where(col(ReleaseRow.suite) == suite, *same, *no_tools)
    with store.reading() as session:
        rows = session.connection().execute(query.order_by(col(ReleaseRow.created_at).desc()))
        return [ReleaseLine(*row) for row in rows]
