"""Audit: who decided what and when, and whether a receipt is genuine."""

import json

import streamlit as st

from pages.parts import address, controls, downloads, frame, markup, progress
from pages.parts.connection import current_context
from slicewatch import jobs, receipts, releases, store
from slicewatch.context import Context

_VIEWS = {"log": "Log", "receipts": "Receipts", "verify": "Verify a file"}
_EVENTS_A_PAGE = 20
_EVERY = "every one"


def _show_log(ctx: Context) -> None:
    logged, flaws = store.audit_log.checked(ctx)
    markup.show("audit.state", total=len(logged), flaws=flaws)
    if not logged:
        return
    with st.container(horizontal=True):
        chosen = [
            address.select(label, label.lower(), [_EVERY, *options], clears=["page"], width=220)
            for label, options in (
                ("Suite", store.suites.names(ctx)),
                ("Action", store.audit_log.ACTIONS),
            )
        ]
    suite, action = (None if each == _EVERY else each for each in chosen)
    total = store.audit_log.count(ctx, suite, action)
    with address.paged(range(total), _EVENTS_A_PAGE) as shown:
        found = receipts.api.events(ctx, suite, action, _EVENTS_A_PAGE, shown[0] if shown else 0)
        markup.show_linked("audit.events", events=found)


def _show_receipt(ctx: Context) -> None:
    if asked := st.query_params.get("release"):
        receipts.api.get(ctx, asked)  # refuses a link to one that isn't here
    labels = {line.id: f"{line.id} · {line.headline}" for line in store.releases.newest_first(ctx)}
    if not labels:
        markup.empty("No receipt yet", "Every gate signs one.", "runs", "Launch a run")
        return
    release = address.select("Release", "release", labels, clears=["job"])
    signed = receipts.api.get(ctx, release)
    now = releases.reviews.load_release(ctx, release)
    markup.show_linked(
        "audit.receipt", receipt=signed.receipt, stamped=signed.is_timestamped, now=now
    )
    with st.container(horizontal=True):
        checking = st.button("Verify all receipts", icon=":material/verified:")
        advice = "Runs the pinned suite again, within its cap, and compares the scores."
        again = controls.button("Reproduce", icon=":material/replay:", help=advice)
        stamp = not signed.is_timestamped and controls.button(
            "Timestamp", icon=":material/schedule:"
        )
        _offer_files(ctx)
    with st.container(), frame.explained():
        if checking:
            found = receipts.api.verify(ctx)
            markup.show("audit.verification", found=found)
        if stamp:
            receipts.timestamps.stamp(ctx, release)
            st.rerun()
        if again:
            cost = receipts.api.cost_of_running_again(ctx, release)
            said = f"Running the pinned suite again takes {cost.phrase}."
            controls.ask(
                said,
                "Run it again",
                lambda ctx: progress.watch(receipts.api.run_again(ctx, release)),
            )
        if run := st.query_params.get("job"):
            _show_reproduction(ctx, release, run)


def _show_reproduction(ctx: Context, release: str, run: str) -> None:
    job = jobs.lifecycle.get(ctx, run)
    if job.is_active:
        progress.follow([run])
    elif job.is_resumable:
        progress.show_stop(ctx, job)
    else:
        markup.show("audit.reproduction", found=receipts.api.reproduced(ctx, release, run))


def _offer_files(ctx: Context) -> None:
    downloads.menu(
        ("Public key", lambda: receipts.api.public_key()[0], "key.pem"),
        (
            "The latest receipt's fingerprint",
            lambda: json.dumps(receipts.verification.chain_head(ctx)),
            "head.json",
        ),
        ("All receipts", lambda: receipts.api.whole_chain(ctx), "chain.jsonl"),
    )


def _verify_upload(ctx: Context) -> None:
    upload = st.file_uploader(
        "A receipt, a bundle, or a file of all receipts", ["json", "zip", "jsonl"]
    )
    left, middle, right = st.columns(3)
    key = left.file_uploader("The signer's public key, if it is not this server's")
    head = middle.file_uploader("For all receipts: a fingerprint that was published earlier")
    root = right.file_uploader("The timestamp authority's certificate, if there is one")
    if upload is None:
        return markup.note("Nothing in the file is run or stored.")
    file, signer, certificate, published = (
        (each.name, each.getvalue()) if each else None for each in (upload, key, root, head)
    )
    with st.spinner("Verifying…"):
        found = receipts.api.verify(ctx, file, [signer] if signer else [], certificate, published)
    markup.show("audit.verification", found=found)
    if found.valid:
        markup.show_linked("audit.receipt", receipt=found.receipt, stamped=None, now=None)
    return None


_view = address.switch("Show", "view", _VIEWS, clears=["page"])
{"log": _show_log, "receipts": _show_receipt, "verify": _verify_upload}[_view](current_context())
