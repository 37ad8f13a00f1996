"""How past releases would have been decided under other thresholds. It makes no call."""

from dataclasses import dataclass
from datetime import datetime

from slicewatch.gate.comparison import outcome_under
from slicewatch.gate.decide import load_release
from slicewatch.gate.release import Review, Verdict
from slicewatch.gate.wording import headline
from slicewatch.store import releases
from slicewatch.store.database import Store
from slicewatch.suites.gate_settings import GateSettings

RELEASES = 20


@dataclass(frozen=True)
class Previewed:
    release: str
    created_at: datetime
    target: str
    was: Verdict
    #: "hold" may also mean that the gate would have redrawn a slice, which a preview can't.
    would_be: Verdict
    headline: str
    review: Review | None

    @property
    def differs(self) -> bool:
        return self.was != self.would_be


def past_releases(store: Store, suite: str) -> list[str]:
    return [line.id for line in releases.newest_first(store, suite, limit=RELEASES)]


def preview(store: Store, release: str, settings: GateSettings) -> Previewed:
    past = load_release(store, release)
    outcome = outcome_under(store, past, settings)
    return Previewed(
        release=release,
        created_at=past.created_at,
        target=past.candidate.target,
        was=past.verdict,
        would_be=outcome.verdict,
        headline=headline(outcome, past.layer, past.moved),
        review=past.review,
    )
