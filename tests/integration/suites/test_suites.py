import hashlib
import json
from pathlib import Path

import pytest

from slicewatch import InputError
from slicewatch._util.texts import fill, variables_in
from slicewatch.model.hashing import digest
from slicewatch.runs.plan import plan_run
from slicewatch.store import suites
from slicewatch.suites.sources import find_suite
from slicewatch.suites.suite_file import read_suite_file
from tests.support.files import echo_cases, write_csv, write_suite

MODEL = {"model": "openai/m", "api_base": "http://127.0.0.1:1/v1"}
HEAD = 'name: s\nprompt: "{{q}}"\ncases: cases.csv\nscorers: {task: exact}\n'


def manifest(cases, **settings):
    path = write_suite(cases, **{"targets": {"t": MODEL}} | settings)
    return plan_run(find_suite(path, None), "t").manifest


def test_only_names_in_double_braces_are_variables():
    assert variables_in('Use {"a":{"b":1}} for {{q}}') == ["q"]
    assert variables_in("{{ first name }} {{ 7*7 }} {{}} {{q}}{{q}}") == ["first name", "q"]


@pytest.mark.parametrize("value", ["{{expected}}", "{{ 7*7 }}", r"\1", "{{b}}", r"\g<0>"])
def test_a_value_is_inserted_as_it_is(value):
    assert fill("<{{a}}|{{b}}>", {"a": value, "b": "B", "expected": "!"}) == f"<{value}|B>"


def test_a_hash_is_sha256_of_canonical_json():
    assert digest({"b": 1.0, "a": "è"}) == hashlib.sha256('{"a":"è","b":1}'.encode()).hexdigest()


def test_case_order_file_format_and_line_ends_change_no_hash():
    chunks = ['a|b "quoted"', "two\nlines", "中文"]
    cases = [
        {"id": "a", "q": "x\ny", "expected": "1.10", "context": json.dumps(chunks), "tag:k": "NA"},
        {"id": "b", "q": "0042", "expected": "None", "context": "", "tag:k": '["p", "q"]'},
    ]
    clean = manifest(cases)
    assert read_suite_file(Path("suite.yaml")).by_id["a"].context == tuple(chunks)
    assert manifest([cases[1], cases[0] | {"q": "x\r\ny"}]) == clean
    native = [
        cases[0] | {"context": chunks},
        {"id": "b", "q": "0042", "expected": "None", "tag:k": ["q", "p"]},
    ]
    Path("cases.jsonl").write_text("\r\n".join(map(json.dumps, native)))
    assert manifest("cases.jsonl") == clean


@pytest.mark.parametrize(
    ("change", "moved"),
    [
        ({"prompt": "Say {{q}}"}, ["prompt"]),
        ({"prompt": [{"role": "user", "content": "{{q}}"}]}, []),
        ({"scorers": {"task": "contains"}}, ["judge"]),
        ({"scorers": {"task": {"type": "exact", "ignore_case": False}}}, []),
        ({"cases": echo_cases(3)}, ["dataset"]),
        ({"gate": {"max_drop": 0.2}}, []),
        ({"targets": {"t": MODEL | {"temperature": 0}}}, ["model"]),
        ({"targets": {"t": MODEL | {"api_base": "http://127.0.0.1:2/v1"}}}, ["model"]),
        ({"targets": {"t": MODEL | {"api_key_env": "K", "timeout": 5, "concurrency": 2}}}, []),
        ({"targets": {"t": MODEL | {"prompt": "Own {{q}}"}}}, ["prompt"]),
        ({"targets": {"t": MODEL | {"retrieval": {"embedder": "e5"}}}}, ["retrieval"]),
    ],
)
def test_each_input_moves_its_own_hash(change, moved):
    before, after = manifest(echo_cases(2)), manifest(**{"cases": echo_cases(2)} | change)
    assert list(before) == ["model", "prompt", "retrieval", "judge", "dataset"]
    assert [name for name in before if before[name] != after[name]] == moved


def test_an_index_is_hashed_from_its_bytes():
    Path("index").mkdir()
    targets = {"t": MODEL | {"retrieval": {"index": "index/"}}}
    hashes = []
    for content in ("one", "two", "one"):
        Path("index/part").write_text(content)
        hashes.append(manifest(echo_cases(1), targets=targets)["retrieval"])
    assert hashes[0] == hashes[2] != hashes[1]


def test_prompt_files_hold_a_text_or_messages():
    write_csv("cases.csv", echo_cases(1))
    Path("v1.txt").write_bytes(b"Line\r\n{{q}}\r\n")
    Path("v2.yaml").write_text(
        '- {role: system, content: Be brief}\n- {role: user, content: "{{q}}"}'
    )
    Path("suite.yaml").write_text(
        "prompt_file: v1.txt\ncases: cases.csv\nscorers: {task: exact}\n"
        "targets: {no: {model: a/b}, 2026-06-01: {model: a/b, prompt_file: v2.yaml}}"
    )
    suite = read_suite_file(Path("suite.yaml"))
    rendered = [
        suite.prompt_for(suite.target(name)).render({"q": "Q"}) for name in ("no", "2026-06-01")
    ]
    assert rendered == [
        [{"role": "user", "content": "Line\nQ"}],
        [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Q"}],
    ]


def test_leading_zeros_in_a_suite_file_are_kept():
    write_csv("cases.csv", echo_cases(1))
    Path("suite.yaml").write_text(HEAD.replace("exact", "{type: exact, value: 0042}"))
    assert read_suite_file(Path("suite.yaml")).definition.scorers.task.value == "0042"
    Path("suite.yaml").write_text(HEAD.replace("exact", "{type: json, schema: {minimum: 0}}"))
    scorer = read_suite_file(Path("suite.yaml")).definition.scorers.task
    assert scorer.document()["schema"] == {"minimum": 0}


def test_a_case_without_an_id_gets_one_from_its_variables():
    rows = [{"q": "a", "expected": "1"}, {"q": "b", "expected": "2"}]
    first = [case.id for case in read_suite_file(write_suite(rows)).cases]
    changed = [rows[1] | {"expected": "3"}, rows[0]]
    assert [case.id for case in read_suite_file(write_suite(changed)).cases] == first[::-1]
    assert len(set(first)) == 2


def test_a_stored_suite_comes_back_equal(workspace):
    checks = '[{"type": "regex", "pattern": "a+", "negate": true}]'
    rich = {"title": "T", "context": '["x", "y"]', "tag:k": '["p", "q"]', "bucket": "Edge"}
    rich |= {
        "critical": "yes",
        "scorer": "contains",
        "threshold": "0",
        "temperature": "0",
        "checks": checks,
    }
    gate = {"slices": {"K = p": {"max_drop": {"task": 0.01}}}}
    path = write_suite(echo_cases(2, **rich), targets={"t": MODEL}, gate=gate)
    suite = read_suite_file(path)
    suites.save_from_file(workspace._context, suite, path)
    stored = suites.current(workspace._context, "tiny")
    assert stored == suite
    assert stored.version == suite.version
    assert (stored.cases[0].threshold, stored.cases[0].temperature) == (0, 0)
    assert stored.definition.gate.allowed_drop("k=p", "task") == 0.01


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "gates: {}", 'line 5: unknown key "gates". Did you mean "gate"'),
        (
            HEAD + "gate:\n  max_dorp: 1",
            'line 6: gate: unknown key "max_dorp". Did you mean "max_drop"',
        ),
        (HEAD + "gate:\n  repeats: 0", "line 6: gate.repeats should be greater than or equal to 1"),
        (
            HEAD + "gate: {max_drop: {task: 5}}",
            'gate.max_drop.task should be less than or equal to 1, but it is "5"',
        ),
        (HEAD + "gate: {slices: {k=x: {}}}", 'no case is in the slice "k=x"'),
        (HEAD + "gate: {min_spearman: 2}", "gate.min_spearman should be less than or equal to 1"),
        (
            HEAD + "targets:\n  t:\n    model: a/b\n    temprature: 1",
            'line 8: targets.t: unknown key "temprature". Did you mean "temperature"',
        ),
        (HEAD + "targets: {t: {modle: a/b}}", 'Did you mean "model"'),
        (HEAD + "targets: {t: {model: a/b, python: 'a:b'}}", "exactly one of"),
        (HEAD + "targets: {t: {model: gpt}}", "put the provider first"),
        (HEAD + "targets: {t: {python: bot.py}}", "module:function"),
        (HEAD + "targets: {t: {model: a/b, api_base: 'http://u:p@h'}}", "holds no key"),
        (HEAD.replace("exact", "{type: exact, value: 1.10}"), "put quotes around the number"),
        (HEAD + "name: again", "line 5: this key appears twice"),
        (HEAD + "format: 2", "Upgrade Slicewatch"),
        (HEAD + "gate: [\n", "not valid YAML"),
        (HEAD + "gate: !include g.yaml", "tags such as"),
        (HEAD.replace("exact", "exakt"), 'unknown scorer "exakt". Did you mean "exact"'),
        (HEAD.replace("exact", "{type: regex, pattern: '('}"), "not a valid regular expression"),
        (HEAD.replace('"{{q}}"', "{{q}}"), "quotes"),
        (HEAD.replace("{{q}}", "{{q}} {{title}}"), "reserved column"),
        (HEAD.replace("cases.csv", "gone.csv"), "gone.csv: there is no such file"),
        (HEAD.replace('prompt: "{{q}}"', ""), '"prompt" is missing'),
        ("just words", "this is not a suite"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "aliases",
        ),
    ],
)
def test_a_bad_suite_file_is_refused_with_line_and_fix(text, message):
    write_csv("cases.csv", echo_cases(1))
    Path("suite.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_suite_file(Path("suite.yaml"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            "id,q,expected\na,1,x\nb,2,x\na,3,x",
            'cases.csv, row 4: the id "a" is already used in row 2',
        ),
        ("q,expected\n1,x\n1,y", "row 3: it has the same variables as row 2"),
        (
            "id,question,expected\na,1,x",
            'row 2: the prompt uses {{q}}, but there is no "q" column. Columns: id, question,',
        ),
        ("id,expected,q\na,x,1\nb,x", 'row 3: the prompt uses {{q}}, but this row has no "q"'),
        ("id,q,expected\na,1,", "row 2: the exact scorer needs an expected answer"),
        ("q,expected,bucket\n1,x,prodution", 'Did you mean "production"'),
        ("q,expected,critical\n1,x,maybe", "Write true or false"),
        ("q,expected,threshold\n1,x,85", "from 0 to 1"),
        ("q,expected,checks\n1,x,contains", "checks is not JSON"),
        ("q,expected,scorer\n1,(,regex", "row 2: the pattern is not a valid"),
        pytest.param(
            "q,expected,tag:user\n" + "".join(f"{n},x,{n // 2}\n" for n in range(4002)),
            '"tag:user" has 2,001 values',
            id="slices",
        ),
    ],
)
def test_a_bad_case_is_refused_with_row_and_fix(table, message):
    Path("cases.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        read_suite_file(write_suite("cases.csv"))


def test_a_run_never_starts_with_every_variable_empty():
    with pytest.raises(InputError, match="no case has a value"):
        manifest(echo_cases(2, q=""))


def test_a_tag_that_is_spelled_two_ways_is_pointed_out():
    cases = [
        case | {"tag:lang": tag} for case, tag in zip(echo_cases(2), ("en", "EN"), strict=True)
    ]
    with pytest.warns(UserWarning, match='"lang=EN" and "lang=en" are two slices'):
        assert (
            read_suite_file(write_suite(cases, gate={"mode": "Warn"})).definition.gate.mode
            == "warn"
        )
