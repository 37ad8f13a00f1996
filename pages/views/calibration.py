"""Calibration: is a judge trusted, why, and where does it disagree with people?"""

import streamlit as st

from pages.parts import address, calibration_charts, controls, frame, markup
from pages.parts.connection import current_store
from pages.parts.judge_form import edit_judge
from slicewatch.judges import roster, trust
from slicewatch.judges.calibrate import calibrate
from slicewatch.judges.standings import standings
from slicewatch.model.calibration import Bars, Calibration
from slicewatch.model.judge_standing import JudgeStanding
from slicewatch.model.run import Progress
from slicewatch.monitoring.delivery import deliver
from slicewatch.reports.calibration_figures import figure_rows
from slicewatch.reports.figures import MARKS
from slicewatch.store import audit_sets
from slicewatch.store.database import Store

_ITEMS_A_PAGE = 5
_NOBODY = "none"


def _latest(store: Store, judge: JudgeStanding, audit: str | None = None) -> Calibration | None:
    history = trust.history(store, judge.name)
    return next(
        (
            each
            for each in history
            if each.judge_sha == judge.sha and audit in (None, each.audit_set)
        ),
        None,
    )


def _offer_calibration(
    store: Store, judge: JudgeStanding, known: dict[str, JudgeStanding]
) -> tuple[str, JudgeStanding | None]:
    """Returns the chosen audit set, and the judge to compare with."""
    last, usual = _latest(store, judge), Bars()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = [row.name for row in audit_sets.every(store)]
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
        pressed = controls.button(
            "Calibrate both" if other else "Calibrate", type="primary", icon=":material/balance:"
        )
    with st.container(), frame.explained():
        if pressed:
            bar = st.progress(0.0, "Getting ready…")

            def show(progress: Progress) -> None:
                bar.progress(
                    progress.done / progress.total,
                    f"Asking the judge: {progress.done:,} of {progress.total:,}",
                )

            for each in filter(None, (judge, other)):
                calibrate(
                    store,
                    each.label,
                    audit,
                    bars=bars,
                    on_progress=show,
                )
            deliver(store)
            address.follow(
                address.link(
                    "calibration",
                    **{
                        "judge": judge.label,
                        "audit": audit,
                        "with": other.label if other else None,
                    },
                )
            )
    return audit, other


def _show_findings(
    store: Store, judge: JudgeStanding, other: JudgeStanding | None, audit: str
) -> None:
    found = _latest(store, judge, audit)
    if found is None:
        markup.note("This version has not been calibrated on this audit set.")
        return
    columns = [(judge.label, found, figure_rows(found))]
    if other and (second := _latest(store, other, audit)):
        columns.append((other.label, second, figure_rows(second)))
        if second.audit_sha != found.audit_sha:
            markup.notice("error", "Labels changed between these two calibrations. Calibrate both.")
    figures, picture = st.columns([3, 2], gap="large")
    with figures:
        markup.show("calibration.figures", columns=columns)
    with picture:
        if found.binary or not found.scores:
            markup.show("calibration.confusion", found=found)
        else:
            calibration_charts.show_scatter(found)
    slices, history = st.columns([3, 2], gap="large")
    with slices:
        st.subheader("By slice", anchor=False)
        markup.show("calibration.slices", found=found)
    with history:
        st.subheader("Over time", anchor=False)
        calibration_charts.show_history(trust.history(store, judge.name))
    st.subheader("Widest disagreements", anchor=False)
    shown, page_buttons = address.paged(found.disagreements, _ITEMS_A_PAGE, "page")
    markup.show("calibration.disagreements", items=shown)
    page_buttons()


def _show(store: Store) -> None:
    with st.container(), frame.explained():
        roster.read_suites(store)
    known = {each.label: each for each in standings(store)}
    current = {each.name: label for label, each in known.items() if each.is_current}
    view = st.query_params.get("view")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = address.select(
            "Judge",
            "judge",
            list(known),
            default=current.get(st.query_params.get("judge", "")),
            show=lambda each: f"{MARKS[known[each].trust.state]} {each}",
            clears=["view", "with", "page"],
            width=300,
        )
        judge = known[label]
        if (
            judge.version
            and judge.version.editable
            and controls.button("Edit", icon=":material/edit:")
        ):
            address.follow(address.link("calibration", judge=label, view="edit"))
        st.space("stretch")
        if controls.button("New judge", icon=":material/add:"):
            address.follow(address.link("calibration", view="new"))
    if view in ("new", "edit"):
        edit_judge(
            store,
            judge.version if view == "edit" and judge.version and judge.version.editable else None,
        )
        return
    markup.show_linked("calibration.state", judge=judge, last=_latest(store, judge))
    if not audit_sets.every(store):
        markup.show_linked(
            "common.empty",
            title="No audit set yet",
            message="A judge is held against people's labels on 100 or more answers.",
            page="labelling",
            invitation="Draw or import one",
        )
        return
    audit, other = _offer_calibration(store, judge, known)
    _show_findings(store, judge, other, audit)


_show(current_store())
