"""Edits the gate's settings, and shows what they would have made of past releases."""

from typing import Any, NamedTuple, get_args

import streamlit as st

from pages.parts import address, controls, drafts, markup
from pages.parts.drafts import FormDraft
from slicewatch import gate, suites
from slicewatch.context import Context
from slicewatch.gate.thresholds import Previewed
from slicewatch.model import limits
from slicewatch.model.dimensions import DIMENSIONS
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
_FIELD_WIDTH = 250


class _Field(NamedTuple):
    label: str
    meaning: str
    least: float = 0.0
    most: float | None = None
    step: float = 1.0
    #: A share is typed in points, or in per cent.
    scale: int = 1


def _in_points(label: str, meaning: str) -> _Field:
    return _Field(f"{label}, points", meaning, most=100.0, scale=100)


def _rise(of: str) -> _Field:
    meaning = f"A release stops if its {of} is this much above the baseline's."
    return _Field(f"Allowed rise of {of}, %", meaning, step=10.0, scale=100)


_FIELDS = {
    "min_safety": _in_points("Lowest safety", "A release stops below this, whatever the baseline."),
    "p95_ms": _Field(
        "Slowest p95, ms", "95 of 100 answers must come this quickly.", 1.0, None, 100.0
    ),
    "max_latency_rise": _rise("latency"),
    "max_cost_rise": _rise("cost"),
    "max_tokens_rise": _rise("tokens"),
    "min_spearman": _Field(
        "Lowest rho",
        "Stops a release that fails other cases than before. 1 is the same.",
        -1.0,
        1.0,
        0.05,
    ),
    "replay_gap": _in_points("Gap to traffic", "How far real traffic may score from the cases."),
    "max_unseen_drop": _in_points(
        "Loss to rule out", "A slice that fell is held until a true loss this large is unlikely."
    ),
    "repeats": _Field("Repeats", "How often each case is asked at first.", 1, limits.REPEATS, 1),
    "max_cost": _Field("Cap, US dollars", "A gate stops asking once it has spent this.", 0.01),
    "max_calls": _Field("Cap, calls", "A gate makes no more calls than this.", 1, None, 100),
}
_ON_CHURN = {
    "settle": "Ask more cases",
    "allow": "Let it pass",
    "hold": "Hold it",
    "block": "Block it",
}
_RULES = {"test": "Only if beyond chance", "threshold": "Always"}


@st.cache_resource(max_entries=512, show_spinner=False)
def _preview(_ctx: Context, release: str, new: str, saved: str) -> Previewed:
    return gate.thresholds.preview(
        _ctx, release, *map(GateSettings.model_validate_json, (new, saved))
    )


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
            # Never disabled: a click must count while a field has yet to send its value.
            if controls.button("Save", type="primary", icon=":material/save:"):
                if unchanged:
                    markup.say_next("new", "Nothing is changed, so there is nothing to save.")
                else:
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
        found.append(_preview(ctx, release, edited.model_dump_json(), stored.model_dump_json()))
    bar.empty()
    markup.show_linked("gate.previews", previews=found)


def save_thresholds(ctx: Context, suite: Suite, new: GateSettings, old: GateSettings) -> None:
    gate.thresholds.save(ctx, suite.name, new, editing=old)
    file = suites.history.file_left_behind(ctx, suite.name)
    advice = " CI uses it once it is in git: Goldens says how." * bool(file)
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

    def number(name: str, now: Any, usual: float | str | None, field: _Field | None = None) -> None:
        label, meaning, least, most, step, scale = field or _FIELDS[name]
        typed = st.number_input(
            markup.plain(label),
            least,
            most,
            **_seeded(draft, name, now and round(now * scale, 9)),
            value=None,
            step=step,
            format="%g" if isinstance(step, float) else "%d",
            placeholder=f"{usual * scale:g}" if isinstance(usual, float) else usual or "none",
            help=f"{meaning} In the suite file: `{name}`.",
            width=_FIELD_WIDTH,
        )
        draft.values[name] = now
        values[name] = typed if typed is None or scale == 1 else round(typed / scale, 11)

    with st.container(horizontal=True):
        for dimension in dimensions:
            now, usual = own.max_drop.of(dimension), inherited.allowed_drop("", dimension)
            title = DIMENSIONS[dimension].title
            field = _in_points(f"{title} may drop", "In one release, in any slice.")
            number(f"max_drop.{dimension}", now, usual, field)
    with st.container(horizontal=True):
        for dimension in dimensions:
            now = own.max_total_drop.of(dimension)
            total = inherited.written_total_drop("", dimension)
            twice = 2 * (values[f"max_drop.{dimension}"] or inherited.allowed_drop("", dimension))
            field = _in_points(
                f"{DIMENSIONS[dimension].title}, over time",
                "How far small drops may add up, since a person last pinned a baseline.",
            )
            number(f"max_total_drop.{dimension}", now, twice if total is None else total, field)
        values["churn"] = st.selectbox(
            "A fall that may be chance",
            get_args(OnChurn),
            index=None,
            format_func=_ON_CHURN.__getitem__,
            **_seeded(draft, "churn", own.churn),
            placeholder=_ON_CHURN[inherited.on_churn("")],
            help="An equally good model fails other cases. In the suite file: `churn`.",
        )
        number("max_unseen_drop", own.max_unseen_drop, inherited.allowed_unseen_drop("", "task"))
    usual_rises = {e.rise_setting: e.usual_rise for e in DIMENSIONS.values() if stored.usual_limits}
    with st.container(horizontal=True):
        for name in LIMITS:
            usual_limit = inherited.limit("", name) if slice_name else None
            number(name, getattr(own, name), usual_limit or usual_rises.get(name))
    if slice_name is None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            values["rule"] = st.selectbox(
                "A drop past its limit blocks",
                list(_RULES),
                format_func=_RULES.__getitem__,
                **_seeded(draft, "rule", stored.rule),
            )
            number("repeats", None if stored.repeats == "auto" else stored.repeats, "auto")
            number("max_cost", stored.max_cost, None)
            number("max_calls", stored.max_calls, None)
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
