"""Judges' versions and their calibrations."""

from pathlib import Path

from pydantic import ValidationError
from sqlalchemy.orm import defer
from sqlmodel import col, select

from slicewatch.model.actor import reads
from slicewatch.model.judge import JudgeSpec
from slicewatch.model.spec import first_problem, storable
from slicewatch.store import audit_log
from slicewatch.store.database import Store
from slicewatch.store.schema.judges import CalibrationRow, JudgeRow


def register(store: Store, name: str, spec: JudgeSpec, sha: str, folder: Path, origin: str) -> None:
    """Makes this the name's current version."""
    new = JudgeRow(name=name, sha=sha, spec=storable(spec), folder=str(folder), origin=origin)
    query = select(JudgeRow).where(JudgeRow.name == name).order_by(col(JudgeRow.id).desc())
    with store.writing("admin" if origin == "edit" else "anyone") as session:
        last = session.exec(query).first()
        same = last and (last.sha, last.spec, last.folder) == (new.sha, new.spec, new.folder)
        if not (same and last and origin in ("suite", last.origin)):
            session.add(new)


def versions(store: Store) -> list[JudgeRow]:
    """Oldest first, without any that can't be read. `unreadable` names those."""
    return [row for row in _rows(store) if not _flaw_of(row)]


def unreadable(store: Store) -> dict[str, str]:
    """The flaw of each judge whose latest version has one."""
    latest = {row.name: row for row in _rows(store)}
    return {name: flaw for name, row in latest.items() if (flaw := _flaw_of(row))}


def _rows(store: Store) -> list[JudgeRow]:
    return store.rows(select(JudgeRow).order_by(col(JudgeRow.id)))


def _flaw_of(row: JudgeRow) -> str | None:
    try:
        JudgeSpec.model_validate(row.spec)
    except ValidationError as error:
        return first_problem(error)[1]
    return None


@reads
def edited(store: Store) -> dict[str, JudgeSpec]:
    """The judges that were written in the browser or by a command, which any suite may name."""
    written = (row for row in versions(store) if row.origin == "edit")
    return {row.name: JudgeSpec.model_validate(row.spec) for row in written}


def add_calibration(store: Store, row: CalibrationRow, alert: str, *, is_in_use: bool) -> None:
    """Retiring a version that is in use opens an alert, and trusting one resolves that."""
    from slicewatch.store import alerts  # its tables would slow the start of every run

    cause = f"retired {row.judge} {row.dimension}"
    with store.writing() as session:
        session.add(row)
        said = f"{row.state.capitalize()} for {row.dimension}. {row.document['reasons'][0]}"
        audit_log.append(session, "calibration", None, row.judge, f"{said} ({row.id})")
        if row.state == "retired":
            audit_log.append(session, "retirement", None, row.judge, alert)
        if row.state == "retired" and is_in_use:
            alerts.raise_in(session, cause, alert)
        if row.state == "trusted" and is_in_use:
            alerts.resolve_in(session, cause)


def calibrations(
    store: Store, *, judge: str | None = None, sha: str | None = None, whole: bool = True
) -> list[CalibrationRow]:
    """Newest first. Unless `whole`, they have no document."""
    query = select(CalibrationRow).order_by(col(CalibrationRow.created_at).desc())
    if not whole:
        query = query.options(defer(CalibrationRow.document))  # type: ignore[arg-type]
    if judge is not None:
        query = query.where(CalibrationRow.judge == judge)
    if sha is not None:
        query = query.where(CalibrationRow.judge_sha == sha)
    return store.rows(query)
