import re
import shlex
from pathlib import Path

import pytest

from slicewatch.suites.suite_file import read_suite_file
from tests.support.programs import CHECKOUT, blocks, cli
from tests.support.reference import reference

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def test_the_command_reference_is_current():
    assert (CHECKOUT / "docs/commands.md").read_text() == reference(), "run: make docs"


def test_the_readme_commands_and_the_python_example_run(capsys):
    (own_suite,) = [block for block in blocks("README.md", "sh") if "slicewatch init" in block]
    commands = [shlex.split(line, comments=True) for line in own_suite.splitlines()]
    results = [
        cli(*words[1:]) for words in commands if words[0] == "slicewatch" and words[1] != "ui"
    ]
    assert [result.returncode for result in results] == [0, 0, 0]
    assert "Blocked" in results[-1].stdout
    (example,) = blocks("docs/scripting.md", "python")
    exec(example, {})
    assert capsys.readouterr().out == "block\nall task -0.08\nteam=billing task -0.25\n"


def test_the_suite_in_the_manual_can_be_read():
    Path("suite.yaml").write_text(blocks("docs/suites.md", "yaml")[0])
    Path("cases.csv").write_text(blocks("docs/suites.md", "csv")[0])
    Path("v2.txt").write_text("{{question}}")
    assert "domain=medical" in read_suite_file(Path("suite.yaml")).slices


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
