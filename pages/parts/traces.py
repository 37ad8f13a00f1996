"""Traces' views: coverage, the traces themselves, backfill, incidents, and importing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st

from pages.parts import address, controls, frame, markup, progress
from slicewatch import monitoring, store, suites, traces
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.case import ALL, Case
from slicewatch.model.definition import TraceSettings
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import count, when
from slicewatch.model.suite import Suite
from slicewatch.traces.api import File
from slicewatch.traces.backfill import Proposed
from slicewatch.traces.incidents import Incident

_SLICES_A_PAGE = 14
_MOST_CANDIDATES = 6
_TRACES_A_PAGE = 20
_INCIDENTS_A_PAGE = 6
_FORMATS = (
    "A table with id, timestamp, the variables, tag:KEY and feedback:NAME; OTLP JSON; a Langfuse "
    "export; LiteLLM logs; or chat JSON Lines. A trace that is already here is not doubled."
)


def show_coverage(ctx: Context, suite: Suite) -> None:
    name = suite.name
    found = traces.traffic.coverage(ctx, suite)
    with address.paged(found.slices, _SLICES_A_PAGE) as shown:
        markup.show_linked("traces.coverage", found=found, slices=shown)
    if found.traces:
        with st.container(horizontal=True, vertical_alignment="center"):
            pressed = controls.button("Infer tags", icon=":material/label:")
            markup.note(
                f"Untagged traces: {found.untagged:,}. A local embedding model gives them the tags "
                "of their nearest golden cases, and groups traffic that is near none."
            )
        if pressed:
            progress.watch(traces.api.infer_tags(ctx, name))
    progress.show_latest(ctx, "infer", name, lambda _: address.link("traces", suite=name))
    for each in traces.inference.candidate_slices(ctx, name, found.traces)[:_MOST_CANDIDATES]:
        with st.form(f"adopt-{each.name}"), frame.explained():
            markup.show("traces.candidate", each=each)
            with st.container(horizontal=True, vertical_alignment="bottom"):
                tag = st.text_input("Its tag", placeholder="key=value", width=260)
                if controls.submit("Make it a slice"):
                    tagged = traces.inference.adopt(ctx, name, each.name, tag)
                    markup.rerun_saying("passed", f"Tagged {count(tagged, 'trace')}.")


def show_traces(ctx: Context, suite: Suite) -> None:
    names = sorted(
        each.slice
        for each in traces.traffic.coverage(ctx, suite, traces.traffic.EVER).slices
        if each.traces
    )
    with st.container(horizontal=True):
        within = address.select("Slice", "slice", [ALL, *names], clears=["page"], width=320)
        text = address.search("Search", "q", "In the id, input or output", ["page"])
    ids = list(traces.traffic.recent(ctx, suite, traces.traffic.EVER, within, text))
    with address.paged(ids, _TRACES_A_PAGE) as shown:
        markup.note(f"{count(len(ids), 'trace')}, newest first. Click one to open it.")
        scored = monitoring.live_view.scored_traces(ctx, suite.name, shown)
        markup.show_linked("traces.listing", traces=scored, suite=suite.name)


@dataclass
class _Review:
    """Of a proposal. It holds ids and what was typed, so an erased trace leaves it."""

    traces: list[str]
    #: By trace, the cells that were changed.
    edits: dict[str, dict[str, Any]] = field(default_factory=dict)


def _review(ctx: Context, suite: Suite, size: int | None, within: str) -> _Review:
    """It stays as it is until it is added, whatever traces arrive and whichever page is open."""
    reviews: dict[object, _Review] = st.session_state.setdefault("reviews", {})
    kept = reviews.get(asked := (suite.name, size, within))
    if not (kept and traces.backfill.proposed_of(ctx, suite, kept.traces)):
        with st.spinner("Choosing…"):
            found = traces.backfill.propose(ctx, suite, size, within)
        reviews[asked] = _Review([each.trace for each in found])
    return reviews[asked]


def show_backfill(ctx: Context, suite: Suite) -> None:
    found = traces.traffic.coverage(ctx, suite)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        within = address.select(
            "From", "slice", [ALL, *(s.slice for s in found.slices if s.traces)]
        )
        size = st.number_input(
            "Cases",
            1,
            limits.SAMPLED_TRACES,
            None,
            placeholder="What is due",
            key="backfill-size",
            persist_state="session",
        )
        expect_outputs = st.toggle(
            "Expect production's answer where nothing is expected",
            key="backfill-outputs",
            persist_state="session",
        )
        if st.button("Propose anew", icon=":material/refresh:", type="tertiary"):
            st.session_state.pop("reviews", None)
    review = _review(ctx, suite, size, within)
    proposal = traces.backfill.proposed_of(ctx, suite, review.traces)
    last = f"on {when(found.stratified_at)}" if found.stratified_at else "never"
    if not proposal:
        markup.note(
            f"No recent trace is new to the golden set. Last checked against traffic: {last}."
        )
        return
    markup.note(
        "The slices that lack most come first, and each trace is unlike those before it. Correct "
        "the expected answers, and untick what does not belong. Last checked against traffic: "
        f"{last}."
    )
    cases = _reviewed(proposal, expect_outputs, review)
    label = f"Add {count(len(cases), 'case')}"
    if controls.button(label, type="primary", icon=":material/add:", key="add-reviewed"):
        if lacking := traces.backfill.without_expected(suite, cases):
            raise InputError(
                f"{len(lacking):,} of these have no expected answer. Fill those in, untick them, "
                "or expect production's answer."
            )
        traces.backfill.accept(ctx, suite.name, cases)
        del st.session_state["reviews"]
        file = suites.history.file_left_behind(ctx, suite.name)
        export = f" They are not in {file}: export the suite on Goldens." if file else ""
        markup.say_next("passed", f"Added {count(len(cases), 'case')}.{export}")
        address.go("traces", suite=suite.name)


def _reviewed(proposal: list[Proposed], expect_outputs: bool, review: _Review) -> list[Case]:
    cases = [each.with_output_expected() if expect_outputs else each.case for each in proposal]
    rows = [
        {
            "Add": True,
            "Input": case.text,
            "Expected": case.expected,
            "Production answered": each.output or "",
            "Slices": " ".join(case.slices[1:]),
        }
        | review.edits.get(each.trace, {})
        for case, each in zip(cases, proposal, strict=True)
    ]
    key = digest([[each.trace for each in proposal], id(review)])

    def keep_edits() -> None:
        for at, cells in st.session_state[key]["edited_rows"].items():
            review.edits.setdefault(proposal[int(at)].trace, {}).update(cells)

    wide = st.column_config.TextColumn(width="medium")
    edited = st.data_editor(
        rows,
        disabled=["Input", "Production answered", "Slices"],
        column_config={"Input": wide, "Expected": wide, "Production answered": wide},
        height=460,
        key=key,
        on_change=keep_edits,
    )
    return [
        replace(case, expected=str(row["Expected"] or ""))
        for case, row in zip(cases, edited, strict=True)
        if row["Add"]
    ]


def show_incidents(ctx: Context, suite: Suite) -> None:
    found, trace = traces.incidents.of_suite(ctx, suite), st.query_params.get("trace", "")
    with st.expander("Record an incident", expanded=bool(trace) or not found):
        _offer_form(ctx, suite, None, trace)
    with address.paged(found, _INCIDENTS_A_PAGE) as shown:
        for each in shown:
            with st.container(border=True):
                markup.show_linked("traces.incident", key=each.incident, each=each)
                if each.case is None:
                    _offer_case(ctx, each)
                with st.expander("Edit or delete"):
                    _offer_form(ctx, suite, each, each.trace or "")


def _offer_form(ctx: Context, suite: Suite, old: Incident | None, linked_trace: str) -> None:
    # A new form after each new incident, so that its text can't be recorded again by mistake.
    key = old.incident if old else f"incident-{st.session_state.get('incidents', 0)}"
    slices = list(dict.fromkeys([*([old.slice] if old else []), *suite.slices]))
    with st.form(key, border=False, enter_to_submit=False), frame.explained():
        with st.container(horizontal=True):
            title = st.text_input(
                "What went wrong", old.title if old else "", limits.NAME_CHARACTERS
            )
            name = st.selectbox("Slice", slices, accept_new_options=True, width=240)
            trace = st.text_input("Trace id", linked_trace, width=240)
        details = {
            "trace": trace,
            "postmortem": st.text_area(
                "Postmortem", old.postmortem if old else "", max_chars=limits.POSTMORTEM_CHARACTERS
            ),
            "expected": st.text_input(
                "What the answer should have been", old.expected if old else ""
            ),
        }
        if old:
            _offer_changes(ctx, old, details | {"title": title, "slice_name": name})
        elif controls.submit("Record it", type="primary"):
            traces.api.record_incident(ctx, suite.name, title, name, **details)
            st.session_state["incidents"] = st.session_state.get("incidents", 0) + 1
            markup.say_next("passed", "Recorded. It needs a case within 48 hours.")
            address.go("traces", suite=suite.name, view="incidents")


def _offer_changes(ctx: Context, old: Incident, values: dict[str, str]) -> None:
    with st.container(horizontal=True):
        saving, deleting = controls.submit("Save the incident"), controls.submit("Delete")
    if saving:
        traces.incidents.change(ctx, old.incident, **values)
        markup.rerun_saying("passed", "Saved.")
    if deleting:
        said = f'"{old.title}" and its postmortem are deleted.{" Its case stays." * bool(old.case)}'
        controls.ask(said, "Delete it", lambda ctx: store.traces.remove_incident(ctx, old.incident))


def _offer_case(ctx: Context, each: Incident) -> None:
    with st.form(f"case-{each.incident}", border=False), frame.explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            trace = st.text_input("Its trace", each.trace or "", width=240)
            expected = st.text_input("The right answer", each.expected)
            pressed = controls.submit("Make it a case", icon=":material/add_task:")
        if pressed:
            traces.incidents.make_case(ctx, each.incident, trace, expected)
            markup.rerun_saying("passed", "Added to the replay bucket.")


def show_import(ctx: Context, suite: Suite) -> None:
    with st.form(f"import-{suite.name}", enter_to_submit=False), frame.explained():
        files, read_settings = _ask(suite.definition.traces)
        with st.container(horizontal=True):
            importing = controls.submit("Import", type="primary", icon=":material/upload:")
            saving = controls.submit("Save these settings in the suite")

        def act(ctx: Context) -> None:
            if importing:
                progress.watch(traces.api.import_files(ctx, suite.name, files, read_settings()))
            gone = traces.api.save_settings(ctx, suite.name, read_settings())
            markup.rerun_saying(
                "passed", "Saved." + f" Deleted {count(gone, 'trace')}." * bool(gone)
            )

        if importing and not files:
            raise InputError("Choose a file first.")
        if importing or saving:
            days = read_settings().keep_days
            is_news = days != suite.definition.traces.keep_days
            if is_news and days and (old := traces.importer.would_expire(ctx, suite.name, days)):
                said = f"Keeping {count(days, 'day')} deletes {count(old, 'older trace')} for good."
                controls.ask(said, "Delete them", act)
            act(ctx)
    progress.show_latest(
        ctx, "import", suite.name, lambda _: address.link("traces", suite=suite.name)
    )


def show_new_suite(ctx: Context) -> None:
    with st.form("suite-from-traces", width=860, enter_to_submit=False), frame.explained():
        st.subheader("Start a suite from traces", anchor=False)
        with st.container(horizontal=True):
            name = st.text_input("Name", placeholder="support-answers")
            size = st.number_input("Cases", 1, limits.SAMPLED_TRACES, traces.backfill.FIRST_CASES)
            days = st.number_input("From the last days", 1, 36_500, traces.backfill.FIRST_DAYS)
        files, read_settings = _ask(TraceSettings.parse({}))
        if controls.submit("Create suite", type="primary"):
            progress.watch(
                traces.api.start_suite(ctx, name, files, read_settings(), size=size, days=days)
            )
    progress.show_latest(
        ctx, "import", name, lambda job: address.link("goldens", suite=job.subject)
    )


def _ask(saved: TraceSettings) -> tuple[list[File], Callable[[], TraceSettings]]:
    """The settings are checked only once the form is sent, so that a typo hides no button."""
    uploads = st.file_uploader(
        "Files of traces", traces.api.accepted_suffixes(), accept_multiple_files=True
    )
    markup.note(_FORMATS)
    mapping, privacy = st.columns(2)
    pairs = mapping.text_area(
        "Fields to map, one FIELD=NAME a line",
        "\n".join(f"{source}={name}" for source, name in saved.map.items()),
        placeholder="input=question\nmetadata.plan=tag:plan",
    )
    keep_days = privacy.number_input(
        "Days to keep", 1, 36_500, saved.keep_days, placeholder="No limit"
    )
    mask = privacy.toggle("Mask e-mail addresses, phone and card numbers", saved.masks)
    lines = [line for line in pairs.splitlines() if line.strip()]
    typed = lines, saved.mask if mask == saved.masks else mask, keep_days
    return [(each.name, each) for each in uploads], lambda: TraceSettings.parse({}).changed(*typed)
