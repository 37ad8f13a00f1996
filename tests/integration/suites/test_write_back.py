import json
from pathlib import Path

import openpyxl
import pytest
from openpyxl.chart import BarChart

from tests.support.files import write_suite
from tests.support.programs import cli, cli_json


def mend(name):
    suite = write_suite(name)
    cli("cases", "save", suite, "id=b", "expected=zwei; 2")
    cli("cases", "archive", "tiny", "c")
    cli("cases", "save", "tiny", "id=d", "q=four", "expected=4", "tag:k=v")
    stored = cli_json("cases", "list", "tiny")["cases"]
    done = cli("cases", "write-back", "tiny")
    assert "1 row changed, 1 added and 1 removed" in done.stdout, done.stderr
    after = cli("cases", "list", suite, "--json")
    assert (json.loads(after.stdout)["cases"], after.stderr) == (stored, "")


def test_a_spreadsheets_csv_keeps_its_form_its_order_and_its_other_columns():
    rows = [
        "My cases;;;",
        "Owner;ID;Q;Expected",
        '"Ann";a;"one\r\nline";1',
        "Bo;b;two;2",
        "Cy;c;three;3",
    ]
    Path("c.csv").write_bytes("\r\n".join(rows).encode("utf-8-sig"))
    mend("c.csv")
    rows = [
        "My cases;;;",
        "Owner;ID;Q;Expected;tag:k",
        f"{rows[2]};",
        'Bo;b;two;"zwei; 2";',
        ";d;four;4;v",
        "",
    ]
    assert Path("c.csv").read_bytes() == "\r\n".join(rows).encode("utf-8-sig")


@pytest.mark.parametrize("name", ["c.jsonl", "c.json"])
def test_json_keeps_its_types(name):
    rows = [
        {"id": i, "variables": {"q": i * 2}, "expected": i, "n": 7, "tags": {"x": ["y"]}}
        for i in "abc"
    ]
    lines = "\n".join(map(json.dumps, rows))
    Path(name).write_text(lines if name.endswith("l") else json.dumps({"cases": rows}))
    mend(name)
    cli("cases", "save", "tiny", "id=a", "q=new", "tag:x=z")
    cli("cases", "write-back", "tiny")
    text = Path(name).read_text()
    first, second, _ = (
        map(json.loads, text.splitlines()) if name.endswith("l") else json.loads(text)["cases"]
    )
    assert first == rows[0] | {"variables": {"q": "new"}, "tags": {"x": "z"}}
    assert second == rows[1] | {"expected": "zwei; 2"}


def workbook(*charts):
    book = openpyxl.Workbook()
    for row in (["id", "q", "expected"], ["a", "one", 1], ["b", "two", 2], ["c", "three", 3]):
        book.active.append(row)
    book.create_sheet("Notes")["A1"] = "keep me"
    for chart in charts:
        book["Notes"].add_chart(chart)
    book.save("c.xlsx")


def test_a_workbook_keeps_its_other_sheets():
    workbook()
    mend("c.xlsx")
    book = openpyxl.load_workbook("c.xlsx")
    assert (book["Notes"]["A1"].value, book.active["C2"].value) == ("keep me", 1)


def test_a_workbook_with_a_chart_is_left_alone():
    workbook(BarChart())
    before = Path("c.xlsx").read_bytes()
    cli("cases", "archive", write_suite("c.xlsx"), "c")
    assert "would be lost" in cli("cases", "write-back", "tiny").stderr
    assert Path("c.xlsx").read_bytes() == before


def test_a_reworded_case_without_an_id_keeps_the_one_that_it_had():
    suite = write_suite([{"q": "one", "expected": "1"}, {"q": "two", "expected": "2"}])
    ids = [case["id"] for case in cli_json("cases", "list", suite)["cases"]]
    cli("cases", "save", suite, f"id={ids[0]}", "q=uno")
    before = Path("cases.csv").read_bytes()
    assert "would have 1 row changed" in cli("cases", "write-back", "tiny", "--dry-run").stdout
    assert Path("cases.csv").read_bytes() == before
    cli("cases", "write-back", "tiny")
    assert Path("cases.csv").read_text() == f"q,expected,id\nuno,1,{ids[0]}\ntwo,2,\n"
