"""The files that `slicewatch init` writes."""

from pathlib import Path

from slicewatch._util.bundled import DATA
from slicewatch.disk.text import write_file
from slicewatch.model.errors import InputError

_FILES = ("suite.yaml", "cases.csv", "bot.py")


def write_starter(folder: Path) -> list[Path]:
    paths = [folder / name for name in _FILES]
    for path in paths:
        if path.exists():
            raise InputError(
                f'{path} already exists, so nothing was written. Name a new folder: "slicewatch '
                'init evals".'
            )
    for path in paths:
        write_file(path, (DATA / "starter" / path.name).read_bytes(), make_folder=True)
    return paths
