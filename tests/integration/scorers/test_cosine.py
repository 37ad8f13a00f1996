"""The cosine scorer with the real model."""

from pathlib import Path

import pytest

from slicewatch import InputError
from slicewatch.scorers import local_models
from slicewatch.scorers.local_models import pieces
from slicewatch.store import caches
from tests.support.files import echo_cases, write_recorded_suite, write_suite

pytestmark = pytest.mark.xdist_group("cosine")

REFUND = "You will get a refund within ten days."


@pytest.fixture(scope="module")
def model():
    return local_models.load_embedder(local_models.DEFAULT_MODEL, local_models.DEFAULT_MODEL)


def scores(workspace, pairs, **settings):
    cases = [{"id": f"c{n}", "q": "q", "expected": pair[0]} for n, pair in enumerate(pairs)]
    outputs = {f"c{n}": pair[1] for n, pair in enumerate(pairs)}
    suite = write_recorded_suite(cases, outputs, outputs, **{"scorers": None} | settings)
    return [
        (s.scores["task"], s.outcome)
        for s in workspace.samples(workspace.run(suite, target="new").run)
    ]


def test_the_default_scorer_is_multilingual_cosine(workspace, model):
    answers = [REFUND, "Riceverai un rimborso entro dieci giorni.", "Descale the boiler monthly."]
    found = scores(workspace, [(REFUND, answer) for answer in [*answers, ""]])
    assert [outcome for _, outcome in found] == ["passed", "passed", "failed", "failed"]
    reference = model.similarity(model.encode([REFUND]), model.encode(answers))[0].clamp(min=0)
    assert [score for score, _ in found] == pytest.approx([*reference.tolist(), 0], abs=1e-4)
    assert found[0][0] == 1


def test_the_end_of_a_long_text_counts(workspace, model):
    opening = "The committee met on Monday and went through the budget line by line. " * 25
    first = opening + "In the end everybody agreed, and the plan was approved with applause. " * 4
    second = opening + "Then the building caught fire, and they all ran out into the street. " * 4
    assert float(model.similarity(model.encode(first), model.encode(second))) == pytest.approx(1)
    ((score, _),) = scores(workspace, [(first, second)])
    assert score < 0.99
    windows = pieces(model.tokenizer, first, model.max_seq_length - 8)
    assert "".join(windows) == first
    assert max(len(model.tokenizer(each)["input_ids"]) for each in windows) <= model.max_seq_length


def test_texts_are_embedded_in_batches_and_only_once(workspace, model, monkeypatch):
    batches, encode = [], model.encode
    monkeypatch.setattr(
        model, "encode", lambda texts, **options: batches.append(texts) or encode(texts, **options)
    )
    pairs = [(REFUND, f"Answer number {n}") for n in range(20)]
    assert scores(workspace, pairs) == scores(workspace, pairs)
    assert [len(batch) for batch in batches] == [21]


def test_a_folder_can_be_the_model_and_moves_the_judge_hash(workspace):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").save("english")
    pair = [(REFUND, "Riceverai un rimborso entro dieci giorni.")]
    assert scores(workspace, pair)[0][1] == "passed"
    caches.choose_model(workspace._context, "english")
    assert scores(workspace, pair)[0][1] == "failed"
    after, before = workspace.runs()
    release = workspace.gate("tiny", run=after.run, baseline=before.run)
    assert (release.moved, release.verdict, release.cells[0].baseline) == (("judge",), "hold", 0)


def test_a_model_that_cannot_be_loaded_stops_the_run_before_any_call(workspace, provider):
    Path("empty").mkdir()
    suite = write_suite(
        echo_cases(2), targets={"t": provider.target()}, scorers={"task": {"model": "empty"}}
    )
    with pytest.raises(InputError, match=r"can't be loaded.*Settings → Embeddings"):
        workspace.run(suite, target="t")
    with pytest.raises(InputError, match="can't be loaded"):
        caches.choose_model(workspace._context, "empty")
    assert (provider.calls, caches.chosen_model(workspace._context)) == (
        [],
        local_models.DEFAULT_MODEL,
    )
