"""A progress bar for work that a page waits for."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from slicewatch.runs.results import OnProgress, Progress


@contextmanager
def shown(text: str) -> Iterator[OnProgress]:
    bar = st.progress(0.0, text)

    def advance(progress: Progress) -> None:
        bar.progress(min(1.0, progress.done / max(1, progress.total)), text)

    try:
        yield advance
    finally:
        bar.empty()
