"""Builds and installs the manual's plugin package, with one entry point that can't be loaded."""

import sys

from tests.support.installing import call
from tests.support.programs import blocks


def install_plugin(folder):
    """Returns the folder to put on PYTHONPATH."""
    (project,), (code,) = (blocks("docs/plugins.md", each) for each in ("toml", "python"))
    (source := folder / "plugin").mkdir()
    broken = project.replace("brief = ", 'faulty = "slicewatch_extras:missing"\nbrief = ')
    (source / "pyproject.toml").write_text(broken)
    (source / "slicewatch_extras.py").write_text(code)
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--target", folder / "site"]
    call(sys.executable, "-m", "pip", "install", *options, source)
    return folder / "site"
