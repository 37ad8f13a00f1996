"""Starts a suite from files of traces."""

from collections.abc import Sequence
from dataclasses import dataclass

from slicewatch.disk.tables.table import Vocabulary
from slicewatch.model.definition import TraceSettings
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.phrases import count
from slicewatch.model.run import OnProgress
from slicewatch.store import suites
from slicewatch.store.database import Store
from slicewatch.suites import editing
from slicewatch.traces import backfill
from slicewatch.traces.formats.entry import Entry
from slicewatch.traces.formats.trace_file import TraceFile
from slicewatch.traces.importer import TraceImport, import_traces
from slicewatch.traces.mapping import COLUMNS, is_variable


@dataclass(frozen=True)
class Started:
    suite: str
    cases: int
    expecting_production: int
    traces: TraceImport

    @property
    def lines(self) -> list[str]:
        review = (
            f" {self.expecting_production:,} of them expect what production answered: review those."
        )
        made = f'The suite "{self.suite}" has {count(self.cases, "case")} from its traffic.'
        return [made + review * bool(self.expecting_production), *self.traces.lines]


def start_suite(
    store: Store,
    name: str,
    files: Sequence[TraceFile],
    settings: TraceSettings,
    *,
    prompt: str | None = None,
    size: int = backfill.FIRST_CASES,
    days: int = backfill.FIRST_DAYS,
    on_progress: OnProgress | None = None,
) -> Started:
    """A suite of that name is filled if it has no cases yet."""
    if name.strip() not in suites.names(store):
        editing.create_suite(store, name, prompt or _prompt_for(files, settings))
    suite = suites.current(store, name.strip())
    if suite.cases:
        raise InputError(
            f'The suite "{suite.name}" has cases already. Choose another name, '
            "or add to it from its traces.",
            remedy("use", command="restratify"),
        )
    if settings.document():
        suite = editing.set_trace_settings(store, suite.name, settings)
    imported = import_traces(store, suite, files, on_progress=on_progress)
    cases, borrowed = backfill.first_cases(store, suite, size, days)
    backfill.accept(store, suite.name, cases)
    return Started(suite.name, len(cases), borrowed, imported)


def _prompt_for(files: Sequence[TraceFile], settings: TraceSettings) -> str:
    """The variables alone: those that are mapped, else a plain table's, else "input"."""
    vocabulary = Vocabulary(COLUMNS, prefixes=["tag"])
    names = [name for name in map(vocabulary.name, settings.map.values()) if is_variable(name)]
    first = next(
        (e for file in files for e in file.entries(vocabulary) if isinstance(e, Entry)), None
    )
    if not names and first and first.is_row:
        own = (vocabulary.name(field) for field in first.fields if field not in settings.map)
        names = list(filter(is_variable, own))
    return "\n\n".join(f"{{{{{name}}}}}" for name in names or ["input"])
