import ast
import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from slicewatch.frontends.cli.main import TASKS, app
from slicewatch.suites.suite_file import read_suite_file
from tests.support.installing import call
from tests.support.manual import GUIDES, follow
from tests.support.programs import CHECKOUT, SLICEWATCH, blocks, cli
from tests.support.reference import reference

PAGES = [*CHECKOUT.glob("*.md"), *sorted((CHECKOUT / "docs").rglob("*.md"))]


def test_the_command_reference_is_current():
    assert (CHECKOUT / "docs/commands.md").read_text() == reference(), "run: make docs"


def test_the_readme_commands_and_the_python_example_run(capsys):
    (own_suite,) = [block for block in blocks("README.md", "sh") if "slicewatch init" in block]
    commands = [shlex.split(line, comments=True) for line in own_suite.splitlines()]
    results = [
        cli(*words[1:]) for words in commands if words[0] == "slicewatch" and words[1] != "ui"
    ]
    assert [result.returncode for result in results] == [0, 0, 1]
    assert "Blocked" in results[-1].stdout
    (example,) = blocks("docs/scripting.md", "python")
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == [
        *("block", "all task -0.08", "label=billing task -0.25", "team=billing task -0.25"),
        "label=delivery precision -0.2",
    ]


@pytest.mark.parametrize("page", GUIDES)
def test_a_guide_does_what_it_says(page, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.address_for("openai"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")
    assert follow(page).keys() == {"RELEASE", "RUN"}


def test_the_plugin_and_the_upgrade_pages_do_too(tmp_path, monkeypatch):
    def pip(words):
        options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", tmp_path / "site"]
        call(sys.executable, "-m", "pip", *words, *options)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))

    follow("plugins", command=SLICEWATCH, pip=pip)
    Path("starter").mkdir()
    monkeypatch.chdir("starter")
    follow("guides/classifier")
    follow("upgrading")
    assert Path("before-upgrade.backup").exists()


def test_each_message_in_troubleshooting_is_one_of_ours():
    trees = (ast.parse(file.read_text()) for file in (CHECKOUT / "core").rglob("*.py"))
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    said = "\n".join(str(node.value) for node in nodes)
    messages = re.findall(
        r"^\| `(.+?)` \|", (CHECKOUT / "docs/troubleshooting.md").read_text(), re.M
    )
    assert (len(messages) > 20, [each for each in messages if each not in said]) == (True, [])


def test_the_help_has_every_command_under_one_task():
    assert sorted(" ".join(TASKS.values()).split()) == sorted(get_command(app).commands)
    assert "Gate a release:\n  baseline" in cli("--help").stdout


def test_the_suite_in_the_manual_can_be_read():
    Path("suite.yaml").write_text(blocks("docs/suites.md", "yaml")[0])
    Path("cases.csv").write_text(blocks("docs/suites.md", "csv")[0])
    Path("v2.txt").write_text("{{question}}")
    assert "domain=medical" in read_suite_file(Path("suite.yaml")).slices


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [link for link in links if not leads_somewhere(link)] == []
