"""What every part of the Goldens page works with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from pages.parts import address, drafts, markup
from pages.parts.target_choice import TargetChoice
from slicewatch import services
from slicewatch.model.suite import Suite
from slicewatch.services.context import Context


@dataclass(frozen=True)
class Desk:
    ctx: Context
    suite: Suite

    def launch(self, target: TargetChoice, cases: Sequence[str] = ()) -> None:
        """One answer a case, which is enough to try a prompt."""
        services.runs.run(self.ctx, self.suite.name, target.confirmed(), 1, cases=cases)

    def go(self, said: str = "", **selection: str | None) -> NoReturn:
        drafts.drop()
        if said:
            markup.say_next("ok", said)
        address.follow(address.link("goldens", suite=self.suite.name, **selection))
