"""Seeded property tests."""

import json
import re

import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from slicewatch._util.texts import fill, variables_in
from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.table import Vocabulary
from slicewatch.disk.tables.write import table_bytes
from slicewatch.model.hashing import Version
from slicewatch.model.judge import Scale
from slicewatch.model.scorer import Score
from slicewatch.scorers.judge_replies import read_score

TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from("{}\"',;|\t\n=\\"))
DOCUMENTS = st.recursive(
    TEXT | st.booleans() | st.none() | st.integers(-(2**50), 2**50) | st.floats(-1e30, 1e30),
    lambda inner: st.lists(inner) | st.dictionaries(TEXT | st.sampled_from("aB_"), inner),
    max_leaves=8,
)


@given(st.lists(st.tuples(st.text("ab \n\\$1%"), st.sampled_from("xy"))), TEXT, TEXT)
def test_a_template_is_its_pieces_with_the_values_between(pieces, x, y):
    template, values = "".join(f"{text}{{{{ {name}}}}}" for text, name in pieces), {"x": x, "y": y}
    assert fill(template, values) == "".join(text + values[name] for text, name in pieces)
    assert set(variables_in(template)) == {name for _, name in pieces}


@given(
    st.lists(st.tuples(TEXT, TEXT), min_size=1), st.sampled_from(["csv", "tsv", "json", "jsonl"])
)
def test_a_table_comes_back_as_it_was_written(pairs, ending):
    rows = [{"id": f"c{n}", "q": q, "expected": answer} for n, (q, answer) in enumerate(pairs)]
    rows = [{name: re.sub("\r\n?", "\n", cell) for name, cell in row.items()} for row in rows]
    written = table_bytes(f"t.{ending}", list(rows[0]), rows)
    table = parse_table(f"t.{ending}", written, Vocabulary(rows[0]))
    assert [row.cells for row in table.rows] == rows


@given(DOCUMENTS)
def test_what_is_hashed_is_rfc_8785(document):
    assert Version.of(document).body.encode() == rfc8785.dumps(document)


@given(st.integers(-3, 9), TEXT, st.text("Here is my verdict.\n"), st.booleans())
def test_a_judges_score_is_read_only_on_its_scale(score, reason, prose, fenced):
    verdict = json.dumps({"reason": reason, "score": score})
    found = read_score(f"{prose}\n```json\n{verdict}\n```" if fenced else verdict, "x", Scale(1, 5))
    assert (found.value if isinstance(found, Score) else None) == (
        (score - 1) / 4 if 1 <= score <= 5 else None
    )


@given(TEXT.filter(lambda text: not re.search(r"\d", text)))
def test_a_reply_without_a_number_is_never_a_score(reply):
    assert not isinstance(read_score(reply, "x", Scale(1, 5)), Score)
