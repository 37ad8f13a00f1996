"""The four steps by which a team adopts the gate, ticked from what is in the store."""

from dataclasses import dataclass

from slicewatch.judges import audit_set
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.suite import Suite
from slicewatch.monitoring.drift import judge_names
from slicewatch.store import audit_sets, releases, runs, traces
from slicewatch.store.database import Store


@dataclass(frozen=True)
class Step:
    title: str
    done: bool
    #: What to do next, or why nothing is needed.
    advice: str
    page: str


def first_steps(store: Store, suite: Suite, judges: tuple[JudgeNotice, ...]) -> list[Step]:
    return [
        _label(store, suite, judges),
        _calibrate(suite, judges),
        _gate(store, suite),
        _replay(store, suite),
    ]


def _label(store: Store, suite: Suite, judges: tuple[JudgeNotice, ...]) -> Step:
    title = "Label a baseline"
    if releases.pinned_run(store, suite.name) is None:
        return Step(title, False, "Run what is in production, and pin that run", "runs")
    if not judge_names(suite):
        return Step(title, True, "Pinned, and the cases hold the right answers", "gate")
    own = (
        a for a in audit_sets.every(store) if a.run and runs.get(store, a.run).suite == suite.name
    )
    labelled = any(each.audit_set for each in judges) or any(
        audit_set.load(store, each.name).settled for each in own
    )
    advice = "Pinned and labelled" if labelled else "Draw an audit set from it, and label that"
    return Step(title, labelled, advice, "labelling")


def _calibrate(suite: Suite, judges: tuple[JudgeNotice, ...]) -> Step:
    title = "Calibrate a judge"
    if not judge_names(suite):
        return Step(title, True, "Not needed while the suite uses no judge", "calibration")
    trusted = bool(judges) and all(each.state == "trusted" for each in judges)
    advice = "Its judges are trusted" if trusted else "Hold each judge against the labels"
    return Step(title, trusted, advice, "calibration")


def _gate(store: Store, suite: Suite) -> Step:
    title = "Warn, then block"
    if releases.latest(store, suite.name, ("full", "replay")) is None:
        return Step(title, False, "Gate a candidate, at first in warn mode", "runs")
    if suite.definition.gate.mode == "warn":
        return Step(title, False, "It warns. Review its stops, then let it block", "gate")
    return Step(title, True, "The gate blocks bad releases", "gate")


def _replay(store: Store, suite: Suite) -> Step:
    title = "Replay traffic"
    if runs.has_finished(store, suite.name, "replay"):
        return Step(title, True, "Traces have been replayed", "traces")
    if traces.span_of(store, suite.name)[0]:
        return Step(title, False, "Gate a candidate up to the replay layer", "runs")
    return Step(title, False, "Import production traces", "traces")
