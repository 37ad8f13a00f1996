"""Incidents. Each is to leave a case in the replay bucket, so that it can't come back unseen."""

import secrets
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from slicewatch.clock import now
from slicewatch.model import limits
from slicewatch.model.actor import reads, writes
from slicewatch.model.case import ALL
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.suite import Suite
from slicewatch.store import suites, traces
from slicewatch.store.database import Store
from slicewatch.store.schema.traces import IncidentRow
from slicewatch.suites.case_table import parse_tag
from slicewatch.suites.editing import edit_checked, with_cases
from slicewatch.traces import traffic

TIME_FOR_A_CASE = timedelta(hours=48)


@dataclass(frozen=True, kw_only=True)
class Incident:
    incident: str
    suite: str
    title: str
    slice: str
    postmortem: str
    trace: str | None
    expected: str
    case: str | None
    created_at: datetime
    #: "covered" once it has a case, "overdue" after 48 hours without one, and "open" until then.
    state: str


def record(
    store: Store,
    suite: Suite,
    title: str,
    slice_name: str = ALL,
    *,
    postmortem: str = "",
    trace: str | None = None,
    expected: str = "",
    replacing: IncidentRow | None = None,
) -> Incident:
    if not 0 < len(title.strip()) <= limits.NAME_CHARACTERS:
        raise InputError(f"Give the incident a title of up to {limits.NAME_CHARACTERS} characters.")
    if max(len(postmortem), len(expected)) > limits.POSTMORTEM_CHARACTERS:
        raise InputError(f"Keep the postmortem to {limits.POSTMORTEM_CHARACTERS:,} characters.")
    tags, trace = _tags(slice_name), (trace or "").strip()
    if trace and not (replacing and trace == replacing.trace):  # that one may have expired since
        trace = traffic.get(store, suite.name, trace).id
    row = IncidentRow(
        id=f"inc-{secrets.token_hex(4)}",
        suite=suite.name,
        title=title.strip(),
        slice=next((f"{key}={values[0]}" for key, values in tags.items()), ALL),
        postmortem=postmortem,
        trace=trace or None,
        expected=expected,
    )
    if replacing:
        row.sqlmodel_update(replacing.model_dump(include={"id", "case_id", "created_at"}))
    traces.put_incident(store, row)
    return _as_incident(row, suite)


@writes
def change(store: Store, /, incident: str, **values: str | None) -> Incident:
    """`values` are the arguments of `record`. What is None or left out stays as it is."""
    old = traces.get_incident(store, incident)
    kept = old.model_dump(include={"title", "postmortem", "trace", "expected"})
    given = {name: value for name, value in values.items() if value is not None}
    whole = kept | {"slice_name": old.slice} | given
    changed = record(store, suites.current(store, old.suite), replacing=old, **whole)

    def follow(suite: Suite) -> Suite:
        """Only in what was changed here, since the case may have been mended on Goldens."""
        if (case := suite.by_id.get(old.id)) is None:
            return suite
        kept = {key: own for key, own in case.tags.items() if key not in _tags(old.slice)}
        new: dict[str, Any] = {"title": changed.title} if changed.title != old.title else {}
        new |= {"expected": changed.expected} if changed.expected not in ("", old.expected) else {}
        if changed.slice != old.slice:
            new["tags"] = dict(sorted((kept | _tags(changed.slice)).items()))
        return with_cases(suite, [replace(case, **new)])

    if changed.case:
        edit_checked(store, old.suite, follow)
    return changed


@writes
def make_case(
    store: Store, incident: str, trace: str | None = None, expected: str = ""
) -> Incident:
    """What production answered is never the expected answer here, since it was wrong."""
    row = traces.get_incident(store, incident)
    if not (trace := (trace or "").strip() or row.trace):
        raise InputError(
            f"{incident} has no trace. Name the one that showed it.", remedy("give", option="trace")
        )
    case = traffic.get(store, row.suite, trace).as_case("replay")
    case = replace(
        case,
        id=row.id,
        title=row.title,
        expected=expected or row.expected or case.expected,
        tags=dict(sorted({**case.tags, **_tags(row.slice)}.items())),
    )
    if suites.current(store, row.suite).definition.objection(case):
        raise InputError(
            "The suite's scorer needs to know the right answer.", remedy("give", option="expected")
        )
    suite = edit_checked(store, row.suite, lambda stored: with_cases(stored, [case]))
    row.sqlmodel_update({"trace": trace, "expected": case.expected, "case_id": case.id})
    traces.put_incident(store, row)
    return _as_incident(row, suite)


@reads
def of_suite(store: Store, suite: Suite) -> list[Incident]:
    """Newest first."""
    return [_as_incident(row, suite) for row in traces.incidents_of(store, suite.name)]


def _as_incident(row: IncidentRow, suite: Suite) -> Incident:
    # A case that was written by hand or in a file counts too, if it has the incident's id.
    covered = any(case.id == row.id for case in (*suite.cases, *suite.archived))
    late = now() - row.created_at > TIME_FOR_A_CASE
    shown: dict[str, Any] = row.model_dump(exclude={"id", "case_id"})
    return Incident(
        incident=row.id,
        case=row.id if covered else None,
        state="covered" if covered else "overdue" if late else "open",
        **shown,
    )


def _tags(slice_name: str) -> dict[str, tuple[str, ...]]:
    return {} if slice_name == ALL else parse_tag(slice_name)
