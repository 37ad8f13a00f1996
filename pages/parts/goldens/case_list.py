"""A suite's cases, with their status and what can be done to many at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.target_choice import TargetChoice, choose_target
from slicewatch import runs, store, suites
from slicewatch.context import Context
from slicewatch.model.budget import RunOptions
from slicewatch.model.case import BUCKETS, Case
from slicewatch.model.errors import SlicewatchError
from slicewatch.model.phrases import count, listing
from slicewatch.model.suite import Suite
from slicewatch.model.target import Prompt
from slicewatch.suites.status import ANY, ARCHIVED, STATUSES, CaseStatus

_CASES_A_PAGE = 20


@dataclass(frozen=True)
class Desk:
    ctx: Context
    suite: Suite

    def launch(self, target: TargetChoice, cases: Sequence[str] = ()) -> None:
        """One answer a case, which is enough to try a prompt."""
        runs.api.run(
            self.ctx, self.suite.name, target.confirmed(), RunOptions(repeats=1), cases=cases
        )

    def show_next(self, said: str = "", **selection: str | None) -> NoReturn:
        if said:
            markup.say_next("ok", said)
        address.go("goldens", suite=self.suite.name, **selection)

    def edited(self, after: Suite, said: str) -> NoReturn:
        """Goes to the cases, where the edit can be undone."""
        if after.version.sha != self.suite.version.sha:
            st.session_state["undoable"] = after.version.sha
        self.show_next(said)

    def offer_undo(self) -> None:
        version = st.session_state.get("undoable")
        if version == self.suite.version.sha and controls.button("Undo", icon=":material/undo:"):
            suites.editing.undo(self.ctx, self.suite.name, version)
            self.show_next("Undone.")


def show_cases(desk: Desk) -> None:
    suite = desk.suite
    markup.show_linked(
        "goldens.about",
        suite=suite,
        prompt=Prompt(suite.definition.prompt).text,
        mix=suites.status.bucket_mix(suite),
        sizes=suites.status.slice_sizes(suite),
    )
    if doubt := suite.doubt_about(Prompt(suite.definition.prompt)):
        markup.notice("hold", doubt)
    with frame.explained(), st.container(horizontal=True, vertical_alignment="bottom"):
        target = choose_target(desk.ctx, suite, "goldens")
        running_all = controls.button(
            "Run all", type="primary", icon=":material/play_arrow:", disabled=not suite.cases
        )
        _offer_several_suites(desk, target)
        if controls.button("Add a case", icon=":material/add:"):
            desk.show_next(view="add")
        desk.offer_undo()
        if running_all:
            desk.launch(target)
            st.rerun()
    statuses = suites.status.statuses(desk.ctx, suite)
    for name in dict.fromkeys([suite.name, *st.session_state.get("ran together", [])]):
        _show_tally(desk, name, statuses if name == suite.name else None)
    if suite.cases or suite.archived:
        _show_table(desk, target, statuses)
    else:
        markup.empty(
            "No cases yet",
            "A case fills in the prompt's variables and says what a good answer is.",
            address.link("goldens", suite=suite.name, view="add"),
            "Write the first case",
        )


def _show_tally(desk: Desk, name: str, statuses: dict[str, CaseStatus] | None) -> None:
    if statuses is None:
        statuses = suites.status.statuses(desk.ctx, store.suites.current(desk.ctx, name))
    stopped = [
        run for run in runs.api.newest_first(desk.ctx, name, limit=1) if run.status == "stopped"
    ]
    markup.show_linked(
        "goldens.tally",
        key=name.encode().hex(),
        name=name if st.session_state.get("ran together") else "",
        counts=suites.status.summary(statuses),
        stop=next(iter(stopped), None),
    )


def _offer_several_suites(desk: Desk, target: TargetChoice) -> None:
    names = store.suites.names(desk.ctx)
    if len(names) < 2:
        return
    with st.popover("Several suites", icon=":material/playlist_play:"):
        chosen = st.multiselect("Suites to run at once", names, names)
        if not controls.button("Run these", disabled=not chosen):
            return
    problems = []
    for name in chosen:
        try:
            Desk(desk.ctx, store.suites.current(desk.ctx, name)).launch(target)
        except SlicewatchError as error:  # one suite's problem stops no other
            problems.append(f"{name}: {error}")
    if problems:
        markup.say_next("error", "\n".join(problems))
    st.session_state["ran together"] = chosen
    st.rerun()


def _show_table(desk: Desk, target: TargetChoice, statuses: dict[str, CaseStatus]) -> None:
    suite, first_page = desk.suite, ["page"]
    with frame.explained(), st.container(horizontal=True, vertical_alignment="bottom"):
        text = address.search("Search", "q", "In titles, inputs and expected", first_page)
        name = address.select("Slice", "slice", list(suite.slices), clears=first_page, width=190)
        bucket = address.select("Bucket", "bucket", [ANY, *BUCKETS], clears=first_page, width=140)
        wanted = address.select(
            "Status",
            "status",
            [ANY, *STATUSES, ARCHIVED],
            clears=first_page,
            width=140,
        )
        archived = wanted == ARCHIVED
        found = suites.status.find_cases(
            suite, statuses, text=text, slice=name, bucket=bucket, status=wanted
        )
        if found and not archived:
            _offer_bulk_actions(desk, target, found)
    if not found:
        markup.note("No case matches. Clear the search, or choose another slice or status.")
        return
    with address.paged(found, _CASES_A_PAGE) as shown:
        on_page = {} if archived else {case.id: statuses[case.id] for case in shown}
        pressed = markup.show_linked(
            "goldens.cases",
            suite=suite,
            rows=shown,
            statuses=None if archived else statuses,
            outdated=suites.status.outdated(desk.ctx, suite, on_page),
        )
    if pressed:
        with frame.said_next():
            if archived:
                suites.editing.restore_cases(desk.ctx, suite.name, [pressed])
            else:
                desk.launch(target, [pressed])
        st.rerun()


def _offer_bulk_actions(desk: Desk, target: TargetChoice, cases: Sequence[Case]) -> None:
    ids, these = [case.id for case in cases], count(len(cases), "case")
    with (
        st.popover(
            f"These {these}" if len(cases) > 1 else "This case", key=f"bulk-{controls.asked()}"
        ),
        frame.explained(),
    ):
        tag = st.text_input("Tag", placeholder="language=it", help='"language=" removes that tag.')
        whole = ", which is the whole suite" * (len(cases) == len(desk.suite.cases))
        named = f"{these}{whole}: {listing((case.label for case in cases), 5)}."
        if controls.button(f"Tag {these}", icon=":material/sell:", width="stretch"):
            controls.ask(
                f'This sets "{tag}" on {named}',
                "Tag them",
                lambda ctx: desk.edited(
                    suites.editing.tag_cases(ctx, desk.suite.name, ids, tag),
                    f"Tagged {these} with {tag}.",
                ),
            )
        if controls.button(f"Run {these}", icon=":material/play_arrow:", width="stretch"):
            desk.launch(target, ids)
            st.rerun()
        if controls.button(f"Archive {these}", icon=":material/archive:", width="stretch"):
            controls.ask(
                f"This archives {named}",
                "Archive them",
                lambda ctx: desk.edited(
                    suites.editing.archive_cases(ctx, desk.suite.name, ids),
                    f'Archived {these}. The status "archived" shows them.',
                ),
            )
