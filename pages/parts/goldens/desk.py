"""What every part of the Goldens page works with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import streamlit as st

from pages.parts import address, controls, markup
from pages.parts.target_choice import TargetChoice
from slicewatch import runs, suites
from slicewatch.context import Context
from slicewatch.model.suite import Suite


@dataclass(frozen=True)
class Desk:
    ctx: Context
    suite: Suite

    def launch(self, target: TargetChoice, cases: Sequence[str] = ()) -> None:
        """One answer a case, which is enough to try a prompt."""
        runs.api.run(self.ctx, self.suite.name, target.confirmed(), 1, cases=cases)

    def go(self, said: str = "", **selection: str | None) -> NoReturn:
        if said:
            markup.say_next("ok", said)
        address.follow(address.link("goldens", suite=self.suite.name, **selection))

    def edited(self, after: Suite, said: str) -> NoReturn:
        """Goes to the cases, where the edit can be undone."""
        if after.version.sha != self.suite.version.sha:
            st.session_state["undoable"] = after.version.sha
        self.go(said)

    def offer_undo(self) -> None:
        version = st.session_state.get("undoable")
        if version == self.suite.version.sha and controls.button("Undo", icon=":material/undo:"):
            suites.editing.undo(self.ctx, self.suite.name, version)
            self.go("Undone.")
