"""Keeps keys out of whatever is stored or shown."""

import os
import re
from collections.abc import Iterable

from slicewatch.model.errors import InputError

HIDDEN_KEY = "[hidden key]"
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# Shorter values are stand-ins such as "none" or "ollama", and hiding them would garble answers.
_SHORTEST_SECRET = 8


def secrets_in_environment() -> list[str]:
    return [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]


def redact(text: str, secrets: Iterable[str | None]) -> str:
    for secret in secrets:
        if secret and len(secret) >= _SHORTEST_SECRET:
            # Some JSON writers escape slashes.
            for spelling in (secret, secret.replace("/", "\\/")):
                text = text.replace(spelling, HIDDEN_KEY)
    return text


def sendable(key: str) -> str:
    """An HTTP library would refuse such a key with a message that quotes it."""
    if not (key.isascii() and key.isprintable()):
        raise InputError("The key holds a line break or an accent. Paste it again.")
    return key
