"""Audit: who decided what and when, and whether a receipt is genuine."""

import json

import streamlit as st

from pages.parts import address, controls, frame, markup, progress
from pages.parts.connection import current_store
from slicewatch.receipts import chain, keys, reproduction, timestamps, verification
from slicewatch.receipts.envelope import receipt_in
from slicewatch.store import audit_log, receipts, releases, suites
from slicewatch.store.database import Store

_VIEWS = {"log": "Log", "receipts": "Receipts", "verify": "Verify a file"}
_EVENTS_A_PAGE = 20
_EVERY = "every one"


def _show_log(store: Store) -> None:
    logged, flaws = audit_log.checked(store)
    markup.show("audit.state", total=len(logged), flaws=flaws)
    if not logged:
        return
    with st.container(horizontal=True):
        chosen = [
            address.select(label, label.lower(), [_EVERY, *options], clears=["page"], width=220)
            for label, options in (("Suite", suites.names(store)), ("Action", audit_log.ACTIONS))
        ]
    suite, action = (None if each == _EVERY else each for each in chosen)
    total = audit_log.count(store, suite, action)
    shown, page_buttons = address.paged(range(total), _EVENTS_A_PAGE, "page")
    found = audit_log.newest_first(store, suite, action, _EVENTS_A_PAGE, shown[0] if shown else 0)
    markup.show_linked("audit.events", events=found)
    page_buttons()


def _show_receipt(store: Store) -> None:
    labels = {line.id: f"{line.id} · {line.headline}" for line in releases.newest_first(store)}
    if not labels:
        markup.show_linked(
            "common.empty",
            title="No receipt yet",
            message="Every gate signs one.",
            page="runs",
            invitation="Launch a run",
        )
        return
    release = address.select("Release", "release", list(labels), show=labels.__getitem__)
    row = receipts.get(store, release)
    markup.show_linked("audit.receipt", receipt=receipt_in(row.envelope), stamped=row.timestamp)
    with st.container(horizontal=True):
        checking = st.button("Verify the whole chain", icon=":material/verified:")
        advice = "Runs the pinned suite again, within its cap, and compares the scores."
        again = controls.button("Reproduce", icon=":material/replay:", help=advice)
        stamp = not row.timestamp and controls.button("Timestamp", icon=":material/schedule:")
        _offer_files(store)
    with st.container(), frame.explained():
        if checking:
            found = chain.verify_store(store, verification.Trusted(keys.trusted({})))
            markup.show("audit.verification", found=found)
        if stamp:
            timestamps.stamp(store, release)
            st.rerun()
        if again:
            bundled = reproduction.find_bundle(store, release, None)
            plan = reproduction.plan_for(store, bundled, None)
            with progress.shown("Running the pinned suite…") as advance:
                result = reproduction.reproduce(store, bundled, plan, on_progress=advance)
            markup.show("audit.reproduction", found=result)


def _offer_files(store: Store) -> None:
    files = {
        "Public key": ("key.pem", lambda: keys.public_pem(keys.signing_key().public_key())),
        "Head of the chain": ("head.json", lambda: json.dumps(chain.head(store))),
        "The whole chain": ("chain.jsonl", lambda: "".join(receipts.envelopes(store))),
    }
    with st.popover("Download", icon=":material/download:"):
        for label, (name, content) in files.items():
            st.download_button(label, content, name, on_click="ignore", width="stretch")


def _verify_upload(_store: Store) -> None:
    upload = st.file_uploader("A receipt, a bundle or a chain", ["json", "zip", "jsonl"])
    left, right = st.columns(2)
    key = left.file_uploader("The signer's public key, if it is not this server's")
    root = right.file_uploader("The timestamp authority's certificate, if there is one")
    if upload is None:
        return markup.note("Nothing in the file is run or stored.")
    trusted = verification.Trusted(
        keys.trusted({key.name: key.getvalue()} if key else {}),
        timestamps.read_certificates(root.name, root.getvalue()) if root else [],
    )
    with st.spinner("Verifying…"):
        found = verification.verify(upload.name, upload.getvalue(), trusted)
    markup.show("audit.verification", found=found)
    if found.valid:
        markup.show_linked("audit.receipt", receipt=found.receipt, stamped=None, linked=False)
    return None


_view = address.switch("Show", "view", _VIEWS, clears=["page"])
{"log": _show_log, "receipts": _show_receipt, "verify": _verify_upload}[_view](current_store())
