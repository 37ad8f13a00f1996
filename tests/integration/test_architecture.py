"""What docs/architecture.md promises to whoever extends the product."""

import ast
import re
import shutil
import textwrap
from pathlib import Path

import pytest

from tests.support.files import echo_cases, write_suite
from tests.support.programs import CHECKOUT, SLICEWATCH, blocks, cli_json

PACKAGE = CHECKOUT / "core/slicewatch"
ROWS, SCORER, SERVICE = blocks("docs/architecture.md", "python")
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
    assert stops_of_a_gate(suite) == pytest.approx({"tone": 7 / 8, "spend": 0.03})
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
    assert stops_of_a_gate(suite) == {"task": 7 / 8}


def test_the_service_that_is_shown_is_real():
    assert textwrap.dedent(SERVICE) in (PACKAGE / "services/cases.py").read_text()


def test_the_engine_holds_no_flag():
    """Except for those that it passes to git."""
    named = [
        f"{file.relative_to(PACKAGE)}:{node.lineno}"
        for file in PACKAGE.glob("*/**/*.py")
        if not {"frontends", "reports", "git.py"} & set(file.relative_to(CHECKOUT).parts)
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and re.search(r"(?<![\w-])--[a-z]{2}", str(node.value))
    ]
    assert named == []
