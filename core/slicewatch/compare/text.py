"""A comparison in words."""

from collections.abc import Iterator

from slicewatch.judges.text import biases
from slicewatch.model.comparison import Comparison, PreferenceJudge, Ranked, Ranking
from slicewatch.model.figures import figure
from slicewatch.model.judge import PairVerdict
from slicewatch.model.phrases import count, joined, listing, one_line

_MOST_SLICES = 3
_WORTH_SAYING, _WIDE_GAP = 0.8, 0.15


def headline(ranking: Ranking) -> str:
    best = [each for each in ranking.best_first if each.place == "best"]
    others = [each for each in ranking.entries if each.place in ("beaten", "stopped early")]
    if not best:
        return "No entry could be ranked" + ", for errors" * any(e.problem for e in ranking.entries)
    if best[0].ranked_value is None:
        return "Nothing scores these answers, so they are only shown side by side"
    first, value = best[0].name, figure("task", best[0].ranked_value)
    if len(best) == 1:
        claim = "is the best" if others else "is the only one that could be ranked"
        return f"{first} {claim} in {ranking.dimension}, at {value}"
    if best[0].ranked_value == best[1].ranked_value and not others:
        return f"No entry is shown to be better in {ranking.dimension}; some tie at {value}"
    if not others:
        return f"No entry is shown to be better in {ranking.dimension}; {first} leads, at {value}"
    close = joined(each.name for each in best[1:]) if len(best) < 5 else f"{len(best) - 1} others"
    return f"{first} leads in {ranking.dimension}, at {value}, but {close} can't be told from it"


def notes(ranking: Ranking, asked: Comparison) -> Iterator[str]:
    best = [each for each in ranking.best_first if each.place == "best"]
    if asked.cases:
        yield f"This is on {count(len(asked.cases), 'chosen case')}, and says nothing of others."
    if asked.cases and any(each.reused and each.prompt == "before" for each in asked.entries):
        yield "The answers from before were not asked again, and some failures pass on any retry."
    gap = (best[0].ranked_value or 0) - (best[-1].ranked_value or 0) if best else 0
    if gap > _WIDE_GAP:
        cases = count(best[0].cases, "case")
        yield f"On {cases}, even a gap of {100 * gap:.0f} points could be chance. Add cases."
    yield from _bargains(best)
    for each in [each for each in ranking.slices if each.differs and best][:_MOST_SLICES]:
        theirs, usual = (figure("task", each.values[str(n)]) for n in (each.leader, best[0].name))
        yield f"On {each.slice}, {each.leader} beats {best[0].name}: {theirs} against {usual}."
    yield from filter(None, map(trouble_of, ranking.entries))
    if early := [each.name for each in ranking.entries if each.place == "stopped early"]:
        yield f"Stopped early, being clearly beaten: {listing(early)}."


def trouble_of(entry: Ranked) -> str:
    cause = f": {one_line(entry.problem, 300).rstrip('.')}" if entry.problem else ""
    if entry.place == "failed":
        return f"{entry.name} failed, and is not ranked{cause}."
    if entry.is_penalised:
        return (
            f"{entry.name} lacks {entry.missing_share:.0%} of its scores, which count as failures "
            f"here{cause}."
        )
    return ""


def of_judge(judge: PreferenceJudge) -> list[str]:
    standing = f'The preference judge "{judge.judge}" is {judge.state}'
    advice = "" if judge.state == "trusted" else ", so nobody has shown that people agree with it"
    problem = [f"On some pairs {one_line(judge.problem, 300)}."] if judge.problem else []
    return [f"{standing}{advice}.", *biases(judge.leanings), *problem]


def of_pair(a: str, b: str, verdict: PairVerdict) -> str:
    if verdict.orders is None:
        return f"{a} (a) against {b} (b): {verdict.reason}."
    if len(set(verdict.orders)) > 1:
        return f"{a} and {b} tie, as the judge changed its mind with the order."
    said = {"a": f"{a} (a) beats {b} (b)", "b": f"{b} (b) beats {a} (a)", "tie": f"{a} and {b} tie"}
    return f"{said[verdict.orders[0]]}. {verdict.reason}"


def _bargains(best: list[Ranked]) -> Iterator[str]:
    """Among entries that are as good, the price decides."""
    for word, dimension, price in (("cheapest", "cost", "cost"), ("quickest", "latency", "p95_ms")):
        known = [(value, each.name) for each in best if (value := getattr(each, price)) is not None]
        if len(known) == len(best) > 1 and min(known)[0] < _WORTH_SAYING * max(known)[0]:
            least, most = (figure(dimension, each[0]) for each in (min(known), max(known)))
            unit = "a sample" if price == "cost" else "at p95"
            yield f"Of those, {min(known)[1]} is the {word}: {least} {unit}, against up to {most}."
