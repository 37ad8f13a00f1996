"""Routes over suites, their cases and their judges."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from slicewatch.frontends.http.replies import Limit, Offset, Stored, reply
from slicewatch.judges.calibrate import calibrate
from slicewatch.model.calibration import Bars, Calibration
from slicewatch.model.drift import Kind
from slicewatch.model.traffic import Coverage
from slicewatch.monitoring.delivery import deliver
from slicewatch.services import remote
from slicewatch.suites import editing
from slicewatch.traces.coverage import coverage

router = APIRouter()
Days = Annotated[int, Query(ge=1, le=3_650)]


class NewSuite(remote.Body):
    name: str
    prompt: str


class Cases(remote.Body):
    cases: list[dict[str, Any]] = Field(description="Rows of a case table.")


class CalibrationRequest(remote.Body):
    judge_id: str
    audit_set: str
    min_spearman: float = Field(Bars.min_spearman, gt=0, le=1)
    min_kappa: float = Field(Bars.min_kappa, gt=0, le=1)
    on_fail: Literal["retire_judge_and_page", "report"] = "retire_judge_and_page"
    suite: str | None = Field(None, description="Needed if several suites have this judge.")


@router.get("/suites")
def list_suites(store: Stored) -> Response:
    return reply({"suites": remote.suite_summaries(store)})


@router.post("/suites", status_code=201)
def create_suite(store: Stored, asked: NewSuite) -> Response:
    return reply({"suite": editing.create_suite(store, asked.name, asked.prompt).name}, 201)


@router.get("/suites/{suite:path}/cases")
def list_cases(store: Stored, suite: str, limit: Limit = 100, offset: Offset = 0) -> Response:
    cases = remote.source_of(store, suite).suite.cases
    return reply({"total": len(cases), "cases": [c.document() for c in cases[offset:][:limit]]})


@router.post("/suites/{suite:path}/cases")
def add_cases(store: Stored, suite: str, asked: Cases) -> Response:
    """A case with a known id replaces that one. If one is refused, none is stored."""
    return reply(remote.add_cases(store, suite, asked.cases))


@router.get("/suites/{suite:path}/coverage", response_model=Coverage)
def read_coverage(store: Stored, suite: str, days: Days = 90) -> Response:
    return reply(coverage(store, remote.source_of(store, suite).suite, days))


@router.get("/suites/{suite:path}/drift")
def read_drift(store: Stored, suite: str, kind: Kind | None = None, days: Days = 30) -> Response:
    """The four lights, and with `kind` that drift's series."""
    return reply(remote.drift_of(store, suite, kind, days))


@router.get("/suites/{suite:path}")
def read_suite(store: Stored, suite: str) -> Response:
    return reply(remote.source_of(store, suite).suite.definition.document())


@router.post("/regression/judges/calibrate", response_model=Calibration)
def calibrate_judge(store: Stored, asked: CalibrationRequest) -> Response:
    """Answers when the judge has scored every item. `passed` is false unless it is trusted."""
    found = calibrate(
        store,
        asked.judge_id,
        asked.audit_set,
        source=None if asked.suite is None else remote.source_of(store, asked.suite),
        bars=Bars(asked.min_spearman, asked.min_kappa),
        may_retire=asked.on_fail != "report",
    )
    deliver(store)
    return reply(found.to_dict() | {"passed": found.state == "trusted"})
