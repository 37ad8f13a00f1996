"""What docs/architecture.md promises to whoever extends the product."""

import ast
import re
import shutil
import sys
import textwrap
from pathlib import Path
from pkgutil import resolve_name

import pytest

from tests.support.files import echo_cases, write_suite
from tests.support.programs import CHECKOUT, SLICEWATCH, blocks, cli, cli_json

PACKAGE = CHECKOUT / "core/slicewatch"
ROWS, SCORER, HOLD, SENTENCE, USE_CASE = blocks("docs/architecture.md", "python")
FRONT_ENDS = [*(PACKAGE / "frontends").rglob("*.py"), *(CHECKOUT / "pages").rglob("*.py")]
CONTEXT = re.compile(
    r"([\w.]*(ctx|_context)|screen\.context\(db\)|current_context\(\))($|\.copy_with)"
)
BOT = """
def old(v): return {"output": v["q"], "cost": 0.01}
def new(v): return {"output": v["q"] + " you fool" * (v["q"] == "q0"), "cost": 0.03}
"""
TARGETS = {name: {"python": f"bot:{name}", "deterministic": True} for name in ("old", "new")}


def stops_of_a_gate(suite):
    Path("bot.py").write_text(BOT)
    words = ("gate", suite, "--target", "new", "--baseline", "old", "--html", "report.html")
    release = cli_json(*words, status=1, command=SLICEWATCH)
    return {c["dimension"]: c["candidate"] for c in release["cells"] if c["status"] == "regressed"}


def test_a_dimension_is_one_row(tmp_path, monkeypatch):
    table = shutil.copytree(PACKAGE, tmp_path / "core/slicewatch") / "model/dimensions.py"
    table.write_text(table.read_text().replace("_ROWS = (\n", ROWS.removesuffix(")\n")))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "core"))
    scorers = {"task": "contains", "tone": {"type": "contains", "value": "fool", "negate": True}}
    suite = write_suite(echo_cases(8), targets=TARGETS, scorers=scorers, gate={"max_spend": 0.02})
    assert stops_of_a_gate(suite) == pytest.approx({"tone": 7 / 8, "spend": 0.03, "cost": 0.03})
    assert cli_json("receipt", "verify", command=SLICEWATCH)["valid"]


def test_a_scorer_is_one_class(tmp_path, monkeypatch):
    (installed := tmp_path / "site/brevity-1.dist-info").mkdir(parents=True)
    (installed / "METADATA").write_text("Name: brevity\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(
        "[slicewatch.scorers]\nbrief = brevity:Brief\nbroken = nowhere:Nothing\n"
    )
    (installed.parent / "brevity.py").write_text(SCORER)
    monkeypatch.setenv("PYTHONPATH", str(installed.parent), prepend=":")
    scorers = {"task": {"type": "brief", "words": 2}}
    suite = write_suite(echo_cases(8), targets=TARGETS, scorers=scorers)
    assert stops_of_a_gate(suite) == {"task": 7 / 8, "cost": pytest.approx(0.03)}


def test_a_new_reason_for_a_hold_is_a_check_and_a_sentence(tmp_path, monkeypatch):
    package = shutil.copytree(PACKAGE, tmp_path / "core/slicewatch")
    for file, before, added in (
        ("decision/rule.py", '    ReleaseCheck("hold", "no_pair"', HOLD.strip() + ",\n"),
        ("releases/stops.py", '        case "no_pair":', textwrap.indent(SENTENCE, " " * 4)),
    ):
        text = (package / file).read_text()
        (package / file).write_text(text.replace(before, textwrap.indent(added, " " * 4) + before))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "core"))
    Path("bot.py").write_text(BOT)
    words = ("gate", write_suite(echo_cases(8), targets=TARGETS), "-t", "old", "--baseline", "old")
    held = cli_json(*words, "--html", "r.html", "--markdown", "r.md", status=3, command=SLICEWATCH)
    assert held["headline"].startswith("Held: fewer than 10 cases were compared")
    assert cli_json("receipt", "verify", command=SLICEWATCH)["valid"]


def test_front_ends_hand_the_store_only_to_use_cases():
    """A use case checks its caller's role, so no page or command can forget to."""
    calls = {each for file in FRONT_ENDS for each in calls_with_a_context(file)}
    ours = {name: function for name in calls if (function := resolved(name))}
    assert len(ours) > 200
    assert sorted(name for name, function in ours.items() if not hasattr(function, "need")) == []


def calls_with_a_context(file):
    tree = ast.parse(file.read_text())
    imported = {
        name.asname or name.name: f"{node.module}.{name.name}"
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for name in node.names
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and node.args and CONTEXT.match(ast.unparse(node.args[0])):
            is_a_choice = isinstance(node.func, ast.IfExp)
            for called in (node.func.body, node.func.orelse) if is_a_choice else (node.func,):
                first, dot, rest = ast.unparse(called).partition(".")
                yield imported.get(first, first) + dot + rest


def resolved(name):
    is_of_the_engine = re.fullmatch(r"slicewatch\.(?!frontends)[\w.]+", name)
    return resolve_name(name) if is_of_the_engine else None


def test_the_use_case_that_is_shown_is_real():
    assert textwrap.dedent(USE_CASE) in (PACKAGE / "suites/api.py").read_text()


def test_the_engine_holds_no_flag():
    """Except for those that it passes to git."""
    named = [
        f"{file.relative_to(PACKAGE)}:{node.lineno}"
        for file in PACKAGE.glob("*/**/*.py")
        if not {"frontends", "reports", "git.py", "messages.py", "text.py"}
        & set(file.relative_to(CHECKOUT).parts)
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and re.search(r"(?<![\w-])--[a-z]{2}", str(node.value))
    ]
    assert named == []


@pytest.mark.parametrize(
    ("words", "heavy"),
    [
        (
            "--help",
            {"pydantic", "sqlalchemy", "numpy", "pandas", "litellm", "streamlit", "aiohttp"},
        ),
        ("run suite.yaml -t old", {"aiohttp", "numpy", "httpx", "jinja2"}),
        ("gate suite.yaml -t old --baseline old", {"aiohttp", "scipy", "httpx", "jinja2"}),
    ],
)
def test_a_command_loads_no_library_that_it_does_not_use(words, heavy):
    Path("bot.py").write_text(BOT)
    write_suite(echo_cases(2), targets=TARGETS)
    done = cli(*words.split(), command=[sys.executable, "-v", "-m", "slicewatch"])
    loaded = set(re.findall(r"(?m)^import '(\w+)'", done.stderr))
    assert (done.returncode, "typer" in loaded, loaded & heavy) == (0, True, set())
