"""Authoring stored suites."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slicewatch import InputError, Workspace
from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.table import Vocabulary
from slicewatch.disk.tables.write import WRITTEN_SUFFIXES, to_csv
from slicewatch.frontends.demo import SUITE
from slicewatch.model.case import Case
from slicewatch.model.errors import SlicewatchWarning
from slicewatch.model.target import as_text, from_text
from slicewatch.store import providers, suites
from slicewatch.suites import case_import, case_table, editing, export, history, status
from slicewatch.suites.sources import stored_suite
from tests.support.files import echo_cases, write_suite
from tests.support.programs import SLICEWATCH, cli, cli_json
from tests.support.provider import Answer

AWKWARD = [
    {
        "id": "0042",
        "q": "=1+1",
        "expected": "None",
        "context": json.dumps(['a|b "c"', "two\nlines", "中文"]),
        "tag:region": "NA",
        "threshold": "0",
    },
    {
        "id": "-b",
        "title": "'=quoted",
        "q": "1.10",
        "note": " padded ",
        "context": json.dumps(['["one chunk"]']),
        "tag:region": '["x", "y"]',
        "checks": '[{"type": "json", "schema": {"type": "object"}, "negate": true}]',
        "critical": "yes",
        "bucket": "edge",
        "temperature": "0.5",
    },
]


@pytest.fixture
def store(workspace, provider):
    editing.create_suite(workspace._context, "mine", "{{q}}")
    editing.set_scorer(workspace._context, "mine", {"type": "exact"})
    providers.save(workspace._context, "local", address=provider.address + "/v1")
    return workspace._context


def add(store, rows):
    return [editing.save_case(store, "mine", row) for row in rows]


def current(store):
    return suites.current(store, "mine")


def words(store):
    return [each.word for each in status.statuses(store, current(store)).values()]


def test_prompts_keep_their_history_and_can_be_restored(store):
    editing.set_prompt(store, "mine", "[system]\nBe brief\n\n[user]\n{{q}}")
    add(store, echo_cases(1))
    assert [message.role for message in current(store).definition.prompt] == ["system", "user"]
    history.restore_prompt(store, "mine", 1)
    versions = history.prompt_history(store, "mine")
    assert [(each.number, each.text[:8]) for each in versions] == [
        (3, "{{q}}"),
        (2, "[system]"),
        (1, "{{q}}"),
    ]
    assert len(current(store).cases) == 1


def test_only_a_leading_role_line_makes_messages():
    messages = [{"role": "system", "content": "a\n"}, {"role": "user", "content": "b\n\nc"}]
    assert from_text(as_text(messages)) == messages
    assert from_text("Reply to:\n[user]\nhi") == "Reply to:\n[user]\nhi"


def test_cases_are_edited_copied_tagged_and_archived(store):
    first, _ = add(store, [{"q": "a", "expected": "a"}, {"q": "b" * 150, "expected": "b"}])
    editing.save_case(store, "mine", {"q": "changed", "expected": "a"}, editing=first)
    copy = editing.duplicate_case(store, "mine", first.id)
    editing.tag_cases(store, "mine", [first.id, copy.id], "Lang=it")
    sizes = {name: len(ids) for name, ids in current(store).slices.items()}
    assert sizes == {"all": 3, "lang=it": 2, "length=medium": 1, "length=short": 2}
    assert (
        current(store).cases[0].variables == current(store).cases[2].variables == {"q": "changed"}
    )
    archived = editing.archive_cases(store, "mine", [copy.id])
    assert (len(archived.cases), current(store).archived[0].id) == (2, copy.id)
    editing.restore_cases(store, "mine", [copy.id])
    assert "lang=it" not in editing.tag_cases(store, "mine", [first.id, copy.id], "lang=").slices
    assert (len(current(store).cases), current(store).archived) == (3, ())


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda store: add(store, echo_cases(1)), "has this id or these inputs already"),
        (lambda store: add(store, [{"q": "x"}]), "The exact scorer needs an expected answer"),
        (
            lambda store: editing.save_case(store, "mine", echo_cases(1)[0], Case("c0")),
            "Someone else changed",
        ),
        (
            lambda store: add(
                store, [{"q": "x", "checks": '[{"type": "python", "function": "os:system"}]'}]
            ),
            "only in a suite file",
        ),
        (
            lambda store: editing.set_scorer(
                store, "mine", {"type": "judge", "api_key_env": "HOME"}
            ),
            "only in a suite file",
        ),
        (
            lambda store: editing.set_scorer(store, "mine", {"type": "json"}),
            'Case "c0": the json scorer needs',
        ),
        (lambda store: editing.set_prompt(store, "mine", "{{expected}}"), "reserved column"),
        (lambda store: add(store, [{"q": "x", "expcted": "x"}]), 'Did you mean "expected"'),
        (lambda store: add(store, [{"expected": "x"}]), 'the case has no "q"'),
        (lambda store: editing.tag_cases(store, "mine", ["c0"], "urgent"), "key=value"),
        (lambda store: editing.archive_cases(store, "mine", ["c0", "c9"]), 'no case "c9"'),
        (lambda store: editing.create_suite(store, "mine", "x"), "already a suite"),
    ],
)
def test_a_bad_edit_changes_nothing(store, edit, message):
    add(store, echo_cases(1))
    before = current(store)
    with pytest.raises(InputError, match=message):
        edit(store)
    assert current(store) == before


def test_a_variable_that_no_case_has_is_refused_before_any_call(workspace, store, provider):
    add(store, echo_cases(1))
    editing.set_prompt(store, "mine", "{{question}}")
    with pytest.raises(InputError, match="no case has a value"):
        workspace.run("mine", target="local/small")
    assert provider.calls == []


def test_status_follows_each_cases_last_run_and_an_answer_can_be_accepted(
    workspace, store, provider
):
    add(store, echo_cases(3))
    script = {"q1": "<think>hm</think>better", "q2": Answer("no such model", 404)}
    provider.answer = lambda call: script.get(call.prompt, call.prompt)
    one = workspace.run("mine", target="local/small", cases=["c0"], repeats=1)
    assert (words(store), len(provider.calls)) == (["passed", "never run", "never run"], 1)
    with pytest.raises(InputError, match="only some"):
        workspace.pin_baseline("mine", run=one.run)
    run = workspace.run("mine", target="local/small", repeats=1).run
    workspace.run("mine", target="local/small", prompt="Variant {{q}}", repeats=1)
    assert words(store) == ["passed", "failed", "error"]
    with pytest.raises(InputError, match="no whole answer"):
        editing.accept_output(store, run, "c2")
    assert editing.accept_output(store, run, "c1").expected == "better"
    editing.tag_cases(store, "mine", ["c0"], "k=v")
    assert [status.edited_since(store, current(store), case, run) for case in ("c0", "c1")] == [
        False,
        True,
    ]
    workspace.run("mine", target="local/small", cases=["c1"])
    assert words(store) == ["passed", "passed", "error"]


def test_the_bucket_mix_and_small_slices(store):
    add(
        store,
        [
            case | {"bucket": "edge" if n < 5 else "", "tag:k": "ab"[n < 5]}
            for n, case in enumerate(echo_cases(25))
        ],
    )
    assert [(each.share, each.advised) for each in status.bucket_mix(current(store))] == [
        (0.8, 0.6),
        (0, 0.15),
        (0.2, 0.15),
        (0, 0.1),
    ]
    assert [
        (each.slice, each.needed) for each in status.slice_sizes(current(store)) if each.too_small
    ] == [("k=b", 20)]


def test_the_form_leaves_to_the_suite_what_equals_it(store):
    definition = current(store).definition
    assert case_table.scoring_cells(definition, Case(""), "exact", 0.85, []) == {
        "scorer": "",
        "checks": "",
        "threshold": "",
    }
    check = case_table.changed_check({"type": "regex", "ignore_case": True}, "regex", "a+", True)
    cells = case_table.scoring_cells(definition, Case(""), "exact", 0.9, [check])
    (case,) = add(store, [echo_cases(1)[0] | cells])
    assert [each.document() for each in definition.checks(case, "task")] == [
        {"type": "exact", "threshold": 0.9},
        {"type": "regex", "ignore_case": True, "pattern": "a+", "negate": True},
    ]
    assert case_table.variables_from_json('{"n": 1.10, "o": {"a": 1}}') == {
        "n": "1.10",
        "o": '{"a": 1}',
    }


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
def test_cases_survive_export_and_import(store, suffix):
    add(store, AWKWARD)
    suite = current(store)
    table = case_import.read_cases(suite, f"c{suffix}", export.export_cases(suite, f"c{suffix}"))
    for on_known in ("merge", "replace"):
        planned = case_import.plan_import(suite, table, {}, on_known)
        assert (planned.cases, planned.unchanged) == (suite.cases, 2)
    assert (suite.cases[0].variables, suite.cases[1].context) == ({"q": "=1+1"}, ('["one chunk"]',))


@given(st.text("'=+-@\t 1a"))
def test_the_formula_guard_is_undone_only_in_our_own_files(text):
    ours = to_csv(["id", "q"], [{"id": "a", "q": text}])
    theirs = f'id,q\na,"{text}"'.encode()
    for content in (ours, theirs):
        assert parse_table("c.csv", content, Vocabulary(["id"])).rows[0].cells["q"] == text


def test_an_import_maps_columns_and_is_all_or_nothing(store):
    add(store, echo_cases(2))
    Path("new.csv").write_text(
        "ID;Frage;Answer;Team;junk\nc0;q0;q0;;x\nc1;q1;other;a;x\nc2;q2;q2;b;x\n"
    )
    mapping = [f"--map={pair}" for pair in ("Frage=q", "Answer=expected", "Team=tag:team", "junk=")]
    assert 'no "q" column' in cli("cases", "import", "mine", "new.csv").stderr
    Path("bad.csv").write_text("id,q,expected\nc8,a,a\nc9,b,\n")
    assert "bad.csv, row 3" in cli("cases", "import", "mine", "bad.csv").stderr
    result = cli_json("cases", "import", "mine", "new.csv", *mapping, "--yes")
    assert (result["added"], result["changed"], result["unchanged"]) == (1, 1, 1)
    assert current(store).cases[2] == Case("c2", {"q": "q2"}, expected="q2", tags={"team": ("b",)})
    assert len(current(store).cases) == 3


def test_a_file_never_silently_replaces_edits(workspace, provider):
    store, targets = workspace._context, {"t": provider.target(deterministic=True)}
    workspace.run(write_suite(echo_cases(1), targets=targets), target="t")
    editing.save_case(store, "tiny", {"q": "typed", "expected": "typed"})
    suite = write_suite(echo_cases(5), targets=targets)
    with pytest.warns(SlicewatchWarning, match="both versions are kept"):
        assert workspace.run(suite, target="t").samples == 5
    assert (
        "Warning: suite.yaml differs"
        in cli("run", suite, "--target", "t", command=SLICEWATCH).stderr
    )
    assert workspace.run("tiny", target="t").samples == 6
    history.follow_file(store, "tiny")
    assert (workspace.run("tiny", target="t").samples, history.file_left_behind(store, "tiny")) == (
        5,
        None,
    )


def test_an_edited_suite_still_follows_its_file_in_all_else(workspace, provider):
    store, old = workspace._context, provider.target(deterministic=True)
    workspace.run(write_suite(echo_cases(3), targets={"t": old}), target="t")
    editing.save_case(
        store, "tiny", {"q": "typed", "expected": "typed"}, suites.current(store, "tiny").cases[0]
    )
    editing.save_case(store, "tiny", {"id": "own", "q": "own", "expected": "own"})
    changed = [case | {"q": "filed"} for case in echo_cases(2)]
    write_suite(changed, prompt="{{q}}!", targets={"t": old | {"model": "openai/next"}})
    provider.calls.clear()
    assert workspace.run("tiny", target="t").model == "next"
    assert sorted(call.prompt for call in provider.calls) == ["filed!", "own!", "typed!"]


def test_dropped_edits_can_be_brought_back(workspace, provider):
    store = workspace._context
    workspace.run(write_suite(echo_cases(1), targets={"t": provider.target()}), target="t")
    assert history.dropped_edits(store, "tiny") is None
    editing.save_case(store, "tiny", {"Q": "typed", "expected": "typed"})
    history.follow_file(store, "tiny")
    history.bring_edits_back(store, "tiny")
    assert suites.current(store, "tiny").cases[1].variables == {"q": "typed"}


def test_an_export_has_the_same_hashes_in_an_empty_store_and_no_key(
    workspace, store, provider, monkeypatch
):
    provider.answer = lambda call: '{"score": 1}'
    providers.save(store, "local", key="sk-0123456789")
    editing.set_prompt(store, "mine", "  Indented: {{q}} \n\n#{{context}}\n")
    add(store, AWKWARD)
    editing.set_scorer(store, "mine", {"type": "judge", "model": "local/judge"})
    here = workspace.run("mine", target="local/small", repeats=1)
    exported = export.export_suite(store, stored_suite(store, "mine"))
    exported.write(Path("out"), overwrite=False)
    assert b"sk-0123456789" not in b"".join(exported.files.values())
    monkeypatch.setenv("LOCAL_API_KEY", "sk-from-ci-0123")
    there = Workspace("empty.db").run("out/suite.yaml", target="local/small", repeats=1)
    assert (there.manifest, there.cells[0]) == (here.manifest, here.cells[0])
    assert provider.calls[-1].headers["authorization"] == "Bearer sk-from-ci-0123"
    Path("out/suite.yaml").write_text("mine")
    assert "--force" in cli("suite", "export", "mine", "-o", "out").stderr
    assert Path("out/suite.yaml").read_text() == "mine"


def test_an_export_brings_the_code_and_index_that_it_needs(workspace):
    here = workspace.run(SUITE, target="v1", cases=["err-11-en1"])
    assert cli_json("suite", "export", "support-desk", "-o", "out")["notes"] == []
    there = Workspace("empty.db").run("out/suite.yaml", target="v1", cases=["err-11-en1"])
    assert there.manifest == here.manifest


def test_authoring_from_the_command_line(workspace, provider):
    for command in (
        "suite create s --prompt {{q}}",
        "suite scoring s --scorer contains --no-length-tag",
        "cases save s id=a Q=hello expected=bye",
        "cases save s id=a title=Greeting",
        "cases duplicate s a",
        "cases tag s lang=en a a-2",
        "cases archive s a-2",
        f"providers add local --address {provider.address}/v1",
    ):
        result = cli(*command.split())
        assert result.returncode == 0, result.stderr
    run = workspace.run("s", target="local/small")
    assert cli("cases", "accept", run.run, "a").returncode == 0
    listed = cli_json("cases", "list", "s")
    assert listed["cases"] == [
        {
            "id": "a",
            "title": "Greeting",
            "variables": {"q": "hello"},
            "expected": "hello",
            "tags": {"lang": ["en"]},
            "status": "failed",
        }
    ]
    assert [case["id"] for case in listed["archived"]] == ["a-2"]
    assert "Too small to gate: all (1 of 20)" in cli("cases", "list", "s").stdout
    assert [
        each["text"]
        for each in cli_json("suite", "prompt", "s", "--prompt", "Hi {{q}}")["versions"]
    ] == ["Hi {{q}}", "{{q}}"]
    assert cli_json("cases", "export", "s", "-o", "out.xlsx")["cases"] == 1
    with pytest.warns(UserWarning, match="uses {{qq}}, but no case"):
        cli("suite", "prompt", "s", "--prompt", "{{qq}}")
