"""Scores answers as a new run would, without a store."""

import asyncio
import csv
from pathlib import Path

from slicewatch.model.environment import Environment
from slicewatch.model.scorer import Answer, ScoringContext, parse_scorer
from slicewatch.model.spec import FROM_A_USER
from slicewatch.scorers.grading import grade
from slicewatch.scorers.tools import Tools


class Embeddings(dict):
    def get(self, shas):
        return {sha: self[sha] for sha in shas if sha in self}

    put = dict.update


def grades(spec, pairs, **more):
    """`pairs` are expected texts with their answers."""
    env = Environment(Path())
    scorer = parse_scorer(spec, FROM_A_USER).for_a_new_run(ScoringContext(env)).scorer

    async def graded():
        async with Tools(env, Embeddings(), None) as tools:
            answers = (Answer(text, expected=expected, **more) for expected, text in pairs)
            return await asyncio.gather(*(grade([scorer], each, tools) for each in answers))

    assert not any(scorer.objection(expected, "") for expected, _ in pairs)
    return asyncio.run(graded())


def graded(spec, expected, text="", **more):
    return grades(spec, [(expected, text)], **more)[0]


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def labelled_pairs(name="changed_facts.csv"):
    """A model wrote and labelled them. "changed" is the kind of fact, or empty for a paraphrase."""
    return rows_of(Path(__file__).parents[1] / "data" / name)
