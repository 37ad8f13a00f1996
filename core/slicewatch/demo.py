"""The demo: real runs of a sample support bot, in a store of its own."""

from dataclasses import replace

from slicewatch.bundled import DATA
from slicewatch.calibration import audit_set, drawing
from slicewatch.calibration.audit_set import Label
from slicewatch.calibration.calibrate import calibrate
from slicewatch.errors import InputError
from slicewatch.gate.release import Release
from slicewatch.store import settings, suites
from slicewatch.store.database import DEFAULT_PATH, Store
from slicewatch.workspace import Workspace

DEFAULT_STORE = str(DEFAULT_PATH.with_name("demo.db"))
SUITE = DATA / "demo" / "suite.yaml"
_LABELLED, _TO_TRY = "v1-answers", "try-labelling"
_QUESTION = "Does the answer give the customer the expected fact?\n\n1: yes. 0: no."


def run_demo(workspace: Workspace) -> Release:
    """Pins the bot's first version, calibrates the judges on it, and gates the second."""
    store = workspace._store
    if suites.names(store) and not settings.get(store, settings.SAMPLE_DATA):
        raise InputError(
            f"{store.path} holds your own suites, and the demo keeps to a store of its own. "
            "Leave out --db."
        )
    settings.put(store, settings.SAMPLE_DATA, True)
    baseline = workspace.pin_baseline(SUITE, target="v1", repeats=3)
    if not audit_set.exists(store, _LABELLED):
        _label_from_the_cases(store, baseline.run)
    source = workspace._find(SUITE)
    for judge in ("thorough", "key-fact"):
        calibrate(store, judge, _LABELLED, source=source)
    release = workspace.gate(SUITE, target="v2")
    if not audit_set.exists(store, _TO_TRY):
        drawing.draw(
            store, release.candidate.run, _TO_TRY, "task", scale="binary", rubric=_QUESTION
        )
    return release


def _label_from_the_cases(store: Store, run: str) -> None:
    """An answer is right if it is the article that the model-written case points to."""
    drawn = drawing.plan(store, run, _LABELLED, "task", scale="binary", rubric=_QUESTION)
    labels = {item.id: Label(float(item.expected in item.output)) for item in drawn.sheet.items}
    sheet = replace(drawn.sheet, raters=("model",), model_labelled=True)
    audit_set.save(store, replace(drawn, sheet=sheet, labels={"model": labels}))
