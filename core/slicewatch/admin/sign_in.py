"""The file that says who may sign in to a shared server, and as what."""

import os
import secrets
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from slicewatch.clock import now
from slicewatch.context import Context
from slicewatch.disk import home
from slicewatch.disk.yaml_file import YamlFile
from slicewatch.model.actor import Actor, Role, for_anyone
from slicewatch.model.environment import Address, KeyVariable, key_in
from slicewatch.model.errors import InputError, NotAllowed, SignedOut
from slicewatch.model.hashing import digest
from slicewatch.model.spec import Spec, first_problem
from slicewatch.store import settings as stored

VARIABLE = "SLICEWATCH_SIGN_IN"
_COOKIE_KEY = "cookie.key"
#: The first role that names a person is theirs, so a rater stays blind under "*@example.com".
_ORDER: tuple[Role, ...] = ("admin", "rater", "viewer")


class Roles(Spec):
    admin: list[str] = []  # noqa: RUF012 - pydantic copies it
    rater: list[str] = []  # noqa: RUF012
    viewer: list[str] = []  # noqa: RUF012


class SignIn(Spec):
    #: What people open in their browser.
    address: Address
    issuer: Address
    client_id: str
    client_secret_env: KeyVariable
    roles: Roles

    def actor_for(self, claims: Mapping[str, Any]) -> Actor:
        email = str(claims.get("email") or "").lower()
        # Entra lets an address be set freely, and vouches for one only in a claim of its own.
        if "tid" in claims and "xms_edov" not in claims and "email_verified" not in claims:
            raise NotAllowed(
                "Microsoft Entra did not say whether your address is verified. Ask an admin to add "
                "the optional claim xms_edov to the app's ID token."
            )
        verified = (str(claims.get(each)).lower() for each in ("email_verified", "xms_edov"))
        if not email or not {"false", "0"}.isdisjoint(verified):
            raise NotAllowed("Your account has no verified e-mail address, so it has no role here.")
        for role in _ORDER:
            if any(fnmatchcase(email, each.lower()) for each in getattr(self.roles, role)):
                return Actor(email, role, signed_in=True)
        raise NotAllowed(f"{email} has no role here. Ask an admin to add it to the sign-in file.")

    def streamlit_secrets(self) -> dict[str, Any]:
        if not (secret := key_in(self.client_secret_env)):
            raise InputError(f"Sign-in needs the client's secret. Set {self.client_secret_env}.")
        with home.creating_a_secret():
            if not home.read_secret(_COOKIE_KEY):
                home.write_secret(_COOKIE_KEY, secrets.token_hex(32))
        return {
            "auth": {
                "redirect_uri": f"{self.address}/oauth2callback",
                "cookie_secret": home.read_secret(_COOKIE_KEY),
                "client_id": self.client_id,
                "client_secret": secret,
                "server_metadata_url": f"{self.issuer}/.well-known/openid-configuration",
            }
        }


def read(path: Path) -> SignIn:
    file = YamlFile(path)
    try:
        return SignIn.model_validate(file.content)
    except ValidationError as error:
        raise file.error(*first_problem(error)) from None


def of_this_server() -> SignIn | None:
    """Read anew each time, so that a role that is taken away is gone at once."""
    path = os.environ.get(VARIABLE)
    return read(Path(path)) if path else None


@for_anyone
def visitor(ctx: Context, settings: SignIn, claims: Mapping[str, Any]) -> Actor:
    """Who holds this identity token, if it still counts."""
    if not claims.get("is_logged_in"):
        raise SignedOut("Sign in with your organisation's account.")
    if float(claims.get("exp") or 0) <= now().timestamp():
        raise SignedOut("Your sign-in has expired. Sign in again.")
    ended = stored.get(ctx, _sign_out_setting(claims))
    if ended and (
        float(claims.get("iat") or 0) < ended["at"] or claims.get("nonce") == ended["nonce"]
    ):
        raise SignedOut("You have signed out. Sign in again.")
    return settings.actor_for(claims)


@for_anyone
def sign_out(ctx: Context, claims: Mapping[str, Any]) -> None:
    """Ends every token that this person has had so far, in any tab and browser."""
    ended = {"at": int(now().timestamp()), "nonce": claims.get("nonce") or ""}
    stored.put(ctx, _sign_out_setting(claims), ended, "anyone")


def _sign_out_setting(claims: Mapping[str, Any]) -> str:
    return f"signed out {digest(str(claims.get('sub')))[:32]}"
