"""Which identity tokens count."""

import time

import pytest
from streamlit import net_util
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.pages_manager import PagesManager
from streamlit.web.server.server_util import is_url_from_allowed_origins

from slicewatch.admin import sign_in
from slicewatch.frontends import streamlit_hooks
from slicewatch.model.errors import NotAllowed

SETTINGS = sign_in.SignIn(
    address="https://evals.test",
    issuer="https://id.test",
    client_id="c",
    client_secret_env="SECRET",
    roles={"admin": ["a@a.test"]},
)


def token(age=10, **claims):
    issued = int(time.time()) - age
    usual = {"is_logged_in": True, "sub": "1", "email": "a@a.test", "nonce": f"n{age}"}
    return usual | {"iat": issued, "exp": issued + 3600} | claims


@pytest.mark.parametrize(
    ("claims", "refusal"),
    [
        ({"age": 3601}, "has expired"),
        ({"exp": None}, "has expired"),
        ({"email_verified": "false"}, "no verified"),
        ({"tid": "t", "xms_edov": False}, "no verified"),
        ({"tid": "t", "xms_edov": "0"}, "no verified"),
        ({"tid": "t"}, "optional claim xms_edov"),
    ],
)
def test_a_token_that_is_old_or_unverified_is_refused(workspace, claims, refusal):
    assert (
        sign_in.visitor(workspace._context, SETTINGS, token(tid="t", xms_edov=True)).role == "admin"
    )
    with pytest.raises(NotAllowed, match=refusal):
        sign_in.visitor(workspace._context, SETTINGS, token(**claims))


def test_signing_out_ends_the_persons_other_tokens_and_no_later_one(workspace):
    ctx = workspace._context
    sign_in.sign_out(ctx, token(age=0))
    for ended in (token(age=0), token(age=60)):
        with pytest.raises(NotAllowed, match="signed out"):
            sign_in.visitor(ctx, SETTINGS, ended)
    for valid in (token(age=0, nonce="new"), token(age=60, sub="2")):
        assert sign_in.visitor(ctx, SETTINGS, valid).signed_in


def test_a_foreign_origin_is_refused_without_a_socket(monkeypatch):
    changed = [(net_util, "get_external_ip"), (net_util, "get_internal_ip")]
    changed += [
        (PagesManager, "uses_pages_directory"),
        (MediaFileManager, "_get_inactive_file_ids"),
    ]
    for owner, name in changed:
        monkeypatch.setattr(owner, name, getattr(owner, name))
    streamlit_hooks.change_habits()
    monkeypatch.setattr("socket.socket", lambda *_: pytest.fail("it opened a socket"))
    assert not is_url_from_allowed_origins("https://elsewhere.test")
