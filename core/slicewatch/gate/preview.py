"""How past releases would have been decided under other thresholds. It makes no call."""

from slicewatch.gate.comparison import outcome_under
from slicewatch.gate.decide import load_release
from slicewatch.model.actor import reads
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.track_record import Previewed
from slicewatch.reports.stops import headline
from slicewatch.runs.browse import suite_of
from slicewatch.store import releases
from slicewatch.store.database import Store

RELEASES = 20


@reads
def past_releases(store: Store, suite: str) -> list[str]:
    """But for any whose cases were all forgotten."""
    latest = releases.newest_first(store, suite, limit=RELEASES)
    return [line.id for line in latest if suite_of(store, line.candidate_run).cases]


@reads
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
