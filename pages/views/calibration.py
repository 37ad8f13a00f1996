"""Calibration: is a judge trusted, why, and where does it disagree with people?"""

import streamlit as st

from pages.parts import address, controls, frame, labeller, markup, plots, progress
from pages.parts.connection import current_context
from pages.parts.judge_form import edit_judge
from slicewatch import judges, runs
from slicewatch.context import Context
from slicewatch.judges.calibration import Bars, Calibration
from slicewatch.judges.roster import JudgeStanding
from slicewatch.judges.text import figure_rows
from slicewatch.model.figures import MARKS

_ITEMS_A_PAGE = 5
_NOBODY = "none"


def _latest(ctx: Context, judge: JudgeStanding, audit: str | None = None) -> Calibration | None:
    history = judges.roster.calibrations_of(ctx, judge.name)
    own = (each for each in history if each.judge_sha == judge.sha)
    return next((each for each in own if audit in (None, each.audit_set)), None)


def _offer_calibration(
    ctx: Context, judge: JudgeStanding, known: dict[str, JudgeStanding]
) -> tuple[str, JudgeStanding | None]:
    """Returns the chosen audit set, and the judge to compare with."""
    last, usual = _latest(ctx, judge), Bars()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = judges.api.audit_set_names(ctx)
        audit = address.select(
            "Audit set", "audit", names, default=last.audit_set if last else None
        )
        others = [label for label in known if label != judge.label]
        other = known.get(address.select("Compare with", "with", [_NOBODY, *others]))
        with st.popover("Thresholds", icon=":material/tune:"):
            bars = Bars(
                st.number_input("Spearman's rho, for graded labels", 0.01, 1.0, usual.min_spearman),
                st.number_input("Kappa, for binary labels", 0.01, 1.0, usual.min_kappa),
                st.number_input("Kappa between raters", 0.01, 1.0, usual.min_rater_kappa),
            )
        scale = ""
        if judge.version is None:
            advice = "The scale that its scores in the table are on. A guessed one earns no trust."
            scale = st.text_input("Its scale", placeholder="Such as 1-10", help=advice, width=140)
        pressed = controls.button(
            "Calibrate both" if other else "Calibrate", type="primary", icon=":material/balance:"
        )
        advice = "Its model rewrites the rubric from half of the labels. The other half tests that."
        is_tunable = judge.version and not (
            judge.version.spec.is_local or judge.version.spec.by_claims
        )
        tuning = is_tunable and controls.button(
            "Tune", icon=":material/auto_fix_high:", help=advice
        )
    chosen = {"judge": judge.label, "audit": audit, "with": other.label if other else None}
    with st.container(), frame.explained():
        if pressed:
            labels = [each.label for each in (judge, other) if each]
            job = judges.api.calibrate(ctx, labels, audit, bars, judge_scale=scale.strip() or None)
            address.go("calibration", **chosen, job=job)
        if tuning:
            address.go("calibration", **chosen, job=judges.api.tune(ctx, judge.label, audit))
    for kind in ("calibrate", "tune"):
        progress.show_latest(ctx, kind, audit, lambda _: address.link("calibration", **chosen))
    return audit, other


def _offer_more_labels(ctx: Context, found: Calibration | None) -> None:
    if found and found.labels_needed:
        with st.container(), frame.explained():
            if controls.button(f"Label {found.labels_needed} more", icon=":material/rate_review:"):
                judges.api.serve_labels(ctx, found.audit_set, found.labels_needed)
                address.go("labelling", audit=found.audit_set)


def _show_tuning(ctx: Context, judge: JudgeStanding, audit: str) -> None:
    """The last one, beside the version that it began from and the one that it made."""
    found = judges.api.last_tuning(ctx, judge.name, audit)
    if not (found and judge.version and judge.version.number in (found.parent, found.version)):
        return
    with st.container(border=True), frame.explained():
        markup.show("calibration.tuning", found=found)
        if found.version == found.parent:
            return
        is_shown = judge.version.number == found.version
        with st.container(horizontal=True, vertical_alignment="center"):
            if not is_shown and controls.button(f"Calibrate {markup.plain(found.label)}"):
                job = judges.api.calibrate(ctx, [found.label], audit, Bars())
                address.go("calibration", judge=found.label, audit=audit, job=job)
            if is_shown and not judge.is_current and controls.button("Use this version"):
                said = "Suites then score with it, and are held unless it is trusted."
                controls.ask(said, "Use it", lambda ctx: judges.roster.use(ctx, found.label))
        if is_shown:
            with st.expander("For a suite file"):
                st.code(judges.text.as_settings(judge.version), "yaml", wrap_lines=True)


def _show_findings(
    ctx: Context, judge: JudgeStanding, other: JudgeStanding | None, audit: str
) -> None:
    found = _latest(ctx, judge, audit)
    if found is None:
        markup.note("This version has not been calibrated on this audit set.")
        return
    columns = [(judge.label, found, figure_rows(found))]
    if other and (second := _latest(ctx, other, audit)):
        columns.append((other.label, second, figure_rows(second)))
        if second.audit_sha != found.audit_sha:
            markup.notice("error", "Labels changed between these two calibrations. Calibrate both.")
    figures, picture = st.columns([3, 2], gap="large")
    with figures:
        markup.show("calibration.figures", columns=columns)
    with picture:
        if found.leanings:
            markup.show("calibration.preferences", found=found)
        elif found.binary or not found.scores:
            markup.show("calibration.confusion", found=found)
        else:
            plots.show_scatter(found)
    slices, history = st.columns([3, 2], gap="large")
    with slices:
        st.subheader("By slice", anchor=False)
        markup.show("calibration.slices", found=found)
    with history:
        st.subheader("Over time", anchor=False)
        plots.show_history(judges.roster.calibrations_of(ctx, judge.name))
    st.subheader("Widest disagreements", anchor=False)
    differing = judges.api.disagreements(ctx, found)
    labels = judges.audit_set.load(ctx, audit)
    closed = [(item, judged) for item, judged in differing if labels.is_closed(item.id)]
    if len(closed) < len(differing) and labeller.is_lifted(len(differing) - len(closed)):
        closed = differing
    with address.paged(closed, _ITEMS_A_PAGE) as shown:
        markup.show_linked(
            "calibration.disagreements",
            items=shown,
            found=found,
            total=len(differing),
            audit=labels,
        )


def _in_use(ctx: Context, known: dict[str, JudgeStanding]) -> str | None:
    """The one that the latest run with a judge was scored by."""
    latest = (runs.api.get(ctx, each.run) for each in runs.api.newest_first(ctx, limit=5))
    sha = next((judge.sha for run in latest for judge in run.judges), None)
    return next((label for label, each in known.items() if each.sha == sha), None)


def _show(ctx: Context) -> None:
    with st.container(), frame.explained():
        judges.roster.read_suites(ctx)
    known = {each.label: each for each in judges.roster.standings(ctx)}
    current = {each.name: label for label, each in known.items() if each.is_current}
    view = st.query_params.get("view")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = address.select(
            "Judge",
            "judge",
            {label: f"{MARKS[each.trust.state]} {label}" for label, each in known.items()},
            default=current.get(st.query_params.get("judge", "")) or _in_use(ctx, known),
            clears=["view", "with", "page", "job"],
            width=300,
        )
        judge = known[label]
        editable = judge.version if judge.version and judge.version.editable else None
        if editable and controls.button("Edit", icon=":material/edit:"):
            address.go("calibration", judge=label, view="edit")
        st.space("stretch")
        if controls.button("New judge", icon=":material/add:"):
            address.go("calibration", view="new")
    if view in ("new", "edit"):
        edit_judge(ctx, editable if view == "edit" else None)
        return
    markup.show_linked("calibration.state", judge=judge, last=_latest(ctx, judge))
    if not judges.api.audit_set_names(ctx):
        markup.empty(
            "No audit set yet",
            "A judge is held against people's labels on 40 or more answers.",
            "labelling",
            "Draw or import one",
        )
        return
    audit, other = _offer_calibration(ctx, judge, known)
    _offer_more_labels(ctx, _latest(ctx, judge, audit))
    _show_tuning(ctx, judge, audit)
    _show_findings(ctx, judge, other, audit)


_show(current_context())
