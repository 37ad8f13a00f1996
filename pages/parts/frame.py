"""What surrounds every page."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from pages.parts import access, charts, controls, drafts, markup
from pages.parts.connection import current_context, drop_what_was_erased, one_request
from slicewatch import admin, store
from slicewatch.context import Context
from slicewatch.model import messages
from slicewatch.model.errors import SlicewatchError
from slicewatch.reports.html import TEMPLATES

_QUESTIONS: dict[str, str] = {}


def view(name: str, icon: str, question: str) -> st.Page:
    _QUESTIONS[name] = question
    return st.Page(
        f"pages/views/{name}.py",
        title=name.capitalize(),
        icon=f":material/{icon}:",
        default=name == "overview",
        visibility="visible" if access.may_open(name) else "hidden",
    )


def set_up() -> None:
    """Comes before the navigation, which would fetch a favicon from Google if none were set."""
    icon = markup.STATIC / "icon.svg"
    st.set_page_config(page_icon=icon, layout="wide", initial_sidebar_state=210)
    st.logo(markup.STATIC / "logo.svg", icon_image=icon, size="large")
    for sheet in (
        markup.STATIC / "style.css",
        TEMPLATES / "transcript.css",
        TEMPLATES / "cases.css",
    ):
        st.html(sheet)
    with st.container(key="guard"):
        st.html(f"<script>{markup.static_text('guard.js')}</script>", unsafe_allow_javascript=True)
        charts.load_in_the_browser()
    access.require_sign_in()


@contextmanager
def framed(page: st.Page) -> Iterator[None]:
    st.set_page_config(page_title=f"{page.title} · Slicewatch")
    st.session_state["page"] = page.title.lower()
    access.show_visitor()
    with one_request(), explained():
        drop_what_was_erased()
        with st.container(horizontal=True, vertical_alignment="center", key="title"):
            st.title(page.title, anchor=False, width="content")
            markup.show("common.subtitle", question=_QUESTIONS[page.title.lower()])
            if admin.api.is_sample_data(current_context()):
                st.badge(
                    "Sample data",
                    icon=":material/science:",
                    color="violet",
                    help="Real runs of an invented shop's support bot, in a store of their own.",
                )
        markup.show_waiting_notice()
        with _findings_on_top():
            controls.show_waiting()
            yield
    drafts.drop_those_left()
    charts.load_on_the_server()


@contextmanager
def _findings_on_top() -> Iterator[None]:
    """What use cases warn of. If the page is drawn again at once, it is kept for that."""
    place = st.container()
    with messages.collected() as told:
        try:
            yield
        except Exception:
            raise
        except BaseException:  # how Streamlit ends a page that is to be drawn again
            markup.warn_next(told)
            raise
    with place:
        waiting = st.session_state.pop("findings", ())
        for said in dict.fromkeys(messages.sentence(each, "page") for each in (*waiting, *told)):
            markup.notice("hold", said)


@contextmanager
def explained() -> Iterator[None]:
    """Shows a problem that the user can mend in place of whatever raised it."""
    try:
        yield
    except SlicewatchError as error:
        markup.notice("error", error)


@contextmanager
def said_next() -> Iterator[None]:
    """Like `explained`, for work after which the page is drawn again."""
    try:
        yield
    except SlicewatchError as error:
        markup.say_next("error", error)


def show_if_there_are_suites(show: Callable[[Context, list[str]], None]) -> None:
    """`show` is given their names."""
    if names := store.suites.names(ctx := current_context()):
        show(ctx, names)
    else:
        no_suites()


def no_suites() -> None:
    markup.show_linked(
        "common.empty",
        title="No suite yet",
        message="Write one in the browser, start from files, or see a finished one in the demo.",
        commands="slicewatch init\nslicewatch ui suite.yaml\n\nslicewatch demo",
        page="goldens",
        invitation="Write a suite in the browser",
    )
