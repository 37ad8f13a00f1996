import shlex

import pytest

from slicewatch.model.errors import InputError, remedy
from slicewatch.model.messages import ACTIONS, collected, explained, sentence, warn


def test_no_page_is_told_to_pass_a_flag():
    assert [code for code, (_, on_a_page) in ACTIONS.items() if "--" in on_a_page] == []


def test_a_name_stays_one_word_of_its_command():
    error = InputError("None yet.", remedy("pin", suite="my {suite}; rm", target="it's"))
    assert shlex.split(explained(error))[-3:] == ["my {suite}; rm", "--target", "it's"]
    assert explained(error, "page") == "None yet. Launch a run, and press Pin as the baseline."


def test_a_finding_is_collected_once_and_else_is_a_warning():
    with collected() as told:
        for _ in range(2):
            warn("not_encrypted", file="a.db")
    assert list(map(sentence, told)) == ["a.db is not encrypted."]
    with pytest.warns(UserWarning, match="b.db is not encrypted"):
        warn("not_encrypted", file="b.db")
