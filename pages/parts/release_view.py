"""One release: the verdict, the heat map, a cell's cases, and what moved."""

import streamlit as st

from pages.parts import address, downloads, markup
from pages.parts.explain_panel import show_explanation
from pages.parts.review_forms import show_flagged
from slicewatch import decision, releases, reports, runs
from slicewatch.context import Context
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.figures import by_slice, dimensions_in
from slicewatch.model.release import Cell, Release
from slicewatch.model.replay import Replay
from slicewatch.releases.view import reach_of

_MOST_SLICES, _MOST_DENSE_SLICES = 16, 100
_MOST_ROOMY_DIMENSIONS = 5
_CASES_A_PAGE = 10


def show_release(ctx: Context, release: Release, selection: dict[str, str]) -> None:
    """`selection` is the part of the URL that names this release."""
    asked = (st.query_params.get("slice"), st.query_params.get("dimension"))
    ranked = decision.ranking.worst_first(release.cells)
    cell = next((each for each in ranked if (each.slice, each.dimension) == asked), ranked[0])
    stopped_by_replay = release.verdict != "pass" and ranked[0].status in ("ok", "improved")
    if release.replay and stopped_by_replay:
        _show_replay(release, release.replay)
        st.header("Golden set", anchor=False)
    _show_heat_map(release, ranked, cell, selection)
    markup.show_linked("release.cell_summary", cell=cell, release=release)
    flags_answers = DIMENSIONS[cell.dimension].flags_answers
    if flags_answers:
        show_flagged(ctx, release, cell)
    elif not DIMENSIONS[cell.dimension].measures:
        _show_fields(ctx, release, cell.dimension)
        _show_cases(ctx, release, cell)
    if cell.status == "regressed" and not flags_answers and not cell.broken:
        markup.show(
            "release.examples",
            examples=[each for each in release.examples if each.dimension == cell.dimension],
        )
    if release.replay and not stopped_by_replay:
        _show_replay(release, release.replay)
    st.header("What moved", anchor=False)
    if release.release:
        show_explanation(ctx, release)
    diffs = {part: releases.examples.diff_lines(ctx, release, part) for part in release.moved}
    markup.show("release.inputs", release=release, diffs=diffs)


def offer_downloads(ctx: Context, release: Release) -> None:
    files = reports.api.of_release(ctx, release).values()
    downloads.menu(*((each.label, each.content, each.file_name) for each in files))


def _show_replay(release: Release, replay: Replay) -> None:
    st.header("Replay of real traffic", anchor=False)
    gaps = decision.ranking.worst_gaps_first(replay.slices)
    with address.paged(gaps, _MOST_SLICES, "gaps_page") as shown:
        markup.show_linked("release.replay", replay=replay, gaps=shown, suite=release.suite)


def _show_heat_map(
    release: Release, ranked: list[Cell], chosen: Cell, selection: dict[str, str]
) -> None:
    rows = by_slice(release.cells)
    names = list(rows)
    if len(names) > _MOST_SLICES or ranked[0].cause:
        names = list(dict.fromkeys([names[0], *(cell.slice for cell in ranked)]))
    if len(names) > _MOST_SLICES:
        markup.note(f"{len(names):,} slices, worst first.")
    dimensions = dimensions_in(release.cells)
    is_dense = len(dimensions) > _MOST_ROOMY_DIMENSIONS
    size = _MOST_DENSE_SLICES if is_dense else _MOST_SLICES
    with address.paged(names, size, "slices_page") as shown:
        plotted = [cell for name in shown if (cell := rows[name].get(chosen.dimension))]
        markup.show_linked(
            "release.dense_heat_map" if is_dense else "release.heat_map",
            rows={name: rows[name] for name in shown},
            dimensions=dimensions,
            chosen=chosen,
            selection=selection | {"slices_page": st.query_params.get("slices_page")},
            reach=reach_of(plotted),
        )


def _show_fields(ctx: Context, release: Release, dimension: str) -> None:
    before, after = (
        {f.field: f.value for f in found.fields if f.dimension == dimension}
        for side in (release.baseline, release.candidate)
        for found in [runs.api.get(ctx, side.run, judges=False)]
    )
    if worst := sorted(after, key=lambda name: after[name] - before.get(name, after[name])):
        rows = [(name, before.get(name), after[name]) for name in worst[:_MOST_SLICES]]
        markup.show("release.field_changes", rows=rows)


def _show_cases(ctx: Context, release: Release, cell: Cell) -> None:
    kind = address.switch(
        "Cases",
        "cases",
        {"broken": f"Broken ({cell.broken:,})", "fixed": f"Fixed ({cell.fixed:,})"},
        default="fixed" if cell.fixed and not cell.broken else "broken",
        clears=["page"],
    )
    changes = releases.examples.changes_of_cell(ctx, release, cell, broken=kind == "broken")
    if not changes:
        were_some = cell.broken if kind == "broken" else cell.fixed
        markup.note("They were forgotten." if were_some else f"No case of this slice was {kind}.")
        return
    suite = runs.browse.suite_of(ctx, release.candidate.run)
    known = runs.case_grid.cases_of_release(ctx, release)
    text = (
        address.search(
            "Search", "q", "In a case", clears=["page"], label_visibility="collapsed", width=320
        )
        if len(changes) > _CASES_A_PAGE
        else ""
    )
    cases = [each.case for each in changes if known[each.case].mentions(text)]
    with address.paged(cases, _CASES_A_PAGE) as shown:
        dimension = str(suite.label_dimension) if changes[0].slice else cell.dimension
        rows = runs.case_grid.rows_of_release(ctx, release, shown, dimension)
        markup.show("cases.table", rows=rows, titles=["Baseline", "Candidate"], opened=1)
