"""The HTTP API's bearer tokens. Only their hashes are kept."""

import hashlib
import re
import secrets

from sqlmodel import col, select

from slicewatch.clock import now
from slicewatch.model.actor import for_anyone, writes
from slicewatch.model.errors import InputError, NotFound
from slicewatch.model.phrases import suggest
from slicewatch.store import audit_log
from slicewatch.store.database import Store
from slicewatch.store.schema.server import TokenRow

SCOPES = ("read", "write", "ci", "feedback")


@writes
def create(store: Store, name: str, scope: str) -> str:
    """Returns the token, which can't be had again."""
    if not re.fullmatch(r"\w[\w.@-]{0,59}", name):
        raise InputError("Name the token with up to 60 letters, digits or hyphens, such as ci.")
    if scope not in SCOPES:
        raise InputError(f'There is no scope "{scope}". {suggest(scope, SCOPES, "Scopes")}')
    token = f"sw_{secrets.token_urlsafe(32)}"
    with store.writing() as session:
        if (old := session.get(TokenRow, name)) and old.revoked_at is None:
            raise InputError(f'There is a token "{name}". Revoke it first, or choose another name.')
        session.merge(TokenRow(name=name, sha=_sha(token), scope=scope, revoked_at=None))
        audit_log.note_setting(session, "token", name, "Created")
    return token


@writes
def revoke(store: Store, name: str) -> None:
    known = [row.name for row in every(store)]
    with store.writing() as session:
        if (row := session.get(TokenRow, name)) is None:
            raise NotFound(f'There is no token "{name}". {suggest(name, known, "Tokens")}')
        row.revoked_at = row.revoked_at or now()
        audit_log.note_setting(session, "token", name, "Revoked")


@writes
def every(store: Store) -> list[TokenRow]:
    return store.rows(select(TokenRow).order_by(TokenRow.name))


@for_anyone
def holder(store: Store, token: str) -> TokenRow | None:
    valid = TokenRow.sha == _sha(token), col(TokenRow.revoked_at).is_(None)
    return store.first(select(TokenRow).where(*valid))


def _sha(token: str) -> str:
    # 256 random bits need no slow hash.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
