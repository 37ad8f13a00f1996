"""A button that adds to the address keeps what is there."""

import pytest

from tests.integration.pages.app import press, visit
from tests.support.files import echo_cases


@pytest.mark.parametrize("query", [{"page": "2"}, {"explain": ""}])
def test_explaining_keeps_the_rest_of_the_address(workspace, script, pinned, query):
    suite = pinned(echo_cases(12), repeats=2)
    script.play(lambda case, turn: False)
    release = workspace.gate(suite, target="t").release
    app = press(visit("releases", release=release, **query), "Explain the change")
    assert not app.exception
    assert app.query_params == {"release": release, **query, "explain": "1"}
