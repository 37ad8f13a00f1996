"""A test for each cell. Collecting makes no call: the gate runs when its first test does."""

import os
from collections.abc import Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from slicewatch import gate
from slicewatch.disk.files import write_file
from slicewatch.frontends.workspace import Workspace
from slicewatch.model.errors import SlicewatchError
from slicewatch.model.hashing import digest
from slicewatch.model.messages import explained
from slicewatch.model.release import Release
from slicewatch.releases.stops import explain

_STOPS = ("regressed", "inconclusive")
_SECONDS_FOR_ANOTHER_WORKER = 24 * 3600
_NAMED = pytest.StashKey[list[str]]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slicewatch: one cell of a Slicewatch gate")
    if not config.getoption("slicewatch_target"):
        raise pytest.UsageError("--slicewatch needs the candidate: --slicewatch-target TARGET")
    for name in ("target", "baseline"):
        if len(set(config.getoption(f"slicewatch_{name}") or ())) > 1:
            raise pytest.UsageError(
                f"--slicewatch-{name} takes one value. Run pytest once for each."
            )
    # pytest would look for a cell's id among the tests of a Python file.
    starts = tuple(f"{suite}::" for suite in config.getoption("slicewatch"))
    config.stash[_NAMED] = named = [each for each in config.args if each.startswith(starts)]
    config.args[:] = [each for each in config.args if each not in named]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session):
        for suite in dict.fromkeys(collector.config.getoption("slicewatch")):
            report.result.append(Gate.from_parent(collector, name=suite, nodeid=suite))
    return report


class Gate(pytest.Collector):
    def collect(self) -> Iterator["CellTest"]:
        try:
            self.cells = gate.api.cells_of(
                self._workspace._context, self.name, self._option("target")
            )
        except SlicewatchError as error:
            raise self.CollectError(explained(error)) from None
        named = self.config.stash[_NAMED]
        for name, dimension in self.cells:
            test = CellTest.from_parent(self, name=f"{dimension}[{name}]")
            test.gate, test.cell = self, (name, dimension)
            test.add_marker("slicewatch")
            if not named or test.nodeid in named:
                yield test

    @cached_property
    def outcome(self) -> Release | SlicewatchError:
        try:
            session = os.environ.get("PYTEST_XDIST_TESTRUNUID")
            return (
                self._shared(f"pytest-{digest([session, self.name])}") if session else self._gate()
            )
        except SlicewatchError as error:
            return error

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace(self._option("db"))

    def _gate(self) -> Release:
        return self._workspace.gate(
            self.name,
            target=self._option("target"),
            baseline=self._option("baseline"),
            layer=self._option("layer") or "full",
        )

    def _shared(self, name: str) -> Release:
        """Under xdist, the first worker gates and the others read its release."""
        ctx = self._workspace._context
        with ctx.lock(name, _SECONDS_FOR_ANOTHER_WORKER):
            note = ctx.location.work_folder / name
            if not note.exists():
                write_file(note, str(self._gate().release).encode(), make_folder=True)
        return self._workspace.get_release(note.read_text())

    def _option(self, name: str) -> Any:
        return (self.config.getoption(f"slicewatch_{name}") or [None])[-1]


class CellTest(pytest.Item):
    gate: Gate
    cell: tuple[str, str]

    def runtest(self) -> None:
        release = self.gate.outcome
        if isinstance(release, SlicewatchError):
            pytest.fail(str(release), pytrace=False)
        cell = next((c for c in release.cells if (c.slice, c.dimension) == self.cell), None)
        # A stop that no cell's test shows, such as a replay gap, falls to the first test.
        tests = [t for t in self.session.items if isinstance(t, CellTest) and t.gate is self.gate]
        stopping = {(c.slice, c.dimension) for c in release.cells if c.status in _STOPS}
        in_a_cell = not stopping.isdisjoint(self.gate.cells)
        carries_verdict = self is tests[0] and release.verdict != "pass" and not in_a_cell
        if carries_verdict or (cell and cell.status in _STOPS):
            said = explain(cell) if cell and not carries_verdict else release.headline
            message = "\n".join([f"{said} ({release.release})", *release.reasons])
            pytest.fail(message, pytrace=False) if release.stops else pytest.xfail(said)
        if cell is None:
            pytest.skip(f"the {release.layer} layer has no score in this cell")
        if release.layer == "smoke" != self.gate._option("layer"):
            pytest.skip("smoke stopped the release before this cell was measured in full")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.gate.name} {self.name}"
