"""One case: its form, which gives the cells of a case table, beside its last result."""

import json
from collections.abc import Callable
from typing import Any

import streamlit as st

from pages.parts import controls, drafts, frame, markup
from pages.parts.drafts import FormDraft
from pages.parts.goldens.case_list import Desk
from pages.parts.target_choice import choose_target
from slicewatch import disk, runs, scorers, suites
from slicewatch.model.attachments import SUFFIXES, attachment_of
from slicewatch.model.case import BUCKETS, Case
from slicewatch.model.suite import Suite
from slicewatch.scorers.judge import SIMILARITY, Judge
from slicewatch.suites import case_table
from slicewatch.suites.case_table import cells_of, tag_cells

TYPES = ["cosine", "overlap", "exact", "contains", "regex", "json", "number", "fields", "judge"]
HINTS = {
    "cosine": "The answer must mean the same as the expected output, and change none of its facts.",
    "overlap": "The answer must share its words with the expected output, and keep its facts.",
    "exact": "The answer must equal the expected output.",
    "contains": "The answer must hold the expected output, in whole words and numbers.",
    "regex": "The expected output is a pattern that must be found in the answer.",
    "json": "The answer must equal the expected output as JSON. For a schema, add a check.",
    "judge": "A model scores the answer against the expected output and the rubric. It is the "
    "run's own, unless the suite or a check names another.",
}
_ONLY_CHECKS = "only the checks below"
_VALUE_HINTS = {"regex": "A pattern", "json": "A JSON Schema", "judge": "provider/model"}

Cells = dict[str, str]


def case_form(suite: Suite, draft: FormDraft[Case]) -> Callable[[], Cells]:
    """Draws the form. What it returns reads the cells, and raises InputError for a bad one."""
    case = draft.opened_on
    old = cells_of(case)
    cells = {"title": st.text_input("Title", case.title, **draft.widget("title"))}
    variables = _variable_fields(suite, draft)
    cells["expected"] = _area("Expected output", case.expected, draft.widget("expected"))
    if own := dict.fromkeys([*map(str.lower, suite.definition.metrics), *case.expectations]):
        with st.expander("What each metric expects", expanded=bool(case.expectations)):
            for name in own:
                cells[f"expected:{name}"] = _area(
                    markup.plain(name),
                    case.expectations.get(name, ""),
                    draft.widget(f"expected-{name}"),
                    "Default: the expected output",
                )
    scoring = _scoring_fields(suite, draft)
    uses_context = "context" in suite.definition.prompt_variables
    with st.expander(
        "Rubric and context", expanded=bool(case.rubric or case.context or uses_context)
    ):
        cells["rubric"] = _area(
            "Rubric",
            case.rubric,
            draft.widget("rubric"),
            "What a good answer does. A judge reads it.",
        )
        cells["context"] = _area(
            "Context",
            old.get("context", ""),
            draft.widget("context"),
            "A text, or a JSON array of chunks",
        )
    known_tags = sorted(
        {name for each in suite.cases for name in each.slices[1:]} | {*case.slices[1:]}
    )
    tags = st.multiselect(
        "Tags",
        known_tags,
        case.slices[1:],
        accept_new_options=True,
        placeholder="key=value",
        **draft.widget("tags"),
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bucket = st.selectbox(
            "Bucket", BUCKETS, BUCKETS.index(case.counted_bucket), **draft.widget("bucket")
        )
        temperature = st.number_input(
            "Temperature",
            0.0,
            2.0,
            case.temperature,
            0.1,
            placeholder="The target's",
            **draft.widget("temperature"),
        )
        critical = st.checkbox("Critical", case.critical, **draft.widget("critical"))
    cells["bucket"] = case.bucket if bucket == case.counted_bucket else bucket
    cells["temperature"] = "" if temperature is None else str(round(temperature, 6))
    cells["critical"] = str(critical)
    return lambda: variables() | cells | scoring() | tag_cells(tags)


def _area(label: str, value: str, widget: dict[str, Any], hint: str | None = None) -> str:
    return str(st.text_area(label, value, height="content", placeholder=hint, **widget))


def _variable_fields(suite: Suite, draft: FormDraft[Case]) -> Callable[[], Cells]:
    case = draft.opened_on
    names = [
        name for name in dict.fromkeys([*suite.variables, *case.variables]) if name != "context"
    ]
    # What was typed into one kind of field carries over to the other.
    typed: Cells = draft.values.setdefault(
        "variables", dict.fromkeys(names, "") | dict(case.variables)
    )
    fields = st.container()
    if st.toggle("Edit the variables as JSON", **draft.widget("as-json")):
        with fields:
            text = _area(
                "Variables", json.dumps(typed, ensure_ascii=False, indent=2), draft.widget("json")
            )

        def read() -> Cells:
            return case_table.variables_from_json(text)

        with frame.explained():
            draft.values["variables"] = read()
        return read
    with fields:
        for name in dict.fromkeys([*names, *typed]):
            if attachment_of(typed.get(name, "")):
                markup.show("goldens.attached", name=name, mark=typed[name])
                continue
            typed[name] = _area(
                markup.plain(name),
                typed.get(name, ""),
                draft.widget(f"variable-{name}"),
                f"{{{{{name}}}}}",
            )
        _offer_attaching(suite, typed, draft)
    return lambda: dict(typed)


def _offer_attaching(suite: Suite, typed: Cells, draft: FormDraft[Case]) -> None:
    used = (name for case in suite.cases for name, v in case.variables.items() if attachment_of(v))
    names = list(dict.fromkeys([*(used if suite.files else ()), *typed]))
    key = f"{draft.key}-{draft.values.setdefault('attached', 0)}"
    if not names:
        return
    with st.popover("Image or PDF", icon=":material/attach_file:", key=f"attach-{key}"):
        name = st.selectbox("In the variable", names, key=f"attach-to-{key}")
        upload = st.file_uploader("The file", [*SUFFIXES.values(), "jpg"], key=f"file-{key}")
        is_removed = attachment_of(typed.get(name, "")) and controls.button("Take its file away")
        if upload or is_removed:
            with frame.explained():
                mark = upload and disk.attachments.from_bytes(upload.name, upload.getvalue())
                typed[name] = str(mark or "")
                draft.values["attached"] += 1
                draft.touch()
                st.rerun()


def _scoring_fields(suite: Suite, draft: FormDraft[Case]) -> Callable[[], Cells]:
    case = draft.opened_on
    used = suite.definition.checks(case, "task")
    only_checks = bool(case.checks and not case.scorer)
    start = _ONLY_CHECKS if only_checks or not used else used[0].type
    options = list(dict.fromkeys([*TYPES, start, _ONLY_CHECKS]))
    with st.container(horizontal=True):
        scorer = st.selectbox("Scorer", options, options.index(start), **draft.widget("scorer"))
        threshold = used[0].pass_mark if used else 0.85
        judge = used[0].judge if scorer == start == "judge" and isinstance(used[0], Judge) else None
        is_named = judge not in (None, SIMILARITY)
        if not is_named or "threshold" in used[0].model_fields_set:  # else it has its own pass mark
            threshold = controls.pass_mark(threshold, **draft.widget("threshold")) or 0.0
    if is_named:
        markup.note(f'The judge "{judge}" scores the answer. Calibration shows its settings.')
    elif scorer in HINTS:
        markup.note(HINTS[scorer])
    rows = draft.values.setdefault(
        "checks", dict(enumerate(check.written() for check in case.checks))
    )
    checks = [_check_fields(rows, number, draft) for number in list(rows)]
    if controls.button("Add a check", icon=":material/add:", type="tertiary"):
        rows[max(rows, default=-1) + 1] = {"type": "contains"}
        draft.touch()
        st.rerun()
    return lambda: case_table.scoring_cells(
        suite.definition,
        case,
        "" if scorer == _ONLY_CHECKS else scorer,
        threshold,
        [read() for read in checks],
    )


def _check_fields(
    rows: dict[int, dict[str, Any]], number: int, draft: FormDraft[Case]
) -> Callable[[], dict[str, Any]]:
    old = rows[number]
    options = list(dict.fromkeys([*TYPES, old["type"]]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.selectbox(
            "Check",
            options,
            options.index(old["type"]),
            width=125,
            **draft.widget(f"check-{number}"),
        )
        value = st.text_input(
            "Against",
            case_table.check_value(old),
            placeholder=_VALUE_HINTS.get(kind, "Default: the expected output"),
            disabled=kind not in TYPES or kind in ("number", "fields"),
            **draft.widget(f"check-value-{number}"),
        )
        negate = st.checkbox(
            "Must not", old.get("negate", False), **draft.widget(f"check-negate-{number}")
        )
        if controls.button(
            "",
            icon=":material/close:",
            help="Remove this check",
            type="tertiary",
            key=f"check-remove-{number}-{draft.key}",
        ):
            del rows[number]
            draft.touch()
            st.rerun()
    return lambda: case_table.changed_check(old, kind, value, negate)


def show_case(desk: Desk, case: Case | None) -> None:
    """Without a case, the form adds one."""
    draft = drafts.draft_of(case or Case(id=""), "case", desk.suite.name, case.id if case else "")
    form, result = st.columns(2, gap="large")
    with form:
        st.subheader("Edit the case" if case else "Add a case", anchor=False)
        read_cells = case_form(desk.suite, draft)
    with result:
        with st.container(horizontal=True):
            target = choose_target(desk.ctx, desk.suite, "goldens")
        with frame.explained(), st.container(horizontal=True):
            running = controls.button("Save and run", type="primary", icon=":material/play_arrow:")
            saving = controls.button("Save", icon=":material/check:")
            if case:
                _offer_copy_and_archive(desk, case)
            if running or saving:
                if running:
                    target.confirmed()
                with draft.saving(case or draft.replaces):
                    replaced = draft.replaces if case else None
                    saved = suites.editing.save_case(
                        desk.ctx, desk.suite.name, read_cells(), replaced
                    )
                if running:
                    with frame.said_next():
                        desk.launch(target, [saved.id])
                desk.show_next("" if running else "Saved.", case=saved.id)
        draft.offer_discarding()
        if case:
            _show_result(desk, case, draft)


def _offer_copy_and_archive(desk: Desk, case: Case) -> None:
    advice = "Copies the case as it was last saved."
    if controls.button("Duplicate", type="tertiary", icon=":material/content_copy:", help=advice):
        copy = suites.api.duplicate_case(desk.ctx, desk.suite.name, case.id)
        desk.show_next("This is the copy.", case=copy)
    if controls.button("Archive", type="tertiary", icon=":material/archive:"):
        after = suites.editing.archive_cases(desk.ctx, desk.suite.name, [case.id])
        desk.edited(after, 'Archived. The status "archived" shows it.')


def _show_result(desk: Desk, case: Case, draft: drafts.FormDraft[Case]) -> None:
    ctx, suite = desk.ctx, desk.suite
    for run in runs.api.newest_first(ctx, suite.name, limit=1):
        if run.status == "stopped" and not run.errors:
            markup.notice("stopped", f"The last run stopped: {run.stop_reason}")
    last = suites.status.statuses(ctx, suite)[case.id]
    if last.run is None or last.word == "running":
        markup.show("goldens.waiting", word=last.word)
        return
    sample = suites.status.telling_samples(ctx, last.run, {case.id})[case.id]
    by_cosine = [check.type for check in suite.definition.checks(case, "task")] == ["cosine"]
    markup.show_linked(
        "goldens.result",
        case=case,
        sample=sample,
        run=runs.api.get(ctx, last.run, judges=False),
        outdated=suites.status.edited_since(ctx, suite, case.id, last.run),
        measure="Similarity" if by_cosine else "Score",
    )
    received = scorers.grading.without_reasoning(sample.output or "").strip()
    differs = received not in ("", case.expected)
    advice = "Save or discard your changes first." if draft.is_touched else None
    if differs and controls.button(
        "Accept as the expected output",
        icon=":material/done_all:",
        disabled=draft.is_touched,
        help=advice,
    ):
        with frame.explained():
            suites.editing.accept_output(ctx, last.run, case.id, sample.repeat)
            draft.drop()
            desk.show_next("That answer is now the expected output.", case=case.id)
