"""Records outlive the cases and answers that they name, and every page must bear that."""

import pytest

from tests.integration.pages.app import text, visit
from tests.integration.pages.test_states import PAGES
from tests.integration.store.test_erasure import MARKER, planted  # noqa: F401
from tests.support.programs import cli, cli_json

VIEWS = [
    ("failures", {"view": "review"}),
    ("runs", {"view": "slices"}),
    ("traces", {"view": "traces"}),
]


@pytest.mark.filterwarnings("ignore:.*were forgotten")
@pytest.mark.parametrize(
    "erasures",
    [
        [["forget", "--text", MARKER]],
        [["prune", "--keep-days", "0"], ["delete", "audit", "set"]],
        [["forget", "--case", f"tiny/c{n}"] for n in range(12)],
    ],
    ids=["a text", "old answers", "every case"],
)
def test_every_page_and_report_opens(planted, erasures):  # noqa: F811
    comparison = cli_json("compare", "tiny", "-t", "t", "-t", "worse")["comparison"]
    for words in erasures:
        assert cli_json(*words, "--yes")["goes"]
    for page, query in [*((each, {}) for each in PAGES), *VIEWS]:
        app = visit(page, **query)
        assert [each.value for each in app.exception] == [], page
        assert erasures[0][1] != "--text" or "Quixby" not in text(app)
    for words in (
        *(f"releases {each} --html r.html --markdown r.md --csv r.csv" for each in planted),
        *(f"{verb} {planted[1]}" for verb in ("patterns", "explain", "receipt reproduce")),
        f"compare {comparison} --html c.html",
        *("thresholds tiny", "gate tiny -t t", "baseline export tiny -o b.json", "cases lint tiny"),
    ):
        assert (done := cli(*words.split())).returncode != 4, words + done.stderr
