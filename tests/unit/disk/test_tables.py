import csv
import io
import json
from datetime import date
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slicewatch import InputError
from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.table import Row, Vocabulary
from slicewatch.disk.tables.values import parse_timestamp
from slicewatch.disk.tables.write import to_csv
from slicewatch.model import limits
from slicewatch.targets.recorded import RecordedSpec, RecordedTarget
from tests.support.files import write_csv

COLUMNS = Vocabulary(["id", "question", "expected"], prefixes=["tag"])
CLEAN = [{"id": "c1", "question": "Quanto costa?", "expected": "3,50"}]


def read(content, name="cases.csv"):
    raw = content.encode() if isinstance(content, str) else content
    return [row.cells for row in parse_table(name, raw, COLUMNS).rows]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffid,question,expected\r\nc1,Quanto costa?,"3,50"\r\n',
        'id,question,expected\rc1,Quanto costa?,"3,50"',
        "id;question;expected\nc1;Quanto costa?;3,50\n",
        "id\tquestion\texpected\nc1\tQuanto costa?\t3,50\n",
        "id|question|expected\nc1|Quanto costa?|3,50\n",
        'id, question, expected\nc1, Quanto costa?, "3,50"\n',
        "sep=;\nid;question;expected\nc1;Quanto costa?;3,50\n",
        "Golden set, v2, final, really\n\n;;\nid;question;expected\n\nc1;Quanto costa?;3,50\n;;\n",
        ";id;question;expected;\n;c1;Quanto costa?;3,50;\n",
        " ID ;Question;EXPECTED\nc1;Quanto costa?;3,50\n",
    ],
)
def test_csv_as_people_save_it(text):
    assert read(text) == CLEAN


def test_every_format_gives_the_same_rows():
    assert read(json.dumps(CLEAN), "c.json") == CLEAN
    assert read(json.dumps({"cases": CLEAN}), "c.JSON") == CLEAN
    assert read(f"\n{json.dumps(CLEAN[0])}\n\n", "c.jsonl") == CLEAN
    book = workbook(Notes=[["Read me"]], Cases=[["Title"], [], [*CLEAN[0]], [*CLEAN[0].values()]])
    assert read(saved(book), "c.xlsx") == CLEAN


def test_cells_stay_the_strings_that_were_written():
    exact = [{"id": "0042", "question": "None", "expected": "1.10", "tag:region": "NA"}]
    assert read("id,question,expected,TAG: Region\n0042,None,1.10,NA\n") == exact
    written = '[{"id": "0042", "question": "None", "expected": 1.10, "tag:region": "NA"}]'
    assert read(written, "c.json") == exact
    assert read(to_csv(list(exact[0]), exact)) == exact


def test_a_workbook_gives_what_its_cells_show():
    book = workbook(
        Cases=[["id", "question", "expected", "a", "b"], [42, date(2026, 1, 2), 1.1, 7, 0.846]]
    )
    for address, number_format in {"A2": "0000", "C2": "0.00", "E2": "0.00"}.items():
        book["Cases"][address].number_format = number_format
    assert read(saved(book), "c.xlsx") == [
        {"id": "0042", "question": "2026-01-02", "expected": "1.10", "a": "7", "b": "0.846"}
    ]


@pytest.mark.parametrize(("cell", "holds"), [('="a"&"b"', "a formula"), ("#N/A", "the error #N/A")])
def test_a_workbook_cell_without_a_value_is_refused(cell, holds):
    with pytest.raises(InputError, match=f'row 2: "question" holds {holds}'):
        read(saved(workbook(Cases=[["id", "question"], ["c1", cell]])), "c.xlsx")


def test_a_long_cell_is_read_whole():
    assert read(f"id,question\nc1,{'x' * 200_000}\n")[0]["question"] == "x" * 200_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", "id,question\nc1,a\nc2,one, two\n", "c.csv, row 3: cell 3 has no column name"),
        ("c.csv", 'id,question\nc1,"open\nc2,b\n', "c.csv, row 2: a quoted cell does not end"),
        ("c.csv", "id,question,ID\n1,2,3\n", 'c.csv, row 1: two columns are named "id"'),
        ("c.csv", "id,question\nc1,caffè\n".encode("cp1252"), "c.csv, line 2: this is not UTF-8"),
        ("c.csv", "", "has no rows"),
        ("c.csv", "id,question\n", "has no rows"),
        ("c.jsonl", '{"id": 1}\n{"id": \n', "c.jsonl, line 2: this is not valid JSON"),
        ("c.json", "[1]", "c.json, row 1: this is not an object"),
        ("c.json", '{"id": 1, "question": 2}', "is an array"),
        ("c.json", '[{"id": "\\ud83d"}]', "half a character"),
        pytest.param("c.json", "[" * 100_000, "nested over 100 levels", id="deep"),
        ("c.xlsx", "not a zip", "not a readable workbook"),
        ("c.xls", "x", "unknown kind of table"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_two_sheets_that_could_be_the_table_are_refused():
    rows = [["id", "question"], ["c1", "a"]]
    with pytest.raises(InputError, match='"Old" and "New" could both be the table'):
        read(saved(workbook(Old=rows, New=rows)), "c.xlsx")


def test_limits_are_stated(monkeypatch):
    monkeypatch.setattr(limits, "CELL_CHARACTERS", 200_000)
    with pytest.raises(InputError, match="row 2: a cell is over the limit of 200,000"):
        read(f"id,question\nc1,{'x' * 200_001}\n")
    monkeypatch.setattr(limits, "TABLE_BYTES", limits.MIB)
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        read("x" * (limits.MIB + 1))


@pytest.mark.parametrize(
    ("written", "value"), [("4,5", 4.5), ("0,850", 0.85), (" 12 ", 12), ("", None)]
)
def test_numbers_take_a_decimal_comma(written, value):
    assert Row("r.csv", 2, {"ms": written}).amount("ms") == value


@pytest.mark.parametrize("written", ["4,292", "nan", "inf", "-1", "12 ms"])
def test_an_ambiguous_or_impossible_number_is_refused(written):
    with pytest.raises(InputError, match=f'r.csv, row 2: ms is "{written}"'):
        Row("r.csv", 2, {"ms": written}).amount("ms")


def test_formulas_stay_text_and_negative_numbers_stay_numbers():
    cells = ["=1+1", "+x", "-x", "@x", " =1", "-3.5", -0.47, "a=b"]
    content = to_csv(["v"], [{"v": cell} for cell in cells]).decode("utf-8-sig")
    written = [row[0] for row in csv.reader(io.StringIO(content))]
    assert written == ["v", "'=1+1", "'+x", "'-x", "'@x", "' =1", "-3.5", "-0.47", "a=b"]


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r")), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(questions, separator):
    rows = [{"id": f"c{n}", "question": question} for n, question in enumerate(questions)]
    text = io.StringIO()
    writer = csv.DictWriter(text, ["id", "question"], delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    assert read(text.getvalue()) == rows


@pytest.mark.parametrize(
    ("column", "numbers"),
    [
        (["1,250.5", "12,000", "1.250"], [1250.5, 12000, 1.25]),
        (["1.250,5", "12.000", "1,250"], [1250.5, 12000, 1.25]),
        (["1\u202f250,5", "80 ms", "1'000'000", "１２．５"], [1250.5, 80, 1e6, 12.5]),
        (["250.125", "3"], [250.125, 3]),
    ],
)
def test_a_column_shows_how_its_numbers_are_written(column, numbers):
    write_csv("r.csv", [{"id": "c", "output": "a", "latency_ms": each} for each in column])
    with Path("r.csv").open("a") as file:
        file.write("```\n")
    answers = RecordedTarget(Path("r.csv"), RecordedSpec(recorded="r.csv"))._answers
    assert {case: [a.latency_ms for a in each] for case, each in answers.items()} == {"c": numbers}


def test_a_date_that_lost_its_format_is_still_that_date():
    # In a spreadsheet, 1 January 2026 is day 46023.
    assert parse_timestamp("46023,75").isoformat() == "2026-01-01T18:00:00+00:00"
