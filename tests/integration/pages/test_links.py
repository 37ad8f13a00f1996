"""The address keeps what the user chose."""

from datetime import UTC, datetime

import pytest

from tests.integration.pages.app import field, press, visit
from tests.support.files import echo_cases


@pytest.mark.parametrize("query", [{"page": "2"}, {"explain": ""}])
def test_explaining_keeps_the_rest_of_the_address(workspace, script, pinned, query):
    suite = pinned(echo_cases(12), repeats=2)
    script.play(lambda case, turn: False)
    release = workspace.gate(suite, target="t").release
    app = press(visit("releases", release=release, **query), "Explain the change")
    assert not app.exception
    assert app.query_params == {"release": release, **query, "explain": "1"}


def test_two_releases_that_read_alike_are_told_apart(workspace, script, pinned, time_machine):
    time_machine.move_to(datetime(2030, 1, 1, tzinfo=UTC))  # so that they share their minute
    suite = pinned(echo_cases(12), repeats=2)
    script.play(lambda case, turn: False)
    earlier, later = (workspace.gate(suite, target="t").release for _ in range(2))
    app = visit("failures", of=later).run()
    assert app.query_params["of"] == later
    assert (
        field(app.selectbox, "Release or run").select(earlier).run().query_params["of"] == earlier
    )
    assert field(app.selectbox, "Release or run").select(later).run().query_params["of"] == later


def test_what_a_replaced_widget_held_is_no_choice(workspace, script, pinned):
    """After Back, the browser may send it once more."""
    workspace.gate(pinned(echo_cases(12), repeats=2), target="t")
    app = visit("failures")
    late = app._tree.get_widget_states()
    app.query_params["view"] = "rescore"
    message = app.run()._tree.get_widget_states()
    present = {each.id for each in message.widgets}
    message.widgets.extend(each for each in late.widgets if each.id not in present)
    assert app._run(message).query_params == {"view": "rescore"}
