"""Follows long work, which goes on in a process of its own whether or not a page is open."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import NoReturn

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.connection import current_context
from slicewatch import jobs
from slicewatch.context import Context
from slicewatch.model.job import Job
from slicewatch.model.messages import sentence, with_action

_CALLING = ("smoke", "sampling", "redrawing", "settling", "replaying")
_STEPS = {
    "smoke": "A quick first check",
    "redrawing": "Asking doubtful slices again",
    "settling": "Asking the reserve",
}
_SECONDS_OF_SILENCE = 8


def watch(job: str) -> NoReturn:
    """The address then names the job, so that a reload still tells how it ended."""
    st.query_params["job"] = job
    st.rerun()


def show_latest(ctx: Context, kind: str, subject: str, then: Callable[[Job], str]) -> bool:
    """Whether it is still going on. `then` is the link to follow when a watched job is done."""
    watched = st.query_params.get("job")
    job = jobs.lifecycle.get(ctx, watched) if watched else None
    job = job if job and job.spec.kind == kind else jobs.lifecycle.latest(ctx, subject, kind=kind)
    with st.container():
        if job is None or (job.job != watched and job.status in ("done", "failed")):
            return False
        if job.is_active:
            follow([job.job], watched=True)
        elif job.is_resumable:
            show_stop(ctx, job)
        else:
            if not job.result:  # or its page shows that
                markup.say_next(_word_for(job), "\n".join(job.said))
            markup.warn_next(job.findings)
            address.follow(then(job))
    return job.is_active


def _word_for(job: Job) -> str:
    is_retired = job.spec.kind == "calibrate" and any(e.endswith("retired.") for e in job.said)
    return "retired" if is_retired else "error" if job.is_flawed else "passed"


@st.fragment(run_every=0.7)
def follow(names: list[str], watched: bool = False) -> None:
    """Shows progress, and draws the page again when one of the jobs has ended."""
    ctx = current_context()
    for job in [jobs.lifecycle.get(ctx, name) for name in names]:
        if not job.is_active:
            watch(job.job) if watched else st.rerun()
        show_progress(ctx, job)


def show_progress(ctx: Context, job: Job) -> None:
    done, text = 0.0, "Getting ready…"
    if now := job.progress:
        done = min(1.0, now.done / max(1, now.total))
        step = _STEPS.get(now.step, now.step.capitalize())
        text = f"{step}: {now.done:,} of {now.total:,} · {now.target}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(done, markup.plain(text))
        if controls.button("Cancel", key=f"cancel-{job.job}", icon=":material/stop_circle:"):
            with frame.explained():
                jobs.api.cancel(ctx, job.job)
    silent = (datetime.now(UTC) - job.changed_at).total_seconds()
    if now and (now.trouble or (now.step in _CALLING and silent > _SECONDS_OF_SILENCE)):
        trouble = now.trouble or f"No answer has come for {silent:.0f} s."
        markup.notice(
            "hold", f"{now.target}: {trouble} Settings has each provider's limits and timeout."
        )


def show_stop(ctx: Context, job: Job) -> None:
    """One that failed for its input has no button: that is mended in the form that started it."""
    is_failed = job.status == "failed"
    if is_failed and not (job.action and job.action.code == "resume" and job.run is None):
        markup.notice("error", with_action(job.error or "It failed.", job.action, "page"))
        return
    with frame.explained(), st.container(horizontal=True, vertical_alignment="center"):
        cause = job.error if is_failed else f"It was {job.status}."
        markup.notice(job.status, f"{cause} What it had done is kept.")
        if controls.button("Resume", key=f"resume-{job.job}", icon=":material/resume:"):
            jobs.api.resume(ctx, job.job)
            st.rerun()


def show_findings(job: Job) -> None:
    for finding in job.findings:
        markup.notice("hold", sentence(finding, "page"))
