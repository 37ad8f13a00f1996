"""The options of `pytest --slicewatch`. Every pytest loads this, so it imports nothing more."""

import pytest

_OPTIONS = {
    "target": "the candidate: a target of the suite, or PROVIDER/MODEL",
    "baseline": "a target, a run or a baseline file (default: the pinned one)",
    "layer": "smoke, full (default) or replay",
    "db": "the store",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("slicewatch", "gate LLM releases, one test a cell")
    group.addoption("--slicewatch", action="append", metavar="SUITE", help="a suite to gate")
    for name, purpose in _OPTIONS.items():
        group.addoption(f"--slicewatch-{name}", metavar=name.upper(), help=purpose, action="append")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("slicewatch"):
        config.pluginmanager.import_plugin("slicewatch.frontends.pytest_cells")
