"""Traces in from files, for a suite or to start one."""

import streamlit as st

from pages.parts import address, confirm, controls, frame, jobs, markup
from slicewatch import suites, traces
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.definition import TraceSettings
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count
from slicewatch.model.suite import Suite
from slicewatch.traces.api import File

_FORMATS = (
    "A table with id, timestamp, the variables and tag:KEY columns; OTLP JSON; a Langfuse export; "
    "LiteLLM logs; or chat JSON Lines. A trace that is already here is not doubled."
)


def show_import(ctx: Context, suite: Suite) -> None:
    with st.form(f"import-{suite.name}", enter_to_submit=False), frame.explained():
        files, typed = _ask(suite.definition.traces)
        with st.container(horizontal=True):
            importing = controls.submit("Import", type="primary", icon=":material/upload:")
            saving = controls.submit("Save these settings in the suite")

        def act(ctx: Context) -> None:
            if importing:
                jobs.watch(traces.api.import_files(ctx, suite.name, files, typed.checked()))
            suites.editing.set_trace_settings(ctx, suite.name, typed.checked())
            markup.say_next("passed", "Saved.")
            st.rerun()

        if importing and not files:
            raise InputError("Choose a file first.")
        if importing or saving:
            days = typed.checked().keep_days
            is_news = days != suite.definition.traces.keep_days
            if is_news and days and (old := traces.importer.would_expire(ctx, suite.name, days)):
                said = f"Keeping {count(days, 'day')} deletes {count(old, 'older trace')} for good."
                confirm.ask(said, "Delete them", act)
            act(ctx)
    jobs.show_latest(ctx, "import", suite.name, lambda _: address.link("traces", suite=suite.name))


def show_new_suite(ctx: Context) -> None:
    with st.form("suite-from-traces", width=860, enter_to_submit=False), frame.explained():
        st.subheader("Start a suite from traces", anchor=False)
        with st.container(horizontal=True):
            name = st.text_input("Name", placeholder="support-answers")
            size = st.number_input("Cases", 1, limits.SAMPLED_TRACES, traces.backfill.FIRST_CASES)
            days = st.number_input("From the last days", 1, 36_500, traces.backfill.FIRST_DAYS)
        files, settings = _ask(TraceSettings.parse({}))
        if controls.submit("Create suite", type="primary"):
            jobs.watch(
                traces.api.start_suite(ctx, name, files, settings.checked(), size=size, days=days)
            )
    jobs.show_latest(ctx, "import", name, lambda job: address.link("goldens", suite=job.subject))


class _Typed:
    """Checked only once the form is sent, so that a typo does not hide its buttons."""

    def __init__(self, pairs: str, mask: bool, keep_days: int | None) -> None:
        self._typed = [line for line in pairs.splitlines() if line.strip()], mask, keep_days

    def checked(self) -> TraceSettings:
        return TraceSettings.parse({}).changed(*self._typed)


def _ask(saved: TraceSettings) -> tuple[list[File], _Typed]:
    uploads = st.file_uploader(
        "Files of traces", traces.api.accepted_suffixes(), accept_multiple_files=True
    )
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
    return [(each.name, each) for each in uploads], _Typed(pairs, mask, keep_days)
