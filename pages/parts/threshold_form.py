"""Edits the gate's settings, and shows what they would have made of past releases."""

from typing import Any, get_args

import streamlit as st

from pages.parts import address, controls, drafts, markup
from pages.parts.drafts import FormDraft
from slicewatch import gate, suites
from slicewatch.context import Context
from slicewatch.gate.thresholds import Previewed
from slicewatch.model import limits
from slicewatch.model.gate_settings import (
    LIMITS,
    GateSettings,
    OnChurn,
    Thresholds,
    with_user_drops,
)
from slicewatch.model.phrases import listing
from slicewatch.model.suite import Suite

_WHOLE = "every slice"
_FIELD_WIDTH = 190
#: label, least, most, step
_LIMITS: dict[str, tuple[str, float, float | None, float]] = {
    "min_safety": ("Lowest safety pass rate", 0.0, 1.0, 0.005),
    "p95_ms": ("Highest p95, ms", 1.0, None, 100.0),
    "max_latency_rise": ("Allowed rise of p95", 0.0, None, 0.1),
    "max_cost_rise": ("Allowed rise of cost", 0.0, None, 0.1),
    "max_tokens_rise": ("Allowed rise of tokens", 0.0, None, 0.1),
    "min_spearman": ("Lowest rho", -1.0, 1.0, 0.05),
    "replay_gap": ("Allowed replay gap", 0.0, 1.0, 0.01),
}


@st.cache_resource(max_entries=512, show_spinner=False)
def _preview(_ctx: Context, release: str, settings: str) -> Previewed:
    return gate.thresholds.preview(_ctx, release, GateSettings.model_validate_json(settings))


def edit_thresholds(ctx: Context, suite: Suite) -> None:
    stored = suite.definition.gate
    with st.container(border=True):
        scope = address.select("Thresholds for", "slice", [_WHOLE, *suite.slices], width=300)
        slice_name = None if scope == _WHOLE else scope
        draft = drafts.draft_of(stored, "thresholds", suite.name, scope)
        values = _ask(draft, slice_name, suite.definition.limited_dimensions)
        # Only what this user changed is saved, on top of what is stored now.
        own = {name: v for name, v in values.items() if v != draft.values[name]}
        own |= {"repeats": "auto"} if own.get("repeats", 1) is None else {}
        edited = gate.thresholds.changed(suite, stored, own, slice_name)
        if theirs := stored.changes_since(draft.opened_on):
            markup.notice(
                "hold",
                f"Someone else has saved {listing(theirs)}. Only your changes go on top.",
            )
        unchanged = edited.document() == stored.document()
        with st.container(horizontal=True, vertical_alignment="center"):
            if controls.button("Save", type="primary", icon=":material/save:", disabled=unchanged):
                save_thresholds(ctx, suite, edited, stored)
                draft.drop()
                st.rerun()
            draft.offer_discarding()
    markup.show_linked("gate.slice_limits", suite=suite, slices=edited.slices)
    past = gate.thresholds.past_releases(ctx, suite.name)
    if unchanged or not past:
        markup.note(
            "Change a value to see how past releases would have been decided."
            if past
            else "Once there are releases, this shows how a change would have decided them."
        )
        return
    found, bar = [], st.progress(0.0)
    for done, release in enumerate(past):
        bar.progress(done / len(past), f"Deciding again: {done} of {len(past)}")
        found.append(_preview(ctx, release, edited.model_dump_json()))
    bar.empty()
    markup.show_linked("gate.previews", previews=found)


def save_thresholds(ctx: Context, suite: Suite, new: GateSettings, old: GateSettings) -> None:
    gate.thresholds.save(ctx, suite.name, new, editing=old)
    file = suites.history.file_left_behind(ctx, suite.name)
    advice = (
        f" {file} is unchanged: export the suite on Goldens for CI to use this." if file else ""
    )
    markup.say_next("passed", f"Saved.{advice}")


def _ask(
    draft: FormDraft[GateSettings], slice_name: str | None, dimensions: list[str]
) -> dict[str, Any]:
    stored = draft.opened_on
    own = stored.slices.get(slice_name, Thresholds()) if slice_name else stored
    inherited = (
        GateSettings.parse(with_user_drops({}, dimensions)) if slice_name is None else stored
    )
    values: dict[str, Any] = {}

    def number(name: str, label: str, now: Any, usual: float | str | None, *bounds: Any) -> None:
        least, most, step = bounds
        values[name] = st.number_input(
            markup.plain(label),
            least,
            most,
            **_seeded(draft, name, now),
            value=None,
            step=step,
            format="%g" if isinstance(step, float) else "%d",
            placeholder=f"{usual:g}" if isinstance(usual, float) else usual or "none",
            help=f"`{name}` in the suite file",
            width=_FIELD_WIDTH,
        )

    with st.container(horizontal=True):
        for dimension in dimensions:
            now, usual = own.max_drop.of(dimension), inherited.allowed_drop("", dimension)
            number(f"max_drop.{dimension}", f"Allowed {dimension} drop", now, usual, 0.0, 1.0, 0.01)
    with st.container(horizontal=True):
        for dimension in dimensions:
            now, label = own.max_total_drop.of(dimension), f"Total {dimension} drop"
            total = inherited.written_total_drop("", dimension)
            twice = 2 * (values[f"max_drop.{dimension}"] or inherited.allowed_drop("", dimension))
            number(
                f"max_total_drop.{dimension}",
                label,
                now,
                twice if total is None else total,
                0.0,
                1.0,
                0.01,
            )
        values["churn"] = st.selectbox(
            "A fall within churn",
            get_args(OnChurn),
            index=None,
            **_seeded(draft, "churn", own.churn),
            placeholder=inherited.on_churn(""),
            help="`churn` in the suite file. A new model fails other cases, even if it is as good.",
        )
        unseen = inherited.allowed_unseen_drop("", "task")
        number("max_unseen_drop", "Loss to rule out", own.max_unseen_drop, unseen, 0.0, 1.0, 0.05)
    with st.container(horizontal=True):
        for name in LIMITS:
            label, *bounds = _LIMITS.get(name, (name, 0.0, None, 0.1))
            usual_limit = inherited.limit("", name) if slice_name else None
            number(name, label, getattr(own, name), usual_limit, *bounds)
    if slice_name is None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            rules = ["test", "threshold"]
            values["rule"] = st.selectbox("Rule", rules, **_seeded(draft, "rule", stored.rule))
            fixed = None if stored.repeats == "auto" else stored.repeats
            number("repeats", "Repeats", fixed, "auto", 1, limits.REPEATS, 1)
            number("max_cost", "Cap, US dollars", stored.max_cost, None, 0.01, None, 1.0)
            number("max_calls", "Cap, calls", stored.max_calls, None, 1, None, 100)
        values["usual_limits"] = st.checkbox(
            "Where no limit is set, stop a cost that rises by half or a p95 that triples",
            **_seeded(draft, "usual_limits", stored.usual_limits),
        )
        values["allow_uncalibrated"] = st.checkbox(
            "Let uncalibrated and stale judges decide, with no spot check",
            **_seeded(draft, "allow_uncalibrated", stored.allow_uncalibrated),
        )
    return values


def _seeded(draft: FormDraft[GateSettings], name: str, value: Any) -> dict[str, Any]:
    """A number field can be emptied only if its default is empty, so its value starts here."""
    draft.values[name], arguments = value, draft.widget(name)
    st.session_state.setdefault(arguments["key"], value)
    return arguments
