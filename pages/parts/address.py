"""The selection lives in the URL, so that any view can be pasted as a link."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from slicewatch import store
from slicewatch.context import Context
from slicewatch.model import messages
from slicewatch.model.phrases import one_line
from slicewatch.model.run import EVERY_BRANCH, MAIN_LINE, GitFilter

Item = TypeVar("Item")
_NAMES = {MAIN_LINE: "the main line", EVERY_BRANCH: "every branch"}


def link(page: str, /, **selection: str | None) -> str:
    query = urlencode({name: value for name, value in selection.items() if value})
    return f"{page}?{query}" if query else page


def go(page: str, /, **selection: str | None) -> NoReturn:
    follow(link(page, **selection))


def follow(href: str) -> NoReturn:
    page, _, query = href.partition("?")
    selection = dict(parse_qsl(query))
    if page != st.session_state["page"]:
        st.switch_page(f"pages/views/{page}.py", query_params=selection)
    st.query_params.from_dict(selection)
    st.rerun()


def select(
    label: str,
    name: str,
    options: Sequence[str] | Mapping[str, str],
    *,
    default: str | None = None,
    clears: Sequence[str] = (),
    **layout: Any,
) -> str:
    """A drop-down over the URL's `name`. A new choice removes the parameters in `clears`.

    As a mapping, `options` gives each one's label.
    """
    values, show = list(options), told_apart(options) if isinstance(options, Mapping) else str
    current = _current(name, values, default)
    bound = _bound(name, current, clears, among=values)
    st.selectbox(label, values, values.index(current), show, **bound, **layout)
    return current


def told_apart(labels: Mapping[str, str]) -> Callable[[str], str]:
    """For a drop-down, which sends its label and would take the last option that has it."""
    uses = Counter(labels.values())
    return lambda value: labels[value] + f" · {value}" * (uses[labels[value]] > 1)


def select_suite(
    names: Sequence[str], clears: Sequence[str], linked: str | None = None, usual: str | None = None
) -> str:
    """The choice follows the user from page to page, unless a link is to something of another."""
    default = linked or st.session_state.get("suite") or usual
    st.session_state["suite"] = chosen = select(
        "Suite", "suite", names, default=default, clears=clears, width=200
    )
    if (asked := st.query_params.get("suite", chosen)) != chosen:
        said = f'There is no suite "{one_line(asked, 60)}" any more, so this shows "{chosen}".'
        messages.warn("left_out", cause=said)
    return chosen


def switch(
    label: str,
    name: str,
    options: dict[str, str],
    *,
    default: str | None = None,
    clears: Sequence[str] = (),
) -> str:
    """Side-by-side buttons. Their labels are Markdown, so they must not hold users' text."""
    current = _current(name, list(options), default)
    st.segmented_control(
        label,
        list(options),
        format_func=options.__getitem__,
        default=current,
        required=True,
        label_visibility="collapsed",
        **_bound(name, current, clears),
    )
    return current


def search(
    label: str, name: str, placeholder: str, clears: Sequence[str] = (), **layout: Any
) -> str:
    current = st.query_params.get(name, "")
    st.text_input(
        label, current, 200, placeholder=placeholder, **_bound(name, current, clears), **layout
    )
    return current


def slide(label: str, name: str, least: int, most: int, default: int) -> int:
    current = asked_number(name, least, most, default)
    st.slider(label, least, most, current, **_bound(name, current, ["page"]))
    return current


@contextmanager
def paged(items: Sequence[Item], size: int, name: str = "page") -> Iterator[Sequence[Item]]:
    """Gives one page of the items, and then draws the page buttons below them."""
    pages = max(1, math.ceil(len(items) / size))
    number = asked_number(name, 1, pages, 1)
    yield items[(number - 1) * size : number * size]
    if pages > 1:
        st.pagination(pages, default=number, **_bound(name, number, ()))


def asked_number(name: str, least: int, most: int, default: int) -> int:
    asked = st.query_params.get(name, "")
    return min(most, max(least, int(asked[:9]))) if asked.isdecimal() else default


def _current(name: str, options: Sequence[str], default: str | None) -> str:
    wishes = (st.query_params.get(name), default)
    return next((wish for wish in wishes if wish is not None and wish in options), options[0])


def _bound(
    name: str, current: object, clears: Sequence[str], among: Sequence[str] = ()
) -> dict[str, Any]:
    """A widget's key and callback. A value that the user did not give it makes a new widget.

    The browser may still send what the old one held, which would count as a choice.
    """
    stem, path = f"url-{name}-{st.session_state['page']}", st.context.url
    editions: dict[str, int] = st.session_state.setdefault("editions", {})
    if st.session_state.get(f"{stem}-{editions.setdefault(stem, 0)}") != current:
        editions[stem] += 1
    key = f"{stem}-{editions[stem]}"
    st.session_state[key] = current

    def write_to_url() -> None:
        if key != f"{stem}-{editions[stem]}" or st.context.url != path:  # a late message
            return
        chosen = str(st.session_state[key])
        is_a_stale_label = among and chosen not in among
        if is_a_stale_label or chosen == st.query_params.get(name, str(current)):
            return
        kept = {other: value for other, value in st.query_params.items() if other not in clears}
        st.query_params.from_dict(kept | {name: chosen})

    return {"key": key, "on_change": write_to_url}


def choose_git_filter(ctx: Context, suite: str, default: str, clears: Sequence[str]) -> GitFilter:
    """A suite that was never run in a repository gets no fields."""
    if not store.runs.has_commits(ctx, suite):
        return GitFilter(default)
    branches = _NAMES | {name: name for name in store.runs.side_branches(ctx, suite)}
    branch = select("Branch", "branch", branches, default=default, clears=clears, width=170)
    return GitFilter(branch, search("Commit", "commit", "any", clears, width=110).strip())
