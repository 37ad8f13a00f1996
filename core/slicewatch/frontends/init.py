"""The files that `slicewatch init` writes."""

from collections.abc import Mapping
from pathlib import Path

from slicewatch._util.package import DATA
from slicewatch.disk.files import write_file
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import suggest

_HELPDESK = "demo/cases.csv demo/helpdesk.py demo/articles.jsonl examples/checks.py"
#: Each one's suite file, and the files beside it.
EXAMPLES = {
    "starter": "starter/suite.yaml starter/cases.csv starter/bot.py",
    "rag": f"examples/rag.yaml {_HELPDESK}",
    "agent": "examples/agent.yaml demo/agent_cases.jsonl demo/order_agent.py",
    "classifier": "examples/classifier.yaml starter/cases.csv starter/bot.py",
    "judge": f"examples/judge.yaml {_HELPDESK} examples/labels.csv",
}


def write_example(folder: Path, example: str) -> list[Path]:
    if example not in EXAMPLES:
        raise InputError(
            f'There is no example "{example}". {suggest(example, EXAMPLES, "Examples")}'
        )
    suite, *others = (DATA / name for name in EXAMPLES[example].split())
    sources = {"suite.yaml": suite} | {each.name: each for each in others}
    return write_new(folder, {name: source.read_bytes() for name, source in sources.items()})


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
