import pytest

from slicewatch.model.transcript import last_answer, of_sample

ASKED = {"role": "user", "content": "Weather?"}
CALL = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look"}}]}
RESULT = {"role": "tool", "content": "rain"}
SAID = {"role": "assistant", "content": "It rains."}


@pytest.mark.parametrize(
    ("own", "output", "whole"),
    [
        (None, "It rains.", [ASKED, SAID]),
        (None, None, [ASKED]),
        ([CALL, RESULT], "It rains.", [ASKED, CALL, RESULT, SAID]),
        ([CALL, RESULT, SAID], "It rains.", [ASKED, CALL, RESULT, SAID]),
        ([ASKED, CALL, RESULT, SAID], "It rains.", [ASKED, CALL, RESULT, SAID]),
    ],
)
def test_a_transcript_runs_from_the_question_to_the_output(own, output, whole):
    assert of_sample([ASKED], own, output) == whole


def test_only_the_assistant_answers():
    found = [
        last_answer(turns) for turns in ([], [ASKED, RESULT], [ASKED, CALL], [SAID, CALL, ASKED])
    ]
    assert found == [None, None, "", "It rains."]
