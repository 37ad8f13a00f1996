"""Run rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, func, type_coerce
from sqlmodel import col, select, update

from slicewatch.clock import now
from slicewatch.model.actor import Need, reads
from slicewatch.model.errors import InputError, NotFound, remedy
from slicewatch.model.hashing import Version
from slicewatch.model.phrases import one_line
from slicewatch.model.run import ANYWHERE, EVERY_BRANCH, MAIN_LINE, Git, GitFilter, ReserveRole
from slicewatch.store import versions
from slicewatch.store.bulk import Values, insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import JobRow, RunRow, SampleRow, ScoreRow

_GOLDEN = select(RunRow).where(RunRow.kind == "golden")


def create(
    store: Store,
    run: RunRow,
    documents: Iterable[Version],
    samples: Sequence[Values] = (),
    scores: Sequence[Values] = (),
    job: JobRow | None = None,
) -> None:
    with store.writing() as session:
        session.add_all(filter(None, [job]))
        versions.add(session, documents)
        session.add(run)
        session.flush()
        insert_new(session, SampleRow, samples)
        insert_new(session, ScoreRow, scores)


def find(store: Store, run: str) -> RunRow | None:
    return store.row(RunRow, run)


def get(store: Store, run: str) -> RunRow:
    if row := find(store, run):
        return row
    raise NotFound(
        f'There is no run "{one_line(run, 60)}" in {store.location}.', remedy("see", command="runs")
    )


def with_answers(store: Store, run: str) -> RunRow:
    """For whatever would score a run's answers, or add to them."""
    if (row := get(store, run)).pruned_at:
        raise InputError(
            f"The answers of {run} were pruned on {row.pruned_at:%Y-%m-%d}, and only its scores "
            "are left. Choose a later run, or run the target again."
        )
    return row


@reads
def is_published(store: Store, run: str) -> bool:
    """Whether it was drawn and decided in CI, so that only its job can decide it again."""
    return bool(get(store, run).plan.published)


def newest_first(
    store: Store, suite: str | None = None, limit: int | None = None, at: GitFilter = ANYWHERE
) -> list[RunRow]:
    query = _GOLDEN.where(*made(at)).order_by(col(RunRow.created_at).desc()).limit(limit)
    return store.rows(query.where(RunRow.suite == suite) if suite else query)


def git_columns(git: Git | None) -> dict[str, Any]:
    if git is None:
        return {}
    at = {"git_commit": git.commit, "git_branch": git.branch}
    return at | {"git_dirty": git.dirty, "main_line": git.main_line}


def made(at: GitFilter) -> list[Any]:
    """Conditions on a run's row."""
    commit = col(RunRow.git_commit).startswith(at.commit.lower(), autoescape=True)
    branch = col(RunRow.main_line) if at.branch == MAIN_LINE else RunRow.git_branch == at.branch
    return [branch] * (at.branch != EVERY_BRANCH) + [commit] * bool(at.commit)


@reads
def side_branches(store: Store, suite: str) -> list[str]:
    """The latest first."""
    query = select(RunRow.git_branch).where(RunRow.suite == suite, ~col(RunRow.main_line))
    query = query.group_by(col(RunRow.git_branch)).order_by(func.max(RunRow.created_at).desc())
    with store.reading() as session:
        return list(filter(None, session.exec(query)))


@reads
def has_commits(store: Store, suite: str) -> bool:
    query = select(RunRow.id).where(RunRow.suite == suite, col(RunRow.git_commit).is_not(None))
    return store.first(query.limit(1)) is not None


def explaining(store: Store, release: str) -> list[RunRow]:
    """Oldest first."""
    query = select(RunRow).where(
        RunRow.kind == "explain", type_coerce(RunRow.plan, JSON)["explains"].as_string() == release
    )
    return store.rows(query.order_by(col(RunRow.created_at)))


def imported(store: Store) -> list[str]:
    query = select(RunRow.id).where(type_coerce(RunRow.plan, JSON)["imported"].as_string() != "")
    return store.rows(query)


def has_finished(store: Store, suite: str, kind: str) -> bool:
    same = RunRow.suite == suite, RunRow.kind == kind, RunRow.status == "finished"
    return store.first(select(RunRow.id).where(*same).limit(1)) is not None


def since(store: Store, moment: datetime) -> list[RunRow]:
    """Oldest first."""
    query = _GOLDEN.where(RunRow.created_at >= moment).order_by(col(RunRow.created_at))
    return store.rows(query)


def change(store: Store, run: str, need: Need = "admin", /, **values: Any) -> None:
    with store.writing(need) as session:
        statement = update(RunRow).where(col(RunRow.id) == run)
        session.connection().execute(statement, {"changed_at": now(), **values})


def name_reserve(store: Store, run: str, role: ReserveRole, reserve: str) -> None:
    change_plan(store, run, reserves=get(store, run).plan.reserves | {role: reserve})


def change_plan(store: Store, run: str, **changes: Any) -> None:
    change(store, run, plan=replace(get(store, run).plan, **changes))
