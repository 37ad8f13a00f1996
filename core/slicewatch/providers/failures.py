"""The ways a call fails, said without any key. The kind decides what the runner does next."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line

# OpenAI's code, and Anthropic's words. Gemini speaks of billing at any rate limit.
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|credit balance is too low")
# Gemini says this with 400, and Bedrock with 403.
_BAD_KEY = re.compile(
    r"API_KEY_INVALID|(invalid|incorrect|valid)[ _-](x-)?api[ _-]key|UnrecognizedClient"
    r"|api key (is )?(not valid|invalid|expired|was reported|is valid)|authentication failed"
    r"|security token .{0,30}(invalid|expired)|request signature we calculated|token has expired",
    re.IGNORECASE,
)
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")


def sendable(key: str) -> str:
    """An HTTP library would refuse such a key with a message that quotes it."""
    if not (key.isascii() and key.isprintable()):
        raise InputError("The key holds a line break or an accent. Paste it again.")
    return key


class CallFailed(Exception):
    """Asking again would give the same answer, so the sample is an error."""

    #: The turns that came before it, if any did.
    transcript: list[dict[str, Any]] | None = None


class Unavailable(CallFailed):
    """May pass by itself, so it is retried."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimited(Unavailable):
    """The server asks everyone to slow down."""


class KeyRefused(CallFailed):
    """No call can work, so the run stops."""


def http_failure(
    status: int,
    said: str,
    *,
    headers: Mapping[str, str],
    key_advice: str,
    temperature: float | None = None,
) -> CallFailed:
    """`said` is the server's explanation, with keys already removed."""
    message = f"HTTP {status}: {one_line(said, 600) or 'no explanation'}"
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(said)):
        return KeyRefused(f"The provider refused the call ({message}). {key_advice}")
    if status == 402 or (status in (400, 429) and _OUT_OF_CREDIT.search(said)):
        return KeyRefused(f"The account is out of credit ({message}). Check its billing.")
    if status == 429:
        return RateLimited(message, _pause(headers, said))
    if status in (408, 409) or status >= 500:
        return Unavailable(message, _pause(headers, said))
    if temperature is not None and "temperature" in said.lower():
        return CallFailed(
            f"The model refuses temperature {temperature:g}. Remove that setting, and none is "
            f"sent. {message}"
        )
    return CallFailed(message)


def _pause(headers: Mapping[str, str], said: str) -> float | None:
    """In seconds. OpenAI and Azure have a finer header, and Gemini has it in the body."""
    if exact := re.fullmatch(r"\d+(\.\d+)?", headers.get("retry-after-ms", "").strip()):
        return float(exact[0]) / 1000
    if delay := _RETRY_DELAY.search(said):
        return float(delay[1])
    return _seconds_until(headers.get("retry-after"))


def _seconds_until(retry_after: str | None) -> float | None:
    """Retry-After holds either seconds or an HTTP date."""
    if not retry_after:
        return None
    try:
        if retry_after.strip()[:1].isdigit():
            return float(retry_after)
        moment = parsedate_to_datetime(retry_after)
    except ValueError:
        return None
    return max(
        0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    )
