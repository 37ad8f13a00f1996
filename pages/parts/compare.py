"""Compare's parts: the form that starts a comparison, its ranking, and its cases."""

import html
from contextlib import suppress
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from pages.parts import address, case_table, controls, downloads, drafts, frame, markup
from pages.parts.charts import ACCENT, GREY
from pages.parts.connection import note_press
from pages.parts.goldens.upkeep_view import PROMPT_HELP
from pages.parts.target_choice import models_for
from slicewatch import compare, judges, runs, store, suites
from slicewatch.context import Context
from slicewatch.model import limits, messages
from slicewatch.model.budget import RunOptions
from slicewatch.model.case import ALL
from slicewatch.model.comparison import Comparison, Ranked, Ranking
from slicewatch.model.dimensions import DIMENSIONS, PREFERENCE
from slicewatch.model.errors import EditConflict, InputError
from slicewatch.model.phrases import clip, count
from slicewatch.model.suite import Suite
from slicewatch.model.target import Prompt
from slicewatch.runs.case_grid import CaseGrid, GridFilter
from slicewatch.stats.estimates import Interval

_MOST_VERSIONS = 10
_ROWS_A_PAGE = 8
#: The title of the axis, and an entry's fields: its price, that one's interval, and its frontier.
_PRICES = (
    ("US dollars an answer", "cost", "cost_interval", "on_frontier"),
    ("p95 latency, ms", "p95_ms", "p95_interval", "on_latency_frontier"),
)
_SHOWS = {"any": "Any", "failures": "Failures", "different": "Entries disagree", "error": "Errors"}


def offer_new_comparison(ctx: Context, suite: Suite) -> None:
    models = models_for(ctx, suite)
    key = f"compare-{suite.name}"
    with st.container(border=True, width=900):
        st.subheader("A new comparison", anchor=False)
        targets = st.multiselect(
            "Targets and models",
            list(dict.fromkeys([*suite.definition.targets, *models])),
            accept_new_options=True,
            placeholder="Choose, or type provider/model",
            key=f"{key}-targets",
            persist_state="session",
        )
        prompts = _choose_prompts(ctx, suite, key)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            judges = dict.fromkeys([*suite.definition.judges, *store.judges.edited(ctx), *models])
            judge = st.selectbox(
                "A judge to compare each pair",
                list(judges),
                None,
                accept_new_options=True,
                placeholder="None. It helps where there is no right answer",
                key=f"{key}-judge",
            )
            repeats = st.number_input(
                "Repeats", 1, limits.REPEATS, None, placeholder="1", width=140
            )
        with st.container(horizontal=True):
            stop_early = st.checkbox("Stop an entry once it is clearly beaten")
            fresh = st.checkbox("Reuse no stored run")
        asked = compare.api.ComparisonRequest(
            targets=[each.strip() for each in targets],
            prompts=prompts,
            judge=judge and judge.strip(),
            options=RunOptions(repeats=repeats),
            stop_early=stop_early,
            fresh=fresh,
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            starting = controls.button("Compare", type="primary", icon=":material/play_arrow:")
            estimating = st.button("Estimate the cost", icon=":material/calculate:")
        with frame.explained():
            if estimating:
                markup.note(f"It takes {compare.api.estimate(ctx, suite.name, asked).phrase}.")
            if starting:
                address.go("compare", comparison=compare.api.compare(ctx, suite.name, asked))


def _choose_prompts(ctx: Context, suite: Suite, key: str) -> dict[str, str]:
    """Empty if each target is to have its own."""
    history = suites.history.prompt_history(ctx, suite.name)[:_MOST_VERSIONS]
    saved = {f"version {each.number}": each.text for each in history}
    newest = next(iter(saved))
    chosen = st.multiselect(
        "Saved prompts",
        list(saved),
        [newest],
        format_func=lambda name: f"{name} (now)" if name == newest else name,
        key=f"{key}-saved-{newest}",
        persist_state="session",
    )
    prompts = {name: saved[name] for name in chosen}
    for number in range(1, st.session_state.setdefault(f"{key}-drafts", 0) + 1):
        text = st.text_area(
            f"Draft {number}", saved[newest], key=f"{key}-draft-{number}", persist_state="session"
        )
        prompts |= {f"draft {number}": text} if text.strip() else {}
    if st.session_state[f"{key}-drafts"]:
        markup.note(f"{PROMPT_HELP} An empty draft is left out.")
    if st.button("Write another prompt", icon=":material/add:", type="tertiary"):
        st.session_state[f"{key}-drafts"] += 1
        st.rerun()
    return {} if list(prompts) == [newest] else prompts


def show_ranking(ctx: Context, ranking: Ranking) -> None:
    has_baseline = store.releases.pinned_run(ctx, ranking.suite) is not None
    may_gate = has_baseline and ctx.actor.role == "admin"
    pressed = markup.show_linked("compare.answer", ranking=ranking, may_gate=may_gate)
    with frame.explained():
        if pressed and pressed in map(str, range(len(ranking.entries))):
            note_press()
            address.go("runs", run=compare.api.gate_entry(ctx, ranking.comparison, int(pressed)))
    ranked = [each for each in ranking.best_first if each.ranked_value is not None]
    charts = [each for each in _PRICES if any(getattr(entry, each[1]) for entry in ranked)]
    for column, price in zip(st.columns(2) if charts else (), charts, strict=False):
        alt = f"{ranking.dimension} against {price[0]}"
        column.plotly_chart(
            _chart(ranking, ranked, *price), config={"displayModeBar": False}, alt=alt
        )
    if ranked and ranking.slices:
        st.header("Slices", anchor=False)
        with address.paged(ranking.slices, _ROWS_A_PAGE, "slices_page") as shown:
            markup.show("compare.slices", ranking=ranking, rows=shown)
    if ranking.judge:
        _show_preferences(ctx, ranking, ranking.judge.judge)


def _show_preferences(ctx: Context, ranking: Ranking, judge: str) -> None:
    st.header("Preferences", anchor=False)
    overall_first = sorted(ranking.preferences, key=lambda each: each.slice != ALL)
    with address.paged(overall_first, _ROWS_A_PAGE, "pairs_page") as shown:
        markup.show("compare.preferences", ranking=ranking, rows=shown)
    name = f"pairs-{ranking.comparison}"
    with frame.explained(), st.container(horizontal=True):
        if controls.button("Label these pairs", icon=":material/rate_review:"):
            if name not in judges.api.audit_set_names(ctx):
                judges.api.draw_audit_set(ctx, ranking.comparison, name, PREFERENCE)
            address.go("labelling", audit=name)
        if st.button("Calibrate the judge", icon=":material/balance:"):
            address.go("calibration", judge=judge, audit=name)


def _chart(
    ranking: Ranking, entries: list[Ranked], title: str, price: str, interval: str, frontier: str
) -> go.Figure:
    priced = sorted(
        (e for e in entries if getattr(e, price) is not None), key=lambda e: getattr(e, price)
    )
    edge = [each for each in priced if getattr(each, frontier)]
    traces: list[dict[str, object]] = [
        {
            "x": [getattr(each, price) for each in edge],
            "y": [100 * (each.ranked_value or 0) for each in edge],
            "mode": "lines",
            "line": {"color": ACCENT, "dash": "dot", "width": 1, "shape": "hv"},
            "hoverinfo": "skip",
        }
    ]
    for is_best in (False, True):
        own = [each for each in priced if (each.place == "best") == is_best]
        x, y = [getattr(each, price) for each in own], [each.ranked_value or 0 for each in own]
        colour = ACCENT if is_best else GREY
        traces.append(
            {
                "x": x,
                "y": [100 * each for each in y],
                "mode": "markers+text",
                # Plotly reads tags and links in a text.
                "text": [html.escape(clip(each.name, 28), quote=False) for each in own],
                "textposition": [
                    "top right" if at % 2 == 0 else "bottom right" for at in range(len(own))
                ],
                "textfont": {"size": 11},
                "cliponaxis": False,
                "marker": {
                    "color": colour,
                    "size": 10,
                    "symbol": ["diamond" if e in edge else "circle" for e in own],
                },
                "error_x": _bars(x, [getattr(each, interval) for each in own], colour),
                "error_y": _bars(y, [each.interval for each in own], colour, 100),
                "hovertemplate": "%{text}: %{y:.1f} at %{x}<extra></extra>",
            }
        )
    layout = {
        "height": 290,
        "showlegend": False,
        "margin": {"l": 0, "r": 70, "t": 16, "b": 0},
        "xaxis": {"title": title, "rangemode": "tozero", "exponentformat": "none"},
        "yaxis": {"title": f"{DIMENSIONS[ranking.dimension].title}, points"},
    }
    return go.Figure([{"type": "scatter", **each} for each in traces], layout)


def _bars(
    values: list[float], intervals: list[Interval | None], colour: str, scale: int = 1
) -> dict[str, object]:
    ends = [
        (v - i.low, i.high - v) if i else (0, 0) for v, i in zip(values, intervals, strict=True)
    ]
    below, above = ([scale * max(0, each[side]) for each in ends] for side in (0, 1))
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1, "width": 0}


@st.cache_resource(max_entries=8, show_spinner=False)
def _grid(_ctx: Context, name: str, dimension: str, sizes: tuple[str, ...]) -> CaseGrid:
    """`sizes` only keys the cache: a comparison that was cancelled may be resumed."""
    return compare.api.grid(_ctx, store.comparisons.get(_ctx, name), dimension)


def show_grid(ctx: Context, comparison: Comparison, ranking: Ranking) -> None:
    st.header("Cases", anchor=False)
    name, sizes = comparison.comparison, tuple(f"{e.place}{e.cases}" for e in ranking.entries)
    grid = _grid(ctx, name, ranking.dimension, sizes)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        cases = grid.find(wanted := case_table.choose_filter(list(grid.suite.slices), _SHOWS))
        as_csv = partial(compare.api.as_csv, ctx, ranking, cases)
        as_html = partial(compare.api.as_html, ctx, ranking, cases)
        downloads.menu(
            ("These cases as CSV", as_csv, f"{name}.csv"),
            ("All of this as HTML", as_html, f"{name}.html"),
        )
    with (
        st.expander("Edit a prompt, and try it on these cases", key=f"editor-{name}"),
        frame.explained(),
    ):
        _edit_prompt(ctx, comparison, ranking, wanted)
    titles = [each.name for each in comparison.entries]
    case_table.show_cases(cases, partial(compare.api.rows, ctx, comparison, grid), titles)


def _edit_prompt(
    ctx: Context, comparison: Comparison, ranking: Ranking, wanted: GridFilter
) -> None:
    names = [each.name for each in comparison.entries]
    usual = names[-1] if comparison.entries[-1].prompt == "edited" else ranking.best_first[0].name
    at = names.index(address.select("Start from", "entry", names, default=usual, width=360))
    draft = drafts.draft_of(
        runs.browse.prompt_of(ctx, comparison.entries[at].run),
        "trial",
        comparison.comparison,
        str(at),
    )
    text = st.text_area("Prompt", draft.opened_on.text, height=180, **draft.widget("prompt"))
    cases = compare.api.cases_to_try(ctx, comparison.comparison, at, wanted)
    saved = Prompt(store.suites.current(ctx, comparison.suite).definition.prompt)
    seen = draft.values.setdefault("the suite's", saved)
    markup.note(PROMPT_HELP)
    with suppress(InputError), messages.collected():  # pressing the button says those
        cost = compare.api.cost_of_trying(ctx, comparison.comparison, at, cases)
        markup.note(f"Trying it takes {cost.phrase}.")

    def save(ctx: Context) -> None:
        draft.values["the suite's"] = saved
        try:
            new = suites.editing.set_prompt(ctx, comparison.suite, text, seen)
        except EditConflict as conflict:
            raise InputError(
                f"{conflict} Read it on Goldens, or save again to replace it."
            ) from None
        draft.values["the suite's"], draft.is_touched = Prompt(new.definition.prompt), False
        number = suites.history.prompt_history(ctx, comparison.suite)[0].number
        markup.say_next("ok", f"The suite's prompt is now this one, as version {number}.")

    with st.container(horizontal=True, vertical_alignment="center"):
        trying = controls.button(
            f"Try it on {count(len(cases), 'case')}", type="primary", icon=":material/play_arrow:"
        )
        saving = controls.button("Save as a version", icon=":material/save:")
        draft.offer_discarding()
    if trying:
        tried = compare.api.try_prompt(ctx, comparison.comparison, at, text, cases)
        address.go("compare", comparison=tried)
    if saving:
        controls.ask(
            "This becomes the suite's prompt. Goldens keeps the earlier versions.", "Save it", save
        )
