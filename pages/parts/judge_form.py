"""Writes a judge, or its next version."""

import streamlit as st

from pages.parts import address, controls, drafts, frame, markup
from pages.parts.target_choice import known_models
from slicewatch import admin, judges
from slicewatch.context import Context
from slicewatch.judges.roster import JudgeVersion
from slicewatch.model.judge import BUILT_IN_RUBRICS, JudgeSpec, rubric_text

_OWN = "my own"


def edit_judge(ctx: Context, old: JudgeVersion | None) -> None:
    spec = old.spec if old else JudgeSpec.parse({"model": admin.api.last_model(ctx) or None})
    st.subheader("The next version" if old else "A new judge", anchor=False)
    rubrics = [*BUILT_IN_RUBRICS, _OWN]
    draft = drafts.draft_of(old.label if old else "", "judge", old.label if old else "")
    with st.container(horizontal=True):
        name = st.text_input(
            "Name", old.name if old else "", disabled=bool(old), **draft.widget("name")
        )
        options = list(dict.fromkeys(filter(None, [spec.model, *known_models(ctx)])))
        model = st.selectbox(
            "Model",
            options,
            0 if spec.model else None,
            accept_new_options=True,
            placeholder="provider/model",
            **draft.widget("model"),
        )
        kind = st.selectbox(
            "Rubric",
            rubrics,
            rubrics.index(spec.rubric if spec.rubric in rubrics else _OWN),
            **draft.widget("kind"),
        )
    values = {"model": model, "rubric": kind, "scale": None, "max_tokens": spec.max_tokens}
    if kind == _OWN:
        values["rubric"] = st.text_area(
            "What the judge is asked",
            rubric_text(spec.rubric),
            height=260,
            **draft.widget("rubric"),
        )
    else:
        st.code(rubric_text(kind), None, wrap_lines=True)
    with st.container(horizontal=True):
        if kind == _OWN:
            values["scale"] = st.text_input(
                "Scale",
                str(spec.steps or "1-5"),
                help='Such as "1-5" or "binary".',
                **draft.widget("scale"),
            )
        numbers = {
            "threshold": controls.pass_mark(
                spec.threshold,
                placeholder="The usual one",
                **draft.widget("threshold"),
            ),
            "temperature": st.number_input(
                "Temperature",
                0.0,
                2.0,
                spec.temperature,
                placeholder="Not sent",
                **draft.widget("temperature"),
            ),
        }
    markup.note(
        "A change makes a new, uncalibrated version. Goldens → Scoring gives it to a suite."
    )

    def save(ctx: Context, name: str) -> None:
        saved = judges.roster.save_judge(ctx, name, values | numbers)
        draft.drop()
        address.go("calibration", judge=saved.label)

    with frame.explained(), st.container(horizontal=True, vertical_alignment="center"):
        if controls.button("Save judge", type="primary"):
            known = judges.roster.standings(ctx)
            taken = () if old else (e.name for e in known if e.version and e.version.editable)
            controls.unless_new(ctx, "a judge", name, taken, save)
        draft.offer_discarding()
