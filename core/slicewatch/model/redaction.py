"""The one redaction: keys, card numbers, phone numbers and e-mail addresses, in any script."""

import json
import os
import re
import string
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from slicewatch._util.texts import load_json, texts_in

HIDDEN_KEY = "[hidden key]"
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_NAME_OF_A_KEY = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)(_|$)", re.IGNORECASE)
# Shorter values are stand-ins such as "none" or "ollama", and hiding them would garble answers.
_SHORTEST_SECRET, _SHORTEST_KEY = 8, 12
_KEY_SHAPES = (
    r"(?:sk|rk|pk|xai|pplx|tvly|glpat|xox[a-z])[-_](?=[\w-]*\d)[\w-]{20,}",
    r"(?:gsk|hf|r8|npm|gh[pousr]|github_pat|whsec)_\w{30,}",
    r"sk-[\w-]{8,}(?=…)",
    r"AIza[\w-]{35}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    r"Bearer (?=[\w.~+/=-]*\d)[\w.~+/=-]{20,}",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\sA-Za-z0-9+/=\\]+-----END [A-Z ]*-----)?",
)
_KEY = re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?:{'|'.join(_KEY_SHAPES)})", re.ASCII)
#: Each shape has 20 characters of a word in a row, or one of these. That is far quicker to tell.
_SIGNS_OF_A_KEY = ("PRIVATE KEY", "Bearer ", ".eyJ", "…")
_WORDS_AS_W = bytes.maketrans(f"{string.ascii_letters}{string.digits}_-".encode(), b"w" * 64)
_LATIN = "A-Za-z0-9À-ɏ"
#: The Latin form first, since in some scripts no space parts it from the words around it.
_EMAILS = (
    re.compile(rf"[{_LATIN}_.+%-]+(?:@|%40)(?:[{_LATIN}-]+\.)+[A-Za-z]{{2,24}}"),
    re.compile(r"[\w.+%-]+@(?:[\w-]+\.)+[^\W\d_]{2,24}"),
)
_NO_EMAIL = re.compile(r"git@.*|.*@\dx\.(?:png|jpe?g|webp)")
#: Of no known shape, but for what stands beside it. A suite may hold one as an example.
_NAMED_KEY = re.compile(
    r"""(?:(?:key|token|secret|password)\\?["']? ?[=:] ?\\?["']?(?=[\w+/-]*\d)([\w+/-]{16,}=*)"""
    r"|://[^\s:/@]{1,64}:([^\s/@]{1,128})@)",
    re.IGNORECASE | re.ASCII,
)
_SAID_TO_BE_AN_ID = re.compile(
    r"\b(?:order|invoice|isbn|upc|ean|sku|tracking|ticket)(?:[ _](?:number|no\.?|id))?(?: is)?"
    r"""[ :#"=]{1,4}$""",
    re.IGNORECASE,
)
_SAID_TO_BE_A_PHONE = re.compile(
    r"(?i)\b(?:tel|phone|call|mobile)\.?:? (\d{3,4}[ -]\d{4})(?![ ./-]?\d)"
)
#: Neither ASCII, which may have needed it, nor half of a character.
_ESCAPE = re.compile(r"\\u(?!00[0-7]|[dD][89a-fA-F])([0-9a-fA-F]{4})")
_SEVEN_DIGITS = re.compile(r"\d(?:\D{0,3}\d){6}")
_CARD = re.compile(
    r"(?<![\d+])(?<!\d\.)"
    r"(?=([2-6](?:\d{12,18}|\d{3}([ .-])(?:\d{6}\2\d{4,5}|\d{4}\2\d{4}\2\d{1,4})))"
    r"(?![\dA-Fa-f])((?:\2\d{3}(?!\d))?))"
)
_DIGIT_GROUPS = re.compile(
    r"(?<![A-Za-z\d+/_])(?<![\dA-Fa-f][.,-])(?:\+ ?)?(?:\(\+?\d{1,5}\)|\d+)"
    r"(?:[ ./-]{0,3}(?:\(\d{1,5}\)|\d+)(?!\d)){0,7}"
)
_SHORTEST_PHONE, _LONGEST_NAME = 8, 40
_GROUP = re.compile(r"\d+\)?")
_NO_PHONE = re.compile(
    r"\d{1,2}[./-]\d{1,2}[./-]\d{4}\b.*|\d{4}[./-]\d\d[./-]\d\d\b.*|\d+\.\d+|(?:\d{1,3}\.){3}\d{1,3}"
    r"|[1-58-9]\d{0,2}(?:[ .]\d{3})+"
)
#: Where a number at home starts with 0, and where it doesn't.
_WITH_A_ZERO, _WITHOUT = ("DE", "GB", "FR", "JP", "IN"), ("US", "CN", "IN", "BR", "RU", "ES", "IT")
_LOOKS_ALIKE = dict.fromkeys("‐‑‒–—―−ー－", "-") | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
_LOOKS_ALIKE |= dict(zip("（）＋．＠", "()+.@", strict=True))
_UNUSUAL = re.compile(rf"(?![0-9])\d|[{''.join(_LOOKS_ALIKE)}]")
#: Where it starts and ends, and what takes its place.
Found = tuple[int, int, str]


def secrets_in_environment() -> list[str]:
    return [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]


def redact(text: str, secrets: Iterable[str | None]) -> str:
    """Hides these keys, and whatever has the shape of one."""
    for secret in secrets:
        if secret and len(secret) >= _SHORTEST_SECRET:
            # Some JSON writers escape slashes.
            for spelling in (secret, secret.replace("/", "\\/")):
                text = text.replace(spelling, HIDDEN_KEY)
    has_a_long_word = b"w" * 20 in text.encode(errors="replace").translate(_WORDS_AS_W)
    if has_a_long_word or any(map(text.__contains__, _SIGNS_OF_A_KEY)):
        return _KEY.sub(HIDDEN_KEY, text)
    return text


def keys_in_environment() -> list[str]:
    """Only what can't be a word or a path, since these are looked for in users' texts."""
    return [
        value
        for name, value in os.environ.items()
        if _NAME_OF_A_KEY.search(name)
        and len(value) >= _SHORTEST_KEY
        and not (value.isalpha() or value.startswith(("/", "~", "./")) or " " in value)
    ]


@dataclass(frozen=True)
class Redaction:
    #: Keys are hidden whatever this says.
    masks: bool = True
    keys: Sequence[str | None] = field(default_factory=keys_in_environment)
    #: Gives texts that are stored anyway, such as a case's own. What they hold stays.
    own: Callable[[], Any] = tuple

    def has_a_key(self, text: str) -> bool:
        return redact(text, self.keys) != text

    def __call__(self, value: Any) -> Any:
        """Of a text, or of all that JSON holds, whose escapes could hide an address."""
        if isinstance(value, str):
            if value.lstrip()[:1] in ("{", "["):
                return self._of_json(value)
            return self._of_name(value) if len(value) < _LONGEST_NAME else self._of_text(value)
        if isinstance(value, dict):
            return {self._of_name(key): self(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self, value))
        if type(value) is int and value >= 10**8 and (hidden := self(str(value))) != str(value):
            return hidden
        return value

    @cached_property
    def _of_name(self) -> Callable[[str], str]:
        """The same few keys and short values stand in every sample and trace."""
        return lru_cache(256)(self._of_text)

    def _of_json(self, text: str) -> str:
        plain = self._of_text(text)
        if plain != text or "\\" in text:
            with suppress(ValueError):
                read = load_json(text)
                return text if (new := self(read)) == read else json.dumps(new, ensure_ascii=False)
        return plain

    def _of_text(self, text: str) -> str:
        """JSON that is only quoted, or cut off, has its escapes too."""
        read = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "\\u" in text else text
        return text if (clean := self._of_plain_text(read)) == read else clean

    def _of_plain_text(self, text: str) -> str:
        text = redact(text, self.keys)
        parts, end = [], 0
        for start, stop, mark in _personal(text) if self.masks else ():
            if _essence(text[start:stop]) not in self._spared:
                parts += [text[end:start], mark]
                end = stop
        return "".join([*parts, text[end:]]) if parts else text

    @cached_property
    def _spared(self) -> set[str]:
        return {_essence(text[a:b]) for text in texts_in(self.own()) for a, b, _ in _personal(text)}


def _essence(written: str) -> str:
    """The same number may come with other spaces, and with or without its country."""
    plain = _plainly(written).casefold()
    return plain if re.search("[a-z@]", plain) else re.sub(r"\D", "", plain)[-9:]


def _plainly(text: str) -> str:
    """With Latin digits and signs, and as long as it was."""
    if text.isascii():
        return text
    return _UNUSUAL.sub(lambda f: _LOOKS_ALIKE.get(f[0]) or str(unicodedata.decimal(f[0])), text)


def _personal(text: str) -> list[Found]:
    finders: list[Callable[[str], Iterator[Found]]] = [_named_keys] * ("=" in text or ":" in text)
    finders += [_emails] * ("@" in text or "＠" in text or "%40" in text)
    finders += [_cards, _phones, _cut_off] * bool(_SEVEN_DIGITS.search(text))
    found: list[Found] = []
    rest = _plainly(text) if finders else text
    for finder in finders:
        letters = None
        for start, end, mark in finder(rest):
            letters = letters or list(rest)
            if letters[start] != "\0":
                letters[start:end] = "\0" * (end - start)
                found.append((start, end, mark))
        rest = "".join(letters) if letters else rest
    return sorted(found)


def _named_keys(text: str) -> Iterator[Found]:
    for found in _NAMED_KEY.finditer(text):
        yield *found.span(found.lastindex or 0), HIDDEN_KEY


def _emails(text: str) -> Iterator[Found]:
    for at in (each.start() for each in re.finditer("@|%40", text)):
        near = (
            found for each in _EMAILS for found in each.finditer(text, max(0, at - 64), at + 256)
        )
        found = next((each for each in near if each.start() < at < each.end()), None)
        if found and not _NO_EMAIL.fullmatch(found[0]):
            yield *found.span(), "[email]"


def _cards(text: str) -> Iterator[Found]:
    for found in _CARD.finditer(text):
        if end := next(
            (e for e in (found.end(1), found.end(3)) if _passes_luhn(text[found.start() : e])), 0
        ):
            yield found.start(), end, "[card]"


def _cut_off(text: str) -> Iterator[Found]:
    """A reason that quotes a long answer may end in the middle of one."""
    for found in re.finditer(r"\d(?:[ ().-]{0,2}\d){7,18}(?=[ -]?…)", text) if "…" in text else ():
        yield *found.span(), "[number]"


def _passes_luhn(written: str) -> bool:
    digits = [int(each) for each in reversed(written) if each.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * each, 10)) for each in digits[1::2])) % 10 == 0


def _phones(text: str) -> Iterator[Found]:
    yield from ((*each.span(1), "[phone]") for each in _SAID_TO_BE_A_PHONE.finditer(text))
    at = 0
    while run := _DIGIT_GROUPS.search(text, at):
        if len(run[0]) < _SHORTEST_PHONE:
            at = run.end()
            continue
        ends = [run.start() + group.end() for group in _GROUP.finditer(run[0])]
        # Another number may follow, after a space.
        possible = (
            end
            for end in reversed(ends)
            if not re.match(r"[A-Za-z:]|[.,/-]\d", text[end : end + 2])
        )
        end = next((end for end in possible if _is_a_phone(text[run.start() : end])), None)
        is_bare = text[run.start() : end].isdigit()
        if end and not (
            is_bare and _SAID_TO_BE_AN_ID.search(text, max(0, run.start() - 24), run.start())
        ):
            yield run.start(), end, "[phone]"
        at = end or ends[0]


def _is_a_phone(written: str) -> bool:
    groups = re.findall(r"\d+", written)
    digits = "".join(groups)
    if not _SHORTEST_PHONE <= len(digits) <= 15 or _NO_PHONE.fullmatch(written):
        return False
    import phonenumbers

    def numbers(regions: Iterable[str | None]) -> Iterator[phonenumbers.PhoneNumber]:
        for region in regions:
            with suppress(phonenumbers.NumberParseException):
                yield phonenumbers.parse(written, region)

    if "+" in written:
        return any(map(phonenumbers.is_possible_number, numbers([None])))
    if len(digits) < 9 or any(len(each) < 2 for each in groups[1:]):
        return False
    if digits[0] == "0":
        return digits[1:3] != "00" and any(
            map(phonenumbers.is_possible_number, numbers(_WITH_A_ZERO))
        )
    if list(map(len, groups[-3:])) == [3, 3, 4]:
        return any(map(phonenumbers.is_possible_number, numbers(["US"])))
    # Bare digits are more often an id or a time, so there a landline's number is not enough.
    regions = _WITHOUT if groups[1:] else _WITHOUT[:3]
    kinds = phonenumbers.PhoneNumberType.MOBILE, phonenumbers.PhoneNumberType.FIXED_LINE_OR_MOBILE
    is_marked = "(" in written
    return max(map(len, groups)) > 2 and any(
        phonenumbers.number_type(each) in kinds
        or (is_marked and phonenumbers.is_valid_number(each))
        for each in numbers(regions)
    )


def is_masked(text: str) -> bool:
    return any(mark in text for mark in (HIDDEN_KEY, "[email]", "[card]", "[phone]"))
