"""What every part of the Goldens page works with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import streamlit as st

from pages.parts import address, controls, drafts, markup
from pages.parts.target_choice import TargetChoice
from slicewatch.execution import background
from slicewatch.execution.browse import get_run, progress_of
from slicewatch.execution.plan import Plan, plan_run
from slicewatch.model.run import ACTIVE
from slicewatch.model.suite import Suite
from slicewatch.store.database import Store
from slicewatch.suites.sources import stored_suite


@dataclass(frozen=True)
class Desk:
    store: Store
    suite: Suite

    def plan(
        self, target: TargetChoice, cases: Sequence[str] = (), prompt: str | None = None
    ) -> Plan:
        """One answer a case, which is enough to try a prompt."""
        source = stored_suite(self.store, self.suite.name)
        return plan_run(source, target.confirmed(), repeats=1, cases=cases, prompt=prompt)

    def launch(self, target: TargetChoice, cases: Sequence[str] = ()) -> None:
        background.launch(self.store, self.plan(target, cases))

    def go(self, said: str = "", **selection: str | None) -> NoReturn:
        drafts.drop()
        if said:
            markup.say_next("ok", said)
        address.follow(address.link("goldens", suite=self.suite.name, **selection))


@st.fragment(run_every=0.7)
def follow_runs(store: Store, run_ids: list[str]) -> None:
    """Shows progress, and draws the page again when one of the runs has ended."""
    runs = [get_run(store, run) for run in run_ids]
    if any(run.status not in ACTIVE for run in runs):
        st.rerun()
    for run in runs:
        progress = progress_of(store, run)
        counted = f"{progress.step} {progress.done:,} of {progress.total:,}"
        doing = "getting ready" if run.status == "queued" else counted
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.progress(
                progress.done / progress.total,
                text=markup.plain(f"{run.suite} on {run.target}: {doing}"),
            )
            if controls.button("Cancel", key=f"cancel-{run.run}", type="tertiary"):
                background.cancel(store, run.run)
