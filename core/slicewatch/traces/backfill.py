"""Golden cases from traffic: a backfill, a restratification, or a whole new suite."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from slicewatch.disk.tables.table import Vocabulary
from slicewatch.formats.entry import TraceEntry
from slicewatch.model import limits
from slicewatch.model.actor import reads, writes
from slicewatch.model.case import ALL, Case, derive_id
from slicewatch.model.curation import Draft
from slicewatch.model.definition import TraceSettings
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.phrases import count, listing
from slicewatch.model.run import OnProgress
from slicewatch.model.spec import flattened
from slicewatch.model.suite import Suite
from slicewatch.model.trace import Trace
from slicewatch.store import curation, suites, traces
from slicewatch.store.database import Store
from slicewatch.suites import editing
from slicewatch.suites.case_table import cells_of
from slicewatch.suites.editing import edit_checked, placed, with_cases
from slicewatch.traces import traffic
from slicewatch.traces.importer import TraceImport, import_traces
from slicewatch.traces.mapping import COLUMNS, is_variable
from slicewatch.traces.proposal import QUESTIONS
from slicewatch.traces.trace_file import TraceFile
from slicewatch.traces.traffic import DAYS, FEW_GOLDENS, MUCH_TRAFFIC

PROPOSED, FIRST_CASES, FIRST_DAYS = 50, 200, 30
_FEWEST_PROPOSED = 10
UNREVIEWED = "what production answered"
#: Of each combination of slices, the traces among which the most different are sought.
_CONSIDERED = 200


@dataclass(frozen=True)
class Proposed:
    case: Case
    #: What production answered.
    output: str | None
    trace: str

    def with_output_expected(self) -> Case:
        return replace(self.case, expected=self.case.expected or self.output or "")


@reads
def propose(
    store: Store, suite: Suite, size: int | None = None, within: str = ALL
) -> list[Proposed]:
    """Each next case comes from the slices that lack most, and is unlike those before it.

    Without a `size` it takes what ends every backfill. If none is due, it takes 50, or for a small
    suite a quarter of its size.
    """
    _check_size(size)
    recent = traffic.recent(store, suite, DAYS)
    seen = Counter(name for names in recent.values() for name in names)
    shares = {name: number / len(recent) for name, number in seen.items()}
    held = Counter({name: len(cases) for name, cases in suite.slices.items()})
    strata: dict[tuple[str, ...], list[str]] = {}
    for trace, names in sorted(recent.items()):
        if within in (ALL, *names):
            strata.setdefault(names, []).append(trace)
    taken = _known(suite)
    pools = {names: _Pool(store, suite, ids, taken) for names, ids in strata.items()}
    chosen: list[Proposed] = []

    def is_due(name: str) -> bool:
        return shares[name] > MUCH_TRAFFIC and held[name] < FEW_GOLDENS * max(held[ALL], 1)

    def need(names: tuple[str, ...]) -> tuple[bool, float, float]:
        lack = sum(shares[name] * (held[ALL] + 1) - held[name] for name in names)
        return any(map(is_due, names)), lack, len(strata[names]) / (pools[names].given + 1)

    usual = min(PROPOSED, max(_FEWEST_PROPOSED, len(suite.cases) // 4))
    fewest = size or (1 if any(need(names)[0] for names in pools) else usual)
    while pools and len(chosen) < limits.SAMPLED_TRACES:
        names = max(pools, key=need)
        if len(chosen) >= fewest and (size or not need(names)[0]):
            break
        if found := pools[names].next():
            chosen.append(found)
            held.update([ALL, *names])
        else:
            del pools[names]
    return chosen


@reads
def proposed_of(store: Store, suite: Suite, ids: Sequence[str]) -> list[Proposed]:
    """An earlier proposal as it is now, without what was erased or has become a case since."""
    found = {each.id: _proposed(each) for each in traffic.read(store, suite.name, ids)}
    known = _known(suite)
    return [found[each] for each in ids if each in found and _asks(found[each].case) not in known]


@writes
def accept(store: Store, suite: str, cases: Sequence[Case]) -> None:
    """Adds reviewed cases, and records the date. With none, it records that none was needed."""
    edit_checked(store, suite, lambda stored: with_cases(stored, placed(stored, cases)))
    traces.record_stratification(store, suite, len(cases))


def without_expected(suite: Suite, cases: Sequence[Case]) -> list[Case]:
    """Those that the suite's scorers can't score as they are."""
    return [case for case in cases if suite.definition.objection(case)]


def first_cases(
    store: Store, suite: Suite, size: int = FIRST_CASES, days: int = FIRST_DAYS
) -> tuple[list[Case], list[Case]]:
    """A stratified sample: the cases, and drafts that expect what production answered."""
    _check_size(size)
    recent = traffic.recent(store, suite, days)
    cases: dict[str, Case] = {}
    # Some are repeats or have no answer, and the second sample makes up for those.
    ids = [*traffic.sample(recent, size, 0), *traffic.sample(recent, 10 * size, 1)]
    for trace in traffic.read(store, suite.name, ids):
        found = _proposed(trace)
        lacks = bool(suite.definition.objection(found.case))
        case = replace(found.with_output_expected(), origin=UNREVIEWED) if lacks else found.case
        if len(cases) < size and _asks(case) not in cases and not suite.definition.objection(case):
            cases[_asks(case)] = case
    if not cases:
        raise InputError(
            f"There are {count(len(recent), 'trace')} from the last {days} days, and none with an "
            "expected answer or an output. Import some, or look further back.",
            remedy("give", option="days"),
        )
    return [c for c in cases.values() if not c.origin], [c for c in cases.values() if c.origin]


class _Pool:
    """The traces of one combination of slices, read when first needed."""

    def __init__(self, store: Store, suite: Suite, ids: list[str], taken: set[str]) -> None:
        self._unread = random.Random(suite.definition.gate.seed).sample(ids, len(ids))
        self._read = partial(traffic.read, store, suite.name)
        self._taken = taken
        #: Each with its words, and its likeness to the most similar one that was given.
        self._waiting: list[tuple[float, set[str], Proposed]] = []
        self.given = 0

    def next(self) -> Proposed | None:
        while self._waiting or self._unread:
            if not self._waiting:
                some, self._unread = self._unread[:_CONSIDERED], self._unread[_CONSIDERED:]
                self._waiting = [(0, _words(e.case), e) for e in map(_proposed, self._read(some))]
                continue
            _, words, found = self._waiting.pop(0)
            if self._taken.isdisjoint(keys := (found.case.id, _asks(found.case))):
                self._taken.update(keys)
                self._move_away_from(words)
                self.given += 1
                return found
        return None

    def _move_away_from(self, given: set[str]) -> None:
        self._waiting = sorted(
            (
                (max(likeness, len(words & given) / max(1, len(words | given))), words, each)
                for likeness, words, each in self._waiting
            ),
            key=lambda each: each[0],
        )


def _proposed(trace: Trace) -> Proposed:
    return Proposed(trace.as_case(), trace.output, trace.id)


def _known(suite: Suite) -> set[str]:
    return {key for case in (*suite.cases, *suite.archived) for key in (case.id, _asks(case))}


def _asks(case: Case) -> str:
    return derive_id(case.variables, case.context)


def _words(case: Case) -> set[str]:
    return set(re.findall(r"\w+", case.text[:2_000].lower()))


def _check_size(size: int | None) -> None:
    if size is not None and not 1 <= size <= limits.SAMPLED_TRACES:
        raise InputError(f"The size is {size}. Choose from 1 to {limits.SAMPLED_TRACES:,}.")


@dataclass(frozen=True)
class Started:
    suite: str
    cases: int
    #: The drafts.
    expecting_production: int
    traces: TraceImport

    @property
    def lines(self) -> list[str]:
        review = (
            f" It has {count(self.expecting_production, 'draft')} too, since what production "
            'answered may be wrong. Review them on Failures or with "slicewatch cases drafts".'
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
    size: int = FIRST_CASES,
    days: int = FIRST_DAYS,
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
    if settings != TraceSettings.parse({}):
        suite = editing.set_trace_settings(store, suite.name, settings)
    imported = import_traces(store, suite, files, on_progress=on_progress)
    check_some_were_read(files, imported)
    cases, drafts = first_cases(store, suite, size, days)
    curation.add_drafts(store, suite.name, (Draft(c.id, c.origin, cells_of(c)) for c in drafts))
    accept(store, suite.name, cases)
    return Started(suite.name, len(cases), len(drafts), imported)


def check_some_were_read(files: Sequence[TraceFile], result: TraceImport) -> None:
    if result.imported or result.duplicates:
        return
    entries = (each for file in files for each in file.entries(Vocabulary(COLUMNS)))
    first = islice((each for each in entries if isinstance(each, TraceEntry)), 100)
    fields = dict.fromkeys(name for each in first for name in flattened(dict(each.fields)))
    raise InputError(
        f"No trace could be used: {result.reasons[0].reason}. Their fields: "
        f"{listing(fields, 30) or 'none'}.",
        remedy("map_field", name="input"),
    )


def _prompt_for(files: Sequence[TraceFile], settings: TraceSettings) -> str:
    """The variables alone: those that are mapped, else a plain table's question, else "input"."""
    vocabulary = Vocabulary(COLUMNS, prefixes=["tag", "feedback"])
    names = [name for name in map(vocabulary.name, settings.map.values()) if is_variable(name)]
    first = next(
        (e for file in files for e in file.entries(vocabulary) if isinstance(e, TraceEntry)), None
    )
    if not names and first and first.is_row:
        own = (vocabulary.name(field) for field in first.fields if field not in settings.map)
        others = [name for name in own if is_variable(name) and name not in ("version", "cost")]
        names = [name for name in QUESTIONS if name in others][:1] or others
        if len(names) > 1:  # any of them may be an address or a token
            raise InputError(
                f"Which column holds what users asked: {listing(names)}?",
                remedy("map_field", name="input"),
            )
    return "\n\n".join(f"{{{{{name}}}}}" for name in names or ["input"])
