"""Providers, their keys, and the embedding model."""

import streamlit as st

from pages.parts import address, confirm, frame, markup
from slicewatch import admin, store
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.environment import KINDS, Provider
from slicewatch.model.phrases import count, listing
from slicewatch.scorers.cosine import BLIND_SPOTS


def _test(ctx: Context, name: str) -> None:
    with frame.explained(), st.spinner("Asking for its models…"):
        models = store.providers.test_connection(ctx, name)
        markup.notice(
            "ok", f'Connected to "{name}". It has {count(len(models), "model")}: {listing(models)}.'
        )


def _edit_provider(ctx: Context, known: dict[str, Provider], editing: Provider | None) -> None:
    if editing:
        kind = editing.kind
    else:
        kind = st.selectbox(
            "Kind", list(KINDS), format_func=lambda each: KINDS[each].label, width=320
        )
    start = editing or known.get(kind) or Provider("local", kind, KINDS[kind].address, 8)
    # A new form after each save, so that no key stays in the browser.
    with st.form(f"provider-{start.name}-{st.session_state.get('saves', 0)}", border=False):
        with st.container(horizontal=True):
            name = st.text_input(
                "Name",
                start.name,
                disabled=bool(editing),
                width=220,
                help="Its models are then NAME/MODEL.",
            )
            server = st.text_input("Address", start.address, max_chars=2000)
        with st.container(horizontal=True):
            hint = "Saved. Leave this empty to keep it." if start.saved_key else "If it needs one"
            key = st.text_input("Key", type="password", placeholder=hint, autocomplete="off")
            concurrency = st.number_input(
                "Calls at once", 1, limits.CONCURRENCY, start.concurrency, width=160
            )
            rate = st.number_input(
                "Calls a minute", 1, 1_000_000, start.per_minute, placeholder="Any", width=160
            )
            timeout = st.number_input(
                "Timeout, seconds",
                1,
                limits.TIMEOUT_SECONDS,
                start.timeout,
                placeholder="120",
                width=160,
            )
        forget = bool(start.saved_key) and st.checkbox("Forget the saved key")
        markup.note("A key is stored encrypted, never shown again, and sent only to this address.")
        with st.container(horizontal=True):
            saving = st.form_submit_button("Save provider", type="primary")
            removing = bool(editing and editing.saved) and st.form_submit_button("Remove")

    def remove(ctx: Context) -> None:
        store.providers.remove(ctx, start.name)
        markup.say_next("ok", f'Removed "{start.name}".')
        address.follow("settings")

    def save(ctx: Context, name: str) -> None:
        new_key = key or ("" if forget else None)
        saved = store.providers.save(
            ctx, name, kind, server, new_key, concurrency, rate or 0, timeout or 0
        )
        dropped = name in known and known[name].saved_key and not saved.saved_key
        markup.say_next("ok", f'Saved "{name}".' + (" Its old key is gone." if dropped else ""))
        st.session_state["saves"] = st.session_state.get("saves", 0) + 1
        address.follow(address.link("settings", provider=name))

    if removing:
        confirm.ask(
            f'The provider "{start.name}" and its saved key are deleted.', "Remove it", remove
        )
    if saving:
        taken = () if editing else (each.name for each in known.values() if each.saved)
        confirm.unless_new(ctx, "a provider", name, taken, save)


def show_providers(ctx: Context) -> None:
    known = store.providers.every(ctx)
    editing = known.get(st.query_params.get("provider", ""))
    tested = markup.show_linked(
        "settings.providers", rows=known.values(), chosen=editing and editing.name
    )
    with st.container():
        if tested:
            _test(ctx, tested)
    with st.container(border=True):
        with st.container(
            horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"
        ):
            st.subheader(
                f"Edit {markup.plain(editing.name)}" if editing else "Add a provider",
                anchor=False,
                width="content",
            )
            if editing and st.button("Add another", icon=":material/add:", type="tertiary"):
                address.follow("settings")
        with frame.explained():
            _edit_provider(ctx, known, editing)


def show_embeddings(ctx: Context) -> None:
    st.header("Embeddings", anchor=False)
    with st.form("embeddings"):
        model = st.text_input(
            "Model of the cosine scorer",
            store.caches.chosen_model(ctx),
            help="A sentence-transformers name. Empty for the default.",
        )
        markup.note(BLIND_SPOTS)
        if st.form_submit_button("Load and save"):
            with frame.explained(), st.spinner("Loading the model. A new one is downloaded first…"):
                admin.api.choose_embedder(ctx, model)
                markup.notice("ok", f"Loaded {store.caches.chosen_model(ctx)}. New runs use it.")
