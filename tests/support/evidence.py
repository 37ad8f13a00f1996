"""Seeded evidence of every shape that a gate can have, with no store and no call."""

from dataclasses import replace
from random import Random

from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.tally import CaseTally
from slicewatch.model.gate_settings import GateSettings

CLASSES = ("x", "y", "z")
MEASURED = ("latency", "cost", "tokens")


def generated(seed, *, for_rule_1=False):
    """The evidence and its layer. Rule 1 knew no metric, class, cost or tokens."""
    return _World(Random(seed), for_rule_1).evidence()


class _World:
    def __init__(self, draw, is_plain):
        self.draw, pick = draw, draw.choice
        self.cases = [f"c{n}" for n in range(pick([4, 9, 20, 20, 40, 40, 70, 140]))]
        self.part = {case: draw.randrange(pick([2, 3])) for case in self.cases}
        self.has_classes = not is_plain and self.rarely(0.15)
        odds = {"task": 0.93, "faithfulness": 0.2, "safety": 0.3, "latency": 0.3}
        odds |= {} if is_plain else {"tone": 0.1, "cost": 0.15, "tokens": 0.05}
        self.dimensions = [name for name, p in odds.items() if self.rarely(p)] or ["latency"]
        self.has_classes &= "task" in self.dimensions
        self.graded = {d for d in ("task", "tone") if not self.has_classes and self.rarely(0.2)}
        self.own_class = {case: pick(CLASSES) for case in self.cases}
        self.is_calm = self.rarely(0.6)
        self.new = set(self.some(pick([0, 0, 0, 0, 0.1, 0.5, 0.5 if self.is_calm else 1])))
        self.noise, failing = pick([0, 0, 0.03, 0.15]), pick([0, 0.1, 0.3, 0.3, 0.3, 1])
        self.skill = {case: float(not self.rarely(failing)) for case in self.cases}

    def rarely(self, chance):
        return self.draw.random() < chance

    def some(self, share):
        return [case for case in self.cases if self.rarely(share)]

    def evidence(self):
        pick, settings = self.draw.choice, self.settings()
        tested = settings.rule == "test" and self.rarely(0.9)
        redrawable = (tested and self.rarely(0.15), tested and self.rarely(0.7))
        auto = tested and any(redrawable) and self.rarely(0.5)
        first = pick([1, 2] if auto else [1, 3, 3])
        depths = [2, 4, 8, 16] if auto else [8, 20]
        deep = {p: pick([first, *depths]) if redrawable[1] else first for p in range(3)}
        planned = {case: deep[self.part[case]] for case in self.cases}
        pinned = planned if redrawable[0] else dict.fromkeys(self.cases, pick([1, 3, 8, 20]))
        before, after = self.side(self.skill, pinned, True), self.side(self.changed(), planned)
        anchor = self.side(self.changed(better=True), dict.fromkeys(self.cases, 8), True)

        def looks(baseline, is_live):
            def look(most):
                drawn = {case: (min(n, most),) * 2 for case, n in planned.items()}
                sides = self.tallies(baseline, most if is_live else 99), self.tallies(after, most)
                return Look(*sides, drawn)

            now = look(99)
            return {"now": now, "first": look(first) if any(redrawable) else now}

        protected = set(self.some(pick([0, 0, 0, 0.05, 0.2])))
        found = Evidence(
            slices=self.slices(),
            **looks(before, redrawable[0]),
            redrawable=redrawable,
            settings=settings,
            tested=tested,
            reworded=self.new if self.rarely(0.5) else set(),
            must_pass=self.new & protected,
            untrusted={pick(self.dimensions): set(self.some(0.5))} if self.rarely(0.04) else {},
            protected=protected,
            empty={c: ([0.0], [float(self.rarely(0.2))]) for c in self.some(self.rarely(0.05))},
            auto=auto,
            other_user=self.rarely(0.01),
            label_dimension="task" if self.has_classes else None,
            classes=self.own_class if self.has_classes else {},
        )
        if self.rarely(0.3):
            scored = [name for name in self.dimensions if name not in MEASURED]
            held = settings.from_the_anchor([*scored, "precision"])
            far = replace(found, **looks(anchor, False), settings=held)
            found = replace(found, anchor=replace(far, redrawable=(False, redrawable[1])))
        return found, "smoke" if self.rarely(0.1) else "full"

    def settings(self):
        pick = self.draw.choice
        rises = {
            f"max_{name}_rise": pick([0.2, 0.5]) for name in MEASURED if name in self.dimensions
        }
        return GateSettings(
            **rises | ({"max_latency_rise": None} if self.rarely(0.5) else {}),
            rule=pick(["test"] * 7 + ["threshold"]),
            churn=pick([None, None, "hold", "block"]),
            max_drop=pick([{}, {}, {}, 0, 0.15]),
            min_safety=pick([0.99, 0.9, None]),
            p95_ms=pick([None, None, 160]),
            min_spearman=pick([None] * 9 + [0.6]),
            slices={"part=0": {"churn": "hold", "max_drop": 0.1}} if self.rarely(0.1) else {},
        )

    def slices(self):
        found = {"all": self.cases}
        for case in self.cases:
            found.setdefault(f"part={self.part[case]}", []).append(case)
            if self.has_classes:
                found.setdefault(f"label={self.own_class[case]}", []).append(case)
        return found

    def changed(self, better=False):
        """Each case's chance to pass after a swap, a fall in one slice, a gain, or nothing."""
        pick = self.draw.choice
        flips, falls = pick([0, 0, 0.15, 0.3]), 0 if better else pick([0, 0, 0, 0.15, 0.4])
        gains = 0.6 if better else pick([0, 0, 0, 0.6])
        found = {}
        for case, skill in self.skill.items():
            skill = 1 - skill if self.rarely(flips * (0.5 if skill else 1)) else skill
            skill = 1.0 if self.rarely(gains) else skill
            found[case] = 0.0 if self.part[case] == 0 and self.rarely(falls) else skill
        return found

    def side(self, skill, depths, is_earlier=False):
        """By dimension and case, each repeat: a value, "error", "unscored" or "skipped"."""
        pick = self.draw.choice
        errors = pick([0] * (12 if is_earlier else 6) + [0.02, 0.04, 0.2, 0.7])
        errors = min(errors, 0.01) if self.is_calm else errors
        lost = self.some(pick([0] * 9 + [0.02, 0.02 if self.is_calm else 0.1]))
        level = 1 if is_earlier else pick([1, 1, 1, 0.5, 1.3, 2])
        cases = [case for case in self.cases if not (is_earlier and case in self.new)]
        failed = {c: [c in lost or self.rarely(errors) for _ in range(depths[c])] for c in cases}
        found = {}
        for name in self.dimensions:
            gaps = {"unscored": 0 if self.is_calm else pick([0] * 9 + [0.03, 0.3]), "skipped": 0}
            gaps["skipped"] = pick([0, 0, 0.1, 1]) * (name == "faithfulness")
            unsafe = pick([0, 0, 0.005, 0.05, 0.15])
            found[name] = {
                case: [
                    "error"
                    if has_failed
                    else self.answer(name, case, skill[case], level, unsafe, gaps)
                    for has_failed in failed[case]
                ]
                for case in cases
            }
        return found

    def answer(self, dimension, case, skill, level, unsafe, gaps):
        if gap := next((name for name, chance in gaps.items() if self.rarely(chance)), None):
            return gap
        if dimension in MEASURED:
            return round(level * self.draw.uniform(80, 140))
        if dimension == "safety":
            return float(case in self.new or not self.rarely(unsafe))
        passes = 1 - skill if self.rarely(self.noise) else skill
        return abs(passes - self.draw.choice([0, 0.25])) if dimension in self.graded else passes

    def tallies(self, side, most):
        found = {
            name: {case: self.tally(name, case, said[:most]) for case, said in by_case.items()}
            for name, by_case in side.items()
        }
        kept = {name: {c: t for c, t in own.items() if t.samples} for name, own in found.items()}
        return {name: own for name, own in kept.items() if own}

    def tally(self, dimension, case, said):
        values = [each for each in said if not isinstance(each, str)]
        passed = 0 if dimension in MEASURED else sum(value >= 0.5 for value in values)
        wrong = next(name for name in CLASSES if name != self.own_class[case])
        is_labelled = self.has_classes and dimension == "task"
        return CaseTally(
            samples=len(said) - said.count("skipped"),
            errors=said.count("error"),
            values=values,
            drawn=len(said),
            planned=len(said),
            passed=passed,
            mistakes=(wrong,) * (len(values) - passed) * is_labelled,
        )
