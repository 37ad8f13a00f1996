"""Settings' views: models, schedules, alerts, tokens, the store, and erasing from it."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from pages.parts import address, controls, downloads, frame, markup
from slicewatch import admin, erasure, monitoring, receipts, store
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.environment import KINDS, Provider
from slicewatch.model.erasure import THE_STORE, Erasure
from slicewatch.model.gate_settings import LAYERS
from slicewatch.model.phrases import count, listing

_JOBS = {
    "gate": "Gate a target",
    "coverage": "Check coverage",
    "calibrate": "Calibrate a judge",
    "prune": "Prune old answers",
}
_FIELDS = {
    "pagerduty": ("Address, if not the usual one", "Routing key"),
    "slack": ("Incoming webhook address", None),
    "webhook": ("Address", "Secret that signs the body, if you want one"),
}
_FORGETTABLE = {
    "text": ("A text", "Such as a name or an address, in any letter case"),
    "trace": ("A trace", "Its id"),
    "case": ("A case", "SUITE/ID"),
}
_DELETABLE = {"run": "Run", "suite": "Suite", "audit": "Audit set", "comparison": "Comparison"}
_SHOW = "Show what would go"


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
        address.go("settings")

    def save(ctx: Context, name: str) -> None:
        new_key = key or ("" if forget else None)
        saved = store.providers.save(
            ctx, name, kind, server, new_key, concurrency, rate or 0, timeout or 0
        )
        dropped = name in known and known[name].saved_key and not saved.saved_key
        markup.say_next("ok", f'Saved "{name}".' + (" Its old key is gone." if dropped else ""))
        st.session_state["saves"] = st.session_state.get("saves", 0) + 1
        address.go("settings", provider=name)

    if removing:
        controls.ask(
            f'The provider "{start.name}" and its saved key are deleted.', "Remove it", remove
        )
    if saving and start.saved_key and editing and not (key or forget) and server != start.address:
        said = "The saved key is for the old address, so it is deleted. Type one in to have one."
        controls.ask(said, "Change it", lambda ctx: save(ctx, name))
    if saving:
        taken = () if editing else (each.name for each in known.values() if each.saved)
        controls.unless_new(ctx, "a provider", name, taken, save)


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
                address.go("settings")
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
        if st.form_submit_button("Load and save"):
            with frame.explained(), st.spinner("Loading the model. A new one is downloaded first…"):
                admin.api.choose_embedder(ctx, model)
                markup.notice("ok", f"Loaded {store.caches.chosen_model(ctx)}. New runs use it.")


def show_schedules(ctx: Context) -> None:
    markup.note(
        'Jobs run while "slicewatch serve" does, or from cron by "slicewatch jobs run-due".'
    )
    if pressed := markup.show_linked("settings.schedules", rows=monitoring.schedules.every(ctx)):
        verb, _, name = pressed.partition(" ")
        if verb == "remove":
            said = f"{name} no longer runs by itself."
            controls.ask(said, "Remove it", lambda ctx: monitoring.schedules.remove(ctx, name))
        monitoring.schedules.switch(ctx, name, on=verb == "on")
        st.rerun()
    with st.container(border=True), frame.explained():
        st.subheader("Schedule a job, or change its time", anchor=False)
        _edit_schedule(ctx)


def _edit_schedule(ctx: Context) -> None:
    target, layer, keep_days = None, "full", None
    with st.container(horizontal=True):
        kind = st.selectbox("Job", list(_JOBS), format_func=_JOBS.__getitem__)
        is_judge = kind == "calibrate"
        names = (
            list(monitoring.schedules.last_calibrations(ctx))
            if is_judge
            else store.suites.names(ctx)
        )
        subject: str | None = THE_STORE
        if kind == "prune":
            keep_days = st.number_input("Days to keep", 0, limits.KEPT_DAYS, 30)
        else:
            subject = st.selectbox("Judge" if is_judge else "Suite", names, placeholder="None yet")
        if kind == "gate" and subject:
            targets = list(store.suites.current(ctx, subject).definition.targets)
            target = st.selectbox("Target", targets, accept_new_options=True)
            layer = st.selectbox("Up to the layer", LAYERS, LAYERS.index("full"))
        advice = "Minute, hour, day, month and weekday, as in cron."
        cron = st.text_input(
            "When, in UTC", monitoring.schedules.USUAL_TIMES[kind], 100, help=advice
        )

    def save(ctx: Context, name: str) -> None:
        spelled = name.split(":", 1)[1].removeprefix(f"{subject}:") if target else None
        monitoring.schedules.save(
            ctx, kind, str(subject), cron, target=spelled, layer=layer, keep_days=keep_days
        )
        markup.rerun_saying("ok", f"Scheduled {name}.")

    if controls.button("Save schedule", type="primary", disabled=not subject) and subject:
        taken = (each.name for each in monitoring.schedules.every(ctx) if each.subject == subject)
        name = monitoring.schedules.name_of(kind, subject, target)
        controls.unless_new(ctx, "a schedule", name, taken, save)


def show_channels(ctx: Context) -> None:
    markup.note("A retired or stale judge, a stopped or failed scheduled job, a due backfill.")
    pressed = markup.show_linked(
        "settings.channels", rows=store.alerts.channels(ctx), kinds=monitoring.alerts.KINDS
    )
    verb, _, name = (pressed or "").partition(" ")
    with st.container(), frame.explained():
        if verb == "test":
            with st.spinner("Sending…"):
                monitoring.alerts.send_test(ctx, name)
            markup.notice("ok", f'"{name}" took the test.')
        if verb == "remove":
            said = f'"{name}" gets no more alerts, and its address and key are deleted.'
            controls.ask(said, "Remove it", lambda ctx: monitoring.api.remove_channel(ctx, name))
    with st.container(border=True), frame.explained():
        st.subheader("Add a channel", anchor=False)
        _edit_channel(ctx)


def _edit_channel(ctx: Context) -> None:
    kind = st.selectbox(
        "Kind", list(_FIELDS), format_func=monitoring.alerts.KINDS.__getitem__, width=320
    )
    # A new form after each save, so that no key stays in the browser.
    with st.form(f"channel-{kind}-{st.session_state.get('saves', 0)}", border=False):
        with st.container(horizontal=True):
            name = st.text_input("Name", kind, 60, width=220)
            address, key = (
                st.text_input(label, max_chars=2000, type="password", autocomplete="off")
                if label
                else ""
                for label in _FIELDS[kind]
            )
        markup.note("The address and the key are stored encrypted, and never shown again.")
        pressed = controls.submit("Save channel", type="primary")

    def save(ctx: Context, name: str) -> None:
        monitoring.alerts.save_channel(ctx, name, kind, address, key)
        st.session_state["saves"] = st.session_state.get("saves", 0) + 1
        markup.rerun_saying("ok", f'Saved "{name}".')

    if pressed:
        taken = (each.name for each in store.alerts.channels(ctx))
        controls.unless_new(ctx, "a channel", name, taken, save)


def show_tokens(ctx: Context) -> None:
    markup.note('"slicewatch serve" answers under /v1, and describes itself at /openapi.json.')
    if revoked := markup.show_linked("settings.tokens", rows=store.tokens.every(ctx)):
        said = f'Whatever uses the token "{revoked}" is refused from now on.'
        controls.ask(said, "Revoke it", lambda ctx: store.tokens.revoke(ctx, revoked))
    if new := st.session_state.pop("new token", None):
        markup.notice("ok", "Copy the token now. It is never shown again.")
        st.code(new, None)
    with st.form("token"), frame.explained():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Name", max_chars=60, placeholder="Such as ci")
            scope = st.selectbox("Scope", store.tokens.SCOPES, width=160)
            pressed = st.form_submit_button("Create token", type="primary")
        if pressed:
            st.session_state["new token"] = store.tokens.create(ctx, name.strip(), scope)
            st.rerun()


def show_store(ctx: Context) -> None:
    markup.note(admin.api.described(ctx))
    with st.container(horizontal=True):
        advice = "The store, your keys, the providers that you have set up, and local models."
        checking = st.button("Check everything", icon=":material/stethoscope:", help=advice)
        downloads.button(
            "Download a backup", lambda: admin.api.backup_content(ctx), "slicewatch.backup"
        )
    with st.container():
        if checking:
            with st.spinner("Checking…"):
                markup.show("settings.findings", findings=admin.api.examine(ctx))
    st.header("Receipts", anchor=False)
    anchors = receipts.timestamps.anchors(ctx)
    with st.form("anchors"), frame.explained():
        address = st.text_input("Where you publish them", anchors.address or "", 2000)
        advice = "RFC 3161. It is sent the hash of each new receipt."
        authority = st.text_input("Timestamp authority", anchors.authority or "", 2000, help=advice)
        if st.form_submit_button("Save"):
            receipts.timestamps.set_anchors(ctx, address, authority)
            markup.notice("ok", "Saved. New receipts use these.")


def show_erasure(ctx: Context) -> None:
    for title, about, show in (
        ("Forget", "Erase a customer's words wherever they went. Verdicts stay.", _forget),
        ("Prune", "Drop old answers. Scores, charts and baselines stay.", _prune),
        ("Delete", "Remove one thing for good. Receipts and the audit log stay.", _delete),
    ):
        with st.container(border=True), frame.explained():
            st.subheader(title, anchor=False)
            markup.note(about)
            show(ctx)


def _forget(ctx: Context) -> None:
    kind = st.radio(
        "What",
        list(_FORGETTABLE),
        format_func=lambda each: _FORGETTABLE[each][0],
        horizontal=True,
        label_visibility="collapsed",
    )
    # Its key changes with each erasure, so that the field does not keep what was forgotten.
    key = f"forget-{erasure.api.count_so_far(ctx)}"
    with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        label, hint = _FORGETTABLE[kind]
        given = st.text_input(label, placeholder=hint, key=f"{key}-{kind}", autocomplete="off")
        is_asked = controls.submit(_SHOW)
        advice = "A forgotten text is kept out of the store. Nothing that was erased comes back."
        is_allowed = kind == "text" and controls.submit(
            "Allow it again", type="tertiary", help=advice
        )
    if is_allowed:
        with frame.explained():
            erasure.api.allow_again(ctx, given)
            markup.notice("ok", "The text may be stored again.")
    if is_asked:
        text, trace, case = (given if each == kind else None for each in _FORGETTABLE)
        ask_to_erase(
            ctx, "Forget it", partial(erasure.api.forget, text=text, trace=trace, case=case)
        )


def _prune(ctx: Context) -> None:
    with st.form("prune", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        days = st.number_input("Days to keep", 0, limits.KEPT_DAYS, 30, width=200)
        is_asked = controls.submit(_SHOW)
    if is_asked:
        ask_to_erase(ctx, "Prune them", partial(erasure.api.prune, keep_days=days))


def _delete(ctx: Context) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kind = st.selectbox("Kind", list(_DELETABLE), format_func=_DELETABLE.__getitem__, width=200)
        names = erasure.api.deletable(ctx, kind)
        name = st.selectbox("Which", list(names), None, address.told_apart(names))
        is_asked = controls.button(_SHOW, key="delete", disabled=name is None)
    if is_asked and name:
        ask_to_erase(ctx, "Delete it", partial(erasure.api.delete, kind=kind, name=name))


def ask_to_erase(
    ctx: Context, label: str, erase: Callable[..., Erasure], opening: str = ""
) -> None:
    def carry_out(ctx: Context) -> None:
        bar = st.progress(0.0, "Erasing…")
        shown = ctx.copy_with(
            on_progress=lambda now: bar.progress(now.done / now.total, "Erasing…")
        )
        done = erase(shown, yes=True)
        markup.say_next("error" if done.is_refused or done.lingers else "passed", _said(done))

    with st.spinner("Looking…"):
        found = erase(ctx)
    if found.goes:
        controls.ask(opening + _said(found) + "\nThis can't be undone.", label, carry_out)
    markup.notice("hold", _said(found))


def _said(found: Erasure) -> str:
    return "\n".join(erasure.text.lines(found))
