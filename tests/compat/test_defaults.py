"""A user default can change, and nothing that was stored or signed notices."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from slicewatch import Suite, Workspace
from slicewatch.model import defaults
from slicewatch.model.definition import Definition, LiveSettings, TraceSettings
from slicewatch.model.gate_settings import GateSettings, Thresholds
from slicewatch.model.hashing import digest
from slicewatch.model.judge import JudgeSpec
from slicewatch.model.target import UserSpec
from slicewatch.plugins import SCORERS, TARGETS
from slicewatch.store import suites
from slicewatch.suites.suite_file import read_suite_file
from slicewatch.targets.http import HttpRequest
from tests.compat import test_stores as stores
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.programs import cli, cli_json

OTHER_DEFAULTS = {
    "Definition": {"scorers": {"task": "contains"}, "length_tag": True},
    "GateSettings": {
        **{"mode": "warn", "rule": "threshold", "repeats": 5, "churn": "hold", "min_safety": 0.5},
        **{"max_cost_rise": 0, "replay_gap": 0.3, "replay_days": 3, "max_traces": 20},
        "usual_limits": False,
    },
    "max_drop": {"task": 0.6, "faithfulness": 0.6, "safety": 0.6, "others": 0.7},
    "TraceSettings": {"mask": True},
    "Scorer": {"threshold": 0.3},
    "Contains": {"ignore_case": True},
    "Fields": {"graded": False},
    "Json": {"of": "tool_calls"},
    "Judge": {"judge": "nli"},
    "Number": {"which": "first"},
    "Retrieval": {"graded": False, "measure": "mrr", "k": 10},
    "Overlap": {"graded": False, "threshold": 0.9},
    "LiveSettings": {"sample": 0.5, "max_cost": 1, "max_calls": 10},
    "ToolCalls": {"arguments": "ignore"},
    "JudgeSpec": {"rubric": "Is it kind?"},
    "TargetSpec": {"retries": 0},
    "ModelSpec": {"max_steps": 2},
    "HttpSpec": {"key_header": "X-Key"},
    "HttpRequest": {"method": "PUT"},
    "UserSpec": {"max_turns": 2, "timeout": 7, "retries": 1},
}
SPECS = [Definition, GateSettings, Thresholds, TraceSettings, JudgeSpec, UserSpec, HttpRequest]
SPECS += [LiveSettings]
SPECS += [kinds[name] for kinds in (SCORERS, TARGETS) for name in kinds.built_in]


@pytest.fixture
def change_defaults(monkeypatch):
    def change():
        for name, row in OTHER_DEFAULTS.items():
            monkeypatch.setitem(defaults.USER, name, row)

    return change


def settings_in(table):
    return {(name, key): value for name, row in table.items() for key, value in row.items()}


def test_the_other_defaults_leave_none_as_it_is():
    usual = settings_in(defaults.STORAGE) | settings_in(defaults.USER)
    other = settings_in(OTHER_DEFAULTS)
    same = {key for key, value in usual.items() if other.get(key, value) == value}
    assert {key for key in same if key[0] != "pass_mark"} == {("TargetSpec", "timeout")}


def test_every_storage_default_is_in_the_frozen_table():
    assert digest(dict(defaults.STORAGE))[:16] == "5c3a75d894dbfd09"
    for spec in SPECS:
        rows = [defaults.STORAGE.get(base.__name__, {}) for base in spec.__mro__]
        for name, field in spec.model_fields.items():
            if name != "type" and isinstance(field.default, str | int | float) and field.default:
                assert field.default == next(row[name] for row in rows if name in row), name


def test_every_row_of_defaults_names_a_spec_and_its_settings():
    fields = {base.__name__: spec.model_fields for spec in SPECS for base in spec.__mro__}
    for name, key in settings_in(defaults.STORAGE) | settings_in(defaults.USER):
        assert name in ("max_drop", "pass_mark") or key in fields[name]


@pytest.mark.parametrize("name", ["37afa5d.zip", "1528e7c.zip"])
def test_under_other_defaults_all_fixtures_verify_with_the_same_hashes(
    name, change_defaults, monkeypatch
):
    change_defaults()
    stores.test_every_kind_of_release_shows_and_bundles_to_the_same_bytes(name, monkeypatch)
    stores.test_its_chain_and_its_bundles_verify(saved := Workspace())
    for bundle in (*Path("bundles").iterdir(), *Path().glob("before-erasure/*")):
        assert stores.verified(bundle)["valid"]
    for suite in {release.suite for release in saved.releases()} - {"router"}:
        stored = suites.get(saved._context, suite).version
        assert suites.load(saved._context, stored).version.sha == stored


@pytest.mark.parametrize("folder", [".", "shop", "orders"])
def test_under_other_defaults_a_baseline_file_keeps_its_seal_and_its_settings(
    folder, change_defaults, monkeypatch
):
    stores.unpack("1528e7c.zip", monkeypatch)
    change_defaults()
    files = Path(folder, "suite.yaml"), "--baseline", Path(folder, "baseline.json")
    edits = cli_json("baseline", "accept", *files, "--dry-run", "--db", "new.db")["edits"]
    assert ("max_drop.task", "0.05", "0.6") in [
        (e["subject"], e["before"], e["after"]) for e in edits
    ]


def test_under_other_defaults_a_model_judge_keeps_its_hash(change_defaults, monkeypatch):
    stores.unpack("37afa5d-with-keys.zip", monkeypatch)
    before = cli_json("judges", "list")
    change_defaults()
    assert stores.verified("bundle.zip")["valid"]
    assert cli_json("judges", "list") == before


def test_a_file_a_form_and_a_suite_get_the_user_defaults(change_defaults, workspace):
    change_defaults()
    settings = {"metrics": {"hit": "retrieval"}, "targets": {"t": {"model": "a/b"}}}
    checked = echo_cases(2, checks='[{"type": "number"}]', expected="7")
    from_file = read_suite_file(write_suite(checked, gate={"max_drop": {"safety": 0}}, **settings))
    for suite in (from_file, Suite("made", checked, **settings)._suite):
        gate, scoring = suite.definition.gate, suite.definition.scoring
        assert (gate.allowed_drop("all", "task"), gate.allowed_drop("all", "hit")) == (0.6, 0.7)
        assert gate.max_cost_rise == 0
        assert (gate.on_churn("all"), suite.definition.traces.mask) == ("hold", True)
        assert (scoring["hit"].k, suite.cases[0].checks[0].which) == (10, "first")
        assert (suite.target("t").max_steps, suite.target("c/d").retries) == (2, 0)
    assert from_file.definition.gate.allowed_drop("all", "safety") == 0

    assert cli("suite", "create", "typed", "--prompt", "{{q}}").returncode == 0
    typed = suites.current(workspace._context, "typed").definition
    assert (typed.scorers.task.type, typed.scorers.task.ignore_case) == ("contains", True)


def test_a_stored_suite_keeps_its_meaning_when_it_is_edited_or_exported(change_defaults, workspace):
    def meaning(suite):
        gate = suite.definition.gate
        drops = [gate.allowed_drop("all", name) for name in ("task", "safety", "hit")]
        rest = suite.definition.model_dump(exclude={"prompt": True, "gate": {"max_drop", "churn"}})
        return drops, gate.on_churn("all"), rest, [case.version for case in suite.cases]

    cases = echo_cases(2, checks='[{"type": "number"}]', expected="7")
    settings = {"metrics": {"hit": "retrieval"}, "targets": {"t": {"http": {"url": "http://a"}}}}
    file = write_suite(cases, **settings)
    assert cli("cases", "tag", file, "k=v", "c0").returncode == 0
    before = meaning(suites.current(workspace._context, "tiny"))
    file.unlink()
    change_defaults()

    for edit in (
        "suite prompt tiny --prompt {{q}}?",
        "cases tag tiny k=v c0",
        "suite export tiny -o out",
    ):
        assert (done := cli(*edit.split())).returncode == 0, done.stderr
    assert cli("thresholds", "tiny", "seed=0", "--save").returncode == 0
    assert meaning(suites.current(workspace._context, "tiny")) == before
    assert meaning(read_suite_file(Path("out/suite.yaml"))) == before


def test_a_forgotten_case_stays_forgotten_when_a_default_of_its_check_changes(
    change_defaults, workspace
):
    Path("bot.py").write_text("def answer(v): return v['q']")
    cases = echo_cases(3, checks='[{"type": "contains"}]')
    suite = write_suite(cases, targets={"t": {"python": "bot:answer"}})
    workspace.run(suite, target="t")
    assert cli_json("forget", "--case", "tiny/c1", "--yes")["done"]
    change_defaults()
    with pytest.warns(UserWarning, match="forgotten"):
        run = workspace.run(suite, target="t")
    assert {each.case for each in workspace.samples(run.run)} == {"c0", "c2"}


def test_a_choice_that_is_the_storage_default_counts_and_no_choice_is_the_user_default(
    change_defaults, workspace
):
    change_defaults()
    write_csv("t.csv", [{"timestamp": datetime.now(UTC), "input": "a@example.com", "output": "b"}])
    assert (done := cli("suite", "from-traces", "tr", "t.csv", "--no-mask")).returncode == 0, done
    for change in ("churn=block", "churn="):
        assert cli("thresholds", "tr", change, "--save").returncode == 0
    definition = suites.current(workspace._context, "tr").definition
    assert (definition.traces.mask, definition.gate.churn) == (False, "hold")
