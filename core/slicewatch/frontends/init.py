"""The files that `slicewatch init` writes."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from slicewatch._util.package import DATA
from slicewatch.disk.files import write_file
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import suggest
from slicewatch.suites.suite_file import read_suite_file

_HELPDESK = "demo/cases.csv demo/helpdesk.py demo/articles.jsonl examples/checks.py"
#: Each one's suite file, and the files beside it.
EXAMPLES = {
    "starter": "starter/suite.yaml starter/cases.csv starter/bot.py",
    "rag": f"examples/rag.yaml {_HELPDESK}",
    "agent": "examples/agent.yaml demo/agent_cases.jsonl demo/order_agent.py",
    "classifier": "examples/classifier.yaml starter/cases.csv starter/bot.py",
    "judge": f"examples/judge.yaml {_HELPDESK} examples/labels.csv",
}
_CI_FILES = {"github": ".github/workflows/slicewatch.yml", "gitlab": "slicewatch.gitlab-ci.yml"}


def write_example(folder: Path, example: str) -> list[Path]:
    if example not in EXAMPLES:
        raise InputError(
            f'There is no example "{example}". {suggest(example, EXAMPLES, "Examples")}'
        )
    suite, *others = (DATA / name for name in EXAMPLES[example].split())
    sources = {"suite.yaml": suite} | {each.name: each for each in others}
    return write_new(folder, {name: source.read_bytes() for name, source in sources.items()})


def write_ci(folder: Path, service: str, target: str | None, server: str | None) -> Path:
    """For the suite in `folder`. It goes where that service looks, from the current folder."""
    if service not in _CI_FILES:
        raise InputError(
            f'There is no template for "{service}". {suggest(service, _CI_FILES, "Services")}'
        )
    suite = read_suite_file(folder / "suite.yaml")
    target = target or next(reversed(suite.definition.targets), "next")
    suite.target(target)
    values = {"SUITE": (folder / "suite.yaml").as_posix(), "TARGET": target, "SERVER": server or ""}
    values["BASELINE"] = server or (folder / "baseline.json").as_posix()
    text = (DATA.parent / "docs" / "ci" / f"{service}.yml").read_text("utf-8")
    names = "|".join(values)
    text = re.sub(
        rf"(?m)^( +)({names}): .*", lambda m: f"{m[1]}{m[2]}: {json.dumps(values[m[2]])}", text
    )
    text = text.replace(
        "evals/requirements.txt", shlex.quote((folder / "requirements.txt").as_posix())
    )
    return write_new(Path(), {_CI_FILES[service]: text.encode()})[0]


def write_new(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    contents = {folder / name: content for name, content in files.items()}
    for path in contents:
        if path.exists():
            raise InputError(
                f'{path} already exists, so nothing was written. Name a new folder: "slicewatch '
                'init evals".'
            )
    for path, content in contents.items():
        write_file(path, content, make_folder=True)
    return list(contents)
