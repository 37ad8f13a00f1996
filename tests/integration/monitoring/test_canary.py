import pytest

from slicewatch.store import alerts
from tests.support.programs import cli_json
from tests.support.traffic import TOPICS, Traffic, send, write_watched_suite


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_bad_canary_alerts_and_leads_to_its_own_traces(request, store):
    if store == "postgres":
        request.getfixturevalue("on_postgres")
    workspace, traffic = request.getfixturevalue("workspace"), Traffic()
    write_watched_suite()
    send(workspace, traffic.rows(300))
    canary = []
    for _ in range(2):  # so that the second turn needs what the first has stored
        rows = []
        for _ in range(15):
            canary += traffic.rows(1, version='β "2"', **dict.fromkeys(TOPICS, 0))
            rows += [canary[-1], *traffic.rows(29)]
        send(workspace, rows)
        falls = workspace.score_traces("tiny").falls
    (fall,) = falls
    assert (fall.slice, fall.after) == ('version β "2"', 0)
    assert len(alerts.open_alerts(workspace._context)) == 1
    assert set(cli_json("traces", "fall", fall.id)["traces"]) == {row["id"] for row in canary}
    found = cli_json("traces", "fall", fall.id, "--incident", "--reserve", "--accept")
    assert found["state"] == "accepted"
    assert alerts.open_alerts(workspace._context) == []
