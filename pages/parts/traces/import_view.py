"""Traces in from files, for a suite or to start one."""

import streamlit as st

from pages.parts import address, controls, frame, markup, progress
from slicewatch.execution.source import SuiteSource
from slicewatch.model import limits
from slicewatch.model.trace_settings import TraceSettings
from slicewatch.store.database import Store
from slicewatch.suites import editing
from slicewatch.traces import backfill
from slicewatch.traces.formats.trace_file import TRACE_SUFFIXES, TraceFile
from slicewatch.traces.importer import import_traces
from slicewatch.traces.new_suite import start_suite

_FORMATS = (
    "A table with id, timestamp, the variables and tag:KEY columns; OTLP JSON; a Langfuse export; "
    "LiteLLM logs; or chat JSON Lines. A trace that is already here is not doubled."
)


def show_import(store: Store, source: SuiteSource) -> None:
    suite = source.suite
    with st.form(f"import-{suite.name}"), frame.explained():
        files, settings = _ask(suite.definition.traces)
        with st.container(horizontal=True):
            pressed = controls.submit("Import", type="primary", icon=":material/upload:")
            if controls.submit("Save these settings in the suite"):
                editing.set_trace_settings(store, suite.name, settings.checked())
                markup.notice("passed", "Saved.")
        if pressed and not files:
            markup.notice("error", "Choose a file first.")
        elif pressed:
            with progress.shown("Importing…") as advance:
                found = import_traces(store, suite, files, settings.checked(), advance)
            markup.say_next("error" if found.skipped else "passed", "\n".join(found.lines))
            view = "coverage" if found.imported or found.duplicates else "import"
            address.follow(address.link("traces", suite=suite.name, view=view))


def show_new_suite(store: Store) -> None:
    with st.form("suite-from-traces", width=860), frame.explained():
        st.subheader("Start a suite from traces", anchor=False)
        with st.container(horizontal=True):
            name = st.text_input("Name", placeholder="support-answers")
            size = st.number_input("Cases", 1, limits.SAMPLED_TRACES, backfill.FIRST_CASES)
            days = st.number_input("From the last days", 1, 36_500, backfill.FIRST_DAYS)
        files, settings = _ask(TraceSettings())
        if controls.submit("Create suite", type="primary"):
            with progress.shown("Importing…") as advance:
                started = start_suite(
                    store,
                    name,
                    files,
                    settings.checked(),
                    size=size,
                    days=days,
                    on_progress=advance,
                )
            markup.say_next("passed", "\n".join(started.lines))
            address.follow(address.link("goldens", suite=started.suite))


class _Typed:
    """Checked only once the form is sent, so that a typo does not hide its buttons."""

    def __init__(self, pairs: str, mask: bool, keep_days: int | None) -> None:
        self._typed = [line for line in pairs.splitlines() if line.strip()], mask, keep_days

    def checked(self) -> TraceSettings:
        return TraceSettings().changed(*self._typed)


def _ask(saved: TraceSettings) -> tuple[list[TraceFile], _Typed]:
    uploads = st.file_uploader("Files of traces", list(TRACE_SUFFIXES), accept_multiple_files=True)
    markup.note(_FORMATS)
    mapping, privacy = st.columns(2)
    pairs = mapping.text_area(
        "Fields to map, one FIELD=NAME a line",
        "\n".join(f"{field}={name}" for field, name in saved.map.items()),
        placeholder="input=question\nmetadata.plan=tag:plan",
    )
    keep_days = privacy.number_input(
        "Days to keep", 1, 36_500, saved.keep_days, placeholder="No limit"
    )
    mask = privacy.toggle("Mask e-mail addresses, phone and card numbers", saved.mask)
    return [TraceFile(each.name, each) for each in uploads], _Typed(pairs, mask, keep_days)
