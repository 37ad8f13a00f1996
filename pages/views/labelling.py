"""Labelling: one item, the rubric, number keys."""

import streamlit as st

from pages.parts import address, controls, downloads, labeller, markup
from pages.parts.audit_forms import offer_new_audit
from pages.parts.connection import current_context
from pages.parts.labeller import show_labeller
from pages.parts.more_evidence import offer_deciding
from slicewatch import judges, store
from slicewatch.context import Context
from slicewatch.judges.audit_set import AuditSet
from slicewatch.model.phrases import file_stem

_VIEWS = {"label": "Label", "progress": "Progress", "disagreements": "Disagreements"}
_ITEMS_A_PAGE = 10


def _label(ctx: Context, audit: AuditSet) -> None:
    visitor, rater = ctx.actor, ctx.actor.own_name(st.query_params.get("rater", ""))
    visitor.require("rater")
    if rater in audit.sheet.raters:
        markup.show_linked("labelling.signed", audit=audit, rater=rater, fixed=visitor.signed_in)
        show_labeller(audit.name, rater)
        offer_deciding(ctx, audit)
    elif not visitor.signed_in:
        markup.show_linked("labelling.who", audit=audit)
    else:
        markup.note("You see neither the judge's scores, nor the target, nor the others' labels.")
        if st.button("Start labelling", type="primary"):
            judges.audit_set.join(ctx, audit.name)
            st.rerun()


def _progress(ctx: Context, audit: AuditSet) -> None:
    freezes = store.audit_sets.freezes(ctx, audit.name)
    if rater := markup.show_linked("labelling.progress", audit=audit, freezes=freezes):
        controls.ask(
            f'"{rater}" no longer labels this set. Their labels stay only in a frozen version.',
            "Remove them",
            lambda ctx: judges.audit_set.remove_rater(ctx, audit.name, rater),
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if controls.button("Freeze this version", icon=":material/lock:"):
            judges.audit_set.freeze(ctx, audit.name)
            st.rerun()
        st.space("stretch")
        numbers = range(len(freezes), 0, -1)
        number = st.selectbox("Version", numbers, None, placeholder="As it is now", width=180)
        name = f"{file_stem(audit.name)}-labels.csv"
        downloads.button(
            "Download the labels",
            lambda: judges.audit_table.export_audit(
                judges.audit_set.load_version(ctx, audit.name, number), name
            ),
            name,
        )
    if skips := audit.skips():
        markup.show_linked("labelling.skips", audit=audit, skips=skips)


def _disagreements(ctx: Context, audit: AuditSet) -> None:
    differing = audit.disagreements()
    items = [item for item in differing if audit.is_closed(item.id)]
    if len(items) < len(differing) and labeller.is_lifted(len(differing) - len(items)):
        items = differing
    markup.note(
        f"Raters differ on {len(differing):,} of {len(audit.sheet.items):,} items, widest first."
    )
    with address.paged(items, _ITEMS_A_PAGE) as shown:
        markup.show_linked("labelling.disagreements", audit=audit, items=shown)


def _show(ctx: Context) -> None:
    names = judges.api.audit_set_names(ctx)
    role = ctx.actor.role
    if role == "rater":
        if not names:
            return markup.note("There is nothing to label yet.")
        name = address.select("Audit set", "audit", names, clears=["item"], width=260)
        return _label(ctx, judges.audit_set.load(ctx, name))
    if not names or st.query_params.get("view") == "new":
        markup.note(
            "An audit set is answers that people score, so that a judge can be held against them."
        )
        return offer_new_audit(ctx)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = address.select(
            "Audit set", "audit", names, clears=["rater", "item", "page"], width=260
        )
        view = address.switch(
            "Show",
            "view",
            _VIEWS,
            default="progress" if role == "viewer" else None,
            clears=["item", "page"],
        )
        st.space("stretch")
        if controls.button("New or import", icon=":material/add:"):
            address.go("labelling", view="new")
    show = {"label": _label, "progress": _progress, "disagreements": _disagreements}[view]
    return show(ctx, judges.audit_set.load(ctx, name))


_show(current_context())
