"""A progress bar for work that a page waits for."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st
from streamlit.runtime.scriptrunner import add_script_run_ctx, get_script_run_ctx

from slicewatch.model.run import OnProgress, Progress


@contextmanager
def shown(text: str) -> Iterator[OnProgress]:
    bar, context = st.progress(0.0, text), get_script_run_ctx()

    def advance(progress: Progress) -> None:
        add_script_run_ctx(ctx=context)  # a run reports from the thread that stores its samples
        bar.progress(min(1.0, progress.done / max(1, progress.total)), text)

    try:
        yield advance
    finally:
        bar.empty()
