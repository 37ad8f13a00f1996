"""Edits to a stored suite. Each makes a new version, and none touches the user's files."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from slicewatch._util.texts import unify_line_ends
from slicewatch.disk.tables.table import Row
from slicewatch.model.actor import writes
from slicewatch.model.case import ORIGIN, RESERVED_COLUMNS, VARIANT_OF, Case, derive_id
from slicewatch.model.defaults import NEW_SUITE_GATE
from slicewatch.model.definition import Definition, TraceSettings
from slicewatch.model.dimensions import BUILT_IN_SCORES
from slicewatch.model.errors import EditConflict, InputError
from slicewatch.model.messages import warn
from slicewatch.model.phrases import suggest
from slicewatch.model.run import Sample
from slicewatch.model.scorer import Scorer
from slicewatch.model.spec import checked
from slicewatch.model.suite import Suite
from slicewatch.model.target import Prompt, from_text
from slicewatch.model.transcript import calls_in
from slicewatch.runs.browse import SampleReader
from slicewatch.scorers.cosine import Cosine
from slicewatch.scorers.grading import without_reasoning
from slicewatch.scorers.local_models import is_hub_name
from slicewatch.store import masking, suites
from slicewatch.store.database import Store
from slicewatch.suites.case_table import (
    PREFIXES,
    case_from,
    case_vocabulary,
    cells_of,
    parse_tag,
    reserved_variable,
    tag_cells,
)
from slicewatch.suites.suite_file import check_slices


def create_suite(store: Store, name: str, prompt: str) -> Suite:
    usual = {"length_tag": True, "gate": NEW_SUITE_GATE}
    suite = Suite(_definition(name=name, prompt=from_text(prompt), **usual), ())
    suites.create(store, suite)
    return suite


@writes
def set_prompt(store: Store, name: str, prompt: str, editing: Prompt | None = None) -> Suite:
    """`editing` is the prompt as the user last saw it."""

    def change(suite: Suite) -> Suite:
        if editing and editing.messages != suite.definition.prompt:
            raise EditConflict("Someone else changed this prompt meanwhile.")
        return redefined(suite, prompt=from_text(prompt))

    saved = edit_checked(store, name, change)
    new = Prompt(saved.definition.prompt)
    if doubt := saved.unfilled_in(new) or saved.doubt_about(new):
        warn("prompt_doubt", cause=doubt)
    return saved


@writes
def set_length_tag(store: Store, name: str, on: bool) -> Suite:
    return _redefine(store, name, length_tag=on)


@writes
def set_trace_settings(store: Store, name: str, settings: TraceSettings) -> Suite:
    suite = _redefine(store, name, traces=settings.written())
    masking.follow_suite(store, name, settings.mask)
    return suite


@writes
def set_live(store: Store, /, name: str, **settings: float | None) -> Suite:
    """What is None stays as it is."""
    old = suites.current(store, name).definition.live
    given = {key: value for key, value in settings.items() if value is not None}
    return _redefine(store, name, live=(old.written() if old else {}) | given)


@writes
def set_scorer(
    store: Store, name: str, scorer: Mapping[str, Any] | None, dimension: str = "task"
) -> Suite:
    """None leaves the dimension unscored. A case's own scorer still wins for the task."""
    stored = suites.current(store, name).definition.scorers.written()
    return _redefine(store, name, scorers=stored | {dimension: scorer and dict(scorer)})


@writes
def set_metric(store: Store, name: str, metric: str, scorer: Mapping[str, Any] | None) -> Suite:
    """None removes the metric, and its limits."""

    def change(suite: Suite) -> Suite:
        written, known = suite.definition.written(), suite.definition.metrics
        if scorer is None and metric not in known:
            raise InputError(f'There is no metric "{metric}". {suggest(metric, known, "Metrics")}')
        metrics = written.get("metrics", {}) | {metric.strip(): scorer and dict(scorer)}
        return redefined(suite, metrics={key: each for key, each in metrics.items() if each})

    return edit_checked(store, name, change)


@writes
def save_case(
    store: Store, name: str, cells: Mapping[str, str], editing: Case | None = None
) -> Case:
    """`cells` are the columns of a case table. `editing` is the case as the user last saw it."""
    before = suites.current(store, name)
    spelled = case_vocabulary(before.definition).name
    # A form has no field for these.
    kept = {ORIGIN: editing.origin, VARIANT_OF: editing.variant_of} if editing else {}
    row = Row("", 0, kept | {spelled(name): unify_line_ends(cell) for name, cell in cells.items()})
    _check_variables(before, row, is_new=editing is None)
    case = case_from(row, before.definition)
    case = replace(case, id=editing.id) if editing else placed(before, [case])[0]

    def change(suite: Suite) -> Suite:
        if editing and suite.case(editing.id) != editing:
            raise EditConflict("Someone else changed this case meanwhile.")
        if not editing and case.id in _taken_ids(suite):
            raise InputError(
                f'The case "{case.id}" has this id or these inputs already. Edit or restore it.'
            )
        return with_cases(suite, [case])

    edit_checked(store, name, change)
    return case


def duplicate_case(store: Store, name: str, case_id: str) -> Case:
    def change(suite: Suite) -> Suite:
        case = suite.case(case_id)
        free = _free_id(case.id, _taken_ids(suite))
        return with_cases(suite, [replace(case, id=free, title=f"{case.label} (copy)")])

    return suites.edit(store, name, change).cases[-1]


@writes
def archive_cases(store: Store, name: str, ids: Collection[str]) -> Suite:
    def change(suite: Suite) -> Suite:
        leaving = {case_id: suite.case(case_id) for case_id in ids}
        staying = tuple(case for case in suite.cases if case.id not in leaving)
        return replace(suite, cases=staying, archived=(*suite.archived, *leaving.values()))

    return suites.edit(store, name, change)


@writes
def restore_cases(store: Store, name: str, ids: Collection[str]) -> Suite:
    def change(suite: Suite) -> Suite:
        archive = Suite(suite.definition, suite.archived)
        return with_cases(suite, [archive.case(case_id) for case_id in ids])

    return edit_checked(store, name, change)


@writes
def tag_cases(store: Store, name: str, ids: Collection[str], tag: str) -> Suite:
    """`tag` is "key=value", which replaces that key's values, or "key=" to remove them."""
    ((column, cell),) = tag_cells([tag]).items()

    def change(suite: Suite) -> Suite:
        rows = (Row("", 0, cells_of(suite.case(case_id)) | {column: cell}) for case_id in ids)
        return with_cases(suite, [case_from(row, suite.definition) for row in rows])

    return edit_checked(store, name, change)


def add_tag(store: Store, name: str, ids: Collection[str], tag: str) -> Suite:
    """Beside the values that its key has. Cases that are gone are left out."""
    ((key, values),) = parse_tag(tag).items()

    def change(suite: Suite) -> Suite:
        cases = [suite.by_id[each] for each in ids if each in suite.by_id]
        if not cases:
            raise InputError("None of these cases is in the suite any more.")
        tags = ({**c.tags, key: tuple(sorted({*c.tags.get(key, ()), *values}))} for c in cases)
        return with_cases(suite, [replace(c, tags=t) for c, t in zip(cases, tags, strict=True)])

    return edit_checked(store, name, change)


def with_scorer(suite: Suite, dimension: str, scorer: Mapping[str, Any]) -> Suite:
    """Stores nothing."""
    definition = suite.definition
    section, written = (
        ("scorers", definition.scorers.written())
        if dimension in BUILT_IN_SCORES
        else ("metrics", definition.written().get("metrics", {}))
    )
    return _allowed(suite, redefined(suite, **{section: written | {dimension: dict(scorer)}}))


@writes
def accept_output(
    store: Store,
    run: str,
    case_id: str,
    repeat: int = 0,
    dimension: str = "task",
    editing: Case | None = None,
) -> Case:
    """Makes what a run received the case's expected answer, or its calls if those are scored."""
    reader = SampleReader(store, run)
    asked = reader.suite.case(case_id)
    sample = next(reader.read([(case_id, repeat)]), None)
    if sample is None or sample.output is None or sample.truncated:
        raise InputError(f"{run} has no whole answer to this case. Run it again first.")
    suite = suites.current(store, reader.suite.name)
    case = suite.case(case_id)
    if not case.asks_the_same_as(asked):
        raise InputError("The case's inputs changed after this answer. Run it again first.")
    checks = suite.definition.checks(case, dimension)
    said = _as_expected(sample, by_calls=any(check.type == "tools" for check in checks))
    cells = cells_of(case) | {expected_column(case, dimension): said}
    return save_case(store, suite.name, cells, editing=editing or case)


def expected_column(case: Case, dimension: str) -> str:
    return f"expected:{dimension.lower()}" if dimension.lower() in case.expectations else "expected"


def _as_expected(sample: Sample, *, by_calls: bool) -> str:
    if by_calls and (sample.messages or not (sample.output or "").startswith("[")):
        return json.dumps([call.plain() for call in calls_in(sample.messages)], ensure_ascii=False)
    return without_reasoning(sample.output or "").strip()


def placed(suite: Suite, cases: Iterable[Case]) -> list[Case]:
    """An id that was derived from a case's inputs stays with it when they are edited.

    So a case with such an id is matched by its inputs, and overwrites none that asks otherwise.
    """
    stored, listed = (*suite.archived, *suite.cases), list(cases)
    by_id = {case.id: case for case in stored}
    by_inputs = {derive_id(case.variables, case.context): case.id for case in reversed(stored)}
    taken = by_id.keys() | {case.id for case in listed}

    def id_of(case: Case) -> str:
        is_derived = case.id == derive_id(case.variables, case.context)
        if not is_derived or (case.id in by_id and by_id[case.id].asks_the_same_as(case)):
            return case.id
        if twin := by_inputs.get(case.id):
            return twin
        return _free_id(case.id, taken) if case.id in by_id else case.id

    return [replace(case, id=id_of(case)) for case in listed]


@writes
def undo(store: Store, name: str, version: str | None = None) -> Suite:
    """Takes back the last edit, if that was of cases. `version` is the one that it gave."""

    def change(suite: Suite) -> Suite:
        *earlier, last = suites.revisions(store, name)
        if version not in (None, suite.version.sha):
            raise EditConflict("The suite has changed again since, so that can't be undone.")
        before = suites.load(store, earlier[-1].version) if earlier else suite
        is_of_cases = (before.cases, before.archived) != (suite.cases, suite.archived)
        if last.origin != "edit" or not is_of_cases:
            raise InputError("The last change to this suite was no edit of its cases.")
        return replace(suite, cases=before.cases, archived=before.archived)

    return suites.edit(store, name, change)


def with_cases(suite: Suite, cases: Collection[Case]) -> Suite:
    """A case takes the place of the one with its id, archived or not, or else comes last."""
    new = {case.id: case for case in cases}
    archived = tuple(case for case in suite.archived if case.id not in new)
    return replace(suite, cases=tuple((suite.by_id | new).values()), archived=archived)


def edit_checked(store: Store, name: str, change: Callable[[Suite], Suite]) -> Suite:
    return suites.edit(store, name, lambda before: _allowed(before, change(before)))


def _allowed(before: Suite, after: Suite) -> Suite:
    check_slices(after, after.name)
    for case in after.cases:
        if objection := after.definition.objection(case):
            raise InputError(f'Case "{case.id}": {objection}')
    if not _privileges(after) <= _privileges(before):
        raise InputError(
            "A python scorer, a path, an api_base and an api_key_env can be set only "
            "in a suite file. Remove it here."
        )
    return after


def _check_variables(suite: Suite, row: Row, *, is_new: bool) -> None:
    known = [*RESERVED_COLUMNS, *suite.variables]
    for column in row.cells:
        if (
            column not in known
            and not column.startswith(PREFIXES)
            and get_close_matches(column, known, cutoff=0.85)
        ):
            raise row.error(f'"{column}" looks like a typo. {suggest(column, known, "Columns")}')
    for name in suite.definition.prompt_variables:
        if is_new and name not in row.cells and name != "context":
            raise row.error(
                f'the prompt uses {{{{{name}}}}}, but the case has no "{name}". Add it.'
            )


def _privileges(suite: Suite) -> set[tuple[str, str]]:
    """The settings that run code, read a path or send a key somewhere. An edit may add none."""
    scorers: list[Scorer] = [*suite.definition.scoring.values()]
    scorers += [check for case in (*suite.cases, *suite.archived) for check in case.checks]
    return {
        (setting, value)
        for scorer in scorers
        for setting in ("function", "api_base", "api_key_env", "model", "schemas")
        if isinstance(value := getattr(scorer, setting, None), str)
        and (setting != "model" or (isinstance(scorer, Cosine) and not is_hub_name(value)))
    }


def _redefine(store: Store, name: str, **changes: Any) -> Suite:
    return edit_checked(store, name, lambda suite: redefined(suite, **changes))


def redefined(suite: Suite, **changes: Any) -> Suite:
    """The limits of a dimension go with it."""
    new = _definition(**suite.definition.written() | changes)
    gone = new.gate.named_metrics().keys() - set(new.limited_dimensions)
    return replace(
        suite, definition=new.model_copy(update={"gate": new.gate.without_limits_of(gone)})
    )


def _definition(**written: Any) -> Definition:
    definition = checked(Definition, **written)
    if problem := reserved_variable(definition):
        raise InputError(problem[0].upper() + problem[1:])
    return definition


def _free_id(like: str, taken: Collection[str]) -> str:
    ids = (f"{like[:180]}-{number}" for number in range(2, len(taken) + 3))
    return next(each for each in ids if each not in taken)


def _taken_ids(suite: Suite) -> set[str]:
    return {case.id for case in (*suite.cases, *suite.archived)}
