import json
from pathlib import Path

import pandas as pd
import pytest

from slicewatch import InputError
from slicewatch.disk.files import check_size
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.programs import cli, cli_json


def cases_of(name, **settings):
    found = cli_json("cases", "list", write_suite(name, **settings))["cases"]
    return [{key: value for key, value in case.items() if key != "status"} for case in found]


def test_what_pandas_writes_gives_the_clean_result():
    rows = [
        {
            "id": "a",
            "q": "one",
            "expected": "['x', 'y']",
            "context": ["it's", "b"],
            "tag:k": ["u", "v"],
        },
        {"id": "b", "q": "two", "expected": "2", "context": None, "tag:k": ["u"]},
    ]
    Path("clean.json").write_text(json.dumps(rows))
    pd.DataFrame(rows).to_csv("frame.csv")
    Path("nan.jsonl").write_text("\n".join(map(json.dumps, rows)).replace("null", "NaN"))
    assert cases_of("frame.csv") == cases_of("nan.jsonl") == cases_of("clean.json")
    assert cases_of("frame.csv")[0]["tags"] == {"k": ["u", "v"]}


@pytest.mark.parametrize(("encoding", "mark"), [("windows-1252", ";"), ("utf-16", "\t")])
def test_excels_other_encodings_are_named_and_never_guessed(encoding, mark):
    Path("c.txt").write_bytes(
        "id|q|expected|critical\r\na|Größe?|5 €|WAHR\r\n".replace("|", mark).encode(encoding)
    )
    assert (
        'name its "encoding", such as windows-1252'
        in cli("cases", "list", write_suite("c.txt")).stderr
    )
    wanted = {"id": "a", "variables": {"q": "Größe?"}, "expected": "5 €", "critical": True}
    assert cases_of("c.txt", encoding=encoding) == [wanted]
    assert (
        'no encoding "klingon"'
        in cli("cases", "list", write_suite("c.txt", encoding="klingon")).stderr
    )
    assert (
        cli_json("cases", "import", write_suite(echo_cases(1)), "c.txt", "--encoding", encoding)[
            "added"
        ]
        == 1
    )


def test_rows_of_openai_evals_are_conversations(workspace, provider):
    turns = [{"role": "system", "content": "Echo."}, {"role": "user", "content": "hi"}]
    Path("e.jsonl").write_text(json.dumps({"input": turns, "ideal": ["hello", "hi"]}))
    suite = write_suite("e.jsonl", prompt="{{input}}", targets={"t": provider.target()})
    assert workspace.run(suite, target="t", repeats=1).passed == 1
    assert provider.calls[0].body["messages"] == turns


def test_a_limit_is_named_exactly():
    Path("c.csv").write_text("A title\n" * 51 + "id,q,expected\na,b,c\n")
    said = cli("cases", "list", write_suite("c.csv")).stderr
    assert "row 52: this looks like the header, but at most 50 rows" in said
    with pytest.raises(
        InputError, match=r"536,870,913 bytes is over the limit of 512 MiB \(536,870,912"
    ):
        check_size("big.csv", 2**29 + 1, 2**29)


def test_a_trace_without_a_readable_latency_is_kept(workspace):
    write_csv("t.csv", [{"id": "a", "timestamp": "2026-01-01", "q": "hi", "latency_ms": "n/a"}])
    assert workspace.import_traces(write_suite(echo_cases(1)), "t.csv").imported == 1
