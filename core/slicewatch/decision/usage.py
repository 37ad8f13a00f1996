"""What a sample takes on each side of a release, whether or not that has a limit."""

from collections import defaultdict

from slicewatch.decision.evidence import Scored
from slicewatch.decision.tally import mean_usage
from slicewatch.model.release import Usage, UsageChange
from slicewatch.model.run import Measured


def usage_change(baseline: Scored, candidate: Scored) -> UsageChange | None:
    sides = baseline, candidate
    if all(row[-3:] == (None, None, None) for each in sides for row in each.sheet.rows):
        return None
    before, after = map(_answers, sides)
    if not (paired := before.keys() & after.keys()):
        return None
    then, now = (
        Usage(*mean_usage([mean_usage(side[case]) for case in sorted(paired)]))
        for side in (before, after)
    )
    return UsageChange(then, now)


def _answers(scored: Scored) -> dict[str, list[Measured]]:
    found = defaultdict(list)
    for row in scored.sheet.rows:
        if row.outcome != "error" and row.repeat < scored.side.depth.of(row.case_id):
            found[row.case_id].append(row)
    return found
