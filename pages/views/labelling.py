"""Labelling: one item, the rubric, number keys."""

import streamlit as st

from pages.parts import address, markup
from pages.parts.audit_forms import offer_new_audit
from pages.parts.connection import current_store
from pages.parts.labeller import show_labeller
from slicewatch.calibration import audit_set
from slicewatch.calibration.audit_set import AuditSet
from slicewatch.calibration.audit_table import export_audit
from slicewatch.phrases import file_stem
from slicewatch.store import audits
from slicewatch.store.database import Store

_VIEWS = {"label": "Label", "progress": "Progress", "disagreements": "Disagreements"}
_ITEMS_A_PAGE = 10


def _label(store: Store, audit: AuditSet) -> None:
    rater = st.query_params.get("rater", "")
    if rater in audit.sheet.raters:
        markup.show_linked("labelling.signed", audit=audit, rater=rater)
        show_labeller(store, audit.name, rater, st.query_params.get("item", ""))
    else:
        markup.show_linked("labelling.who", audit=audit)


def _progress(store: Store, audit: AuditSet) -> None:
    markup.show_linked("labelling.progress", audit=audit, freezes=audits.freezes(store, audit.name))
    with st.container(horizontal=True):
        if st.button("Freeze this version", icon=":material/lock:"):
            audit_set.freeze(store, audit.name)
            st.rerun()
        name = f"{file_stem(audit.name)}-labels.csv"
        st.download_button(
            "Download the labels",
            lambda: export_audit(audit, name),
            name,
            on_click="ignore",
            icon=":material/download:",
        )


def _disagreements(store: Store, audit: AuditSet) -> None:
    frozen = bool(audits.freezes(store, audit.name))
    if not (audit.is_finished or frozen):
        markup.notice(
            "new", "Raters stay blind to each other until all have finished, or the set is frozen."
        )
        return
    items = audit.disagreements()
    markup.note(
        f"Raters differ on {len(items):,} of {len(audit.sheet.items):,} items, widest first."
    )
    shown, page_buttons = address.paged(items, _ITEMS_A_PAGE, "page")
    markup.show_linked("labelling.disagreements", audit=audit, items=shown)
    page_buttons()


def _show(store: Store) -> None:
    names = [row.name for row in audits.every(store)]
    if not names or st.query_params.get("view") == "new":
        markup.note(
            "An audit set is answers that people score, so that a judge can be held against them."
        )
        offer_new_audit(store)
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = address.select(
            "Audit set", "audit", names, clears=["rater", "item", "page"], width=260
        )
        view = address.switch("Show", "view", _VIEWS, clears=["item", "page"])
        st.space("stretch")
        if st.button("New audit set", icon=":material/add:"):
            address.follow(address.link("labelling", view="new"))
    show = {"label": _label, "progress": _progress, "disagreements": _disagreements}[view]
    show(store, audit_set.load(store, name))


_show(current_store())
