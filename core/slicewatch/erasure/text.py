"""What an erasure takes and leaves, in words."""

from collections.abc import Iterator, Mapping

from slicewatch.model.erasure import Erasure, GateLoss
from slicewatch.model.phrases import count, listing

_WHY_IT_STAYS = {
    "signed receipts": "a signature can't be changed",
    "names": "a suite, target, judge, audit set or person is called so",
    "runs": "a baseline, an audit set, a release or a job needs that",
    "audit sets": "an audit set has its own copy of the answers",
    "calibrations": "the figures decide whether a judge is trusted",
}


def tally(counts: Mapping[str, int]) -> str:
    """Each kind is a plural."""
    return ", ".join(count(n, kind.removesuffix("s")) for kind, n in counts.items() if n)


def headline(erasure: Erasure) -> str:
    if erasure.is_refused:
        return "It can't be deleted alone, since others rest on it. It goes with its suite."
    if erasure.lingers:
        return "It can no longer be read, but its old bytes are still on the disk."
    if not erasure.goes:
        return "Nothing is to go."
    return f"{'Gone' if erasure.done else 'This would erase'}: {tally(erasure.goes)}."


def remarks(erasure: Erasure) -> list[str]:
    said = [
        f"Depends on it: {kind} {listing(names, 8)}." for kind, names in erasure.depends.items()
    ]
    said += [line for loss in erasure.gates for line in _on_the_gate(loss)]
    said += [
        f"Stays: {tally({kind: n})}, since {_WHY_IT_STAYS[kind]}."
        for kind, n in erasure.stays.items()
    ]
    said += [f"Out of reach: {each.path} ({each.what})." for each in erasure.out_of_reach]
    said += [f"Damaged, and so erased unread: {each}." for each in erasure.damaged[:8]]
    return [*filter(None, [erasure.lingers_since]), *said]


def lines(erasure: Erasure) -> list[str]:
    return [headline(erasure), *remarks(erasure)]


def _on_the_gate(loss: GateLoss) -> Iterator[str]:
    for what, names in (
        ("cases", loss.cases),
        ("critical or replay cases", loss.protected),
        ("whole slices", loss.slices),
    ):
        if names:
            yield f'No longer gated in "{loss.suite}": {what} {listing(names, 8)}.'
    if loss.needs_mending:
        yield (
            f'The text is in a prompt, scorer, judge or target of "{loss.suite}". The stored '
            "suite runs again once that is mended."
        )
