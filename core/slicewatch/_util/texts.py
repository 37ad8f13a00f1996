"""Structure in plain text: `{{variable}}` templates, several texts in a cell, and models' JSON."""

import ast
import difflib
import json
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any
from urllib.parse import unquote_plus

_VARIABLE = re.compile(r"\{\{ *(\w(?:[\w .-]{0,98}\w)?) *\}\}")
_IN_SINGLE_BRACES = re.compile(r"(?<!\{)\{ *(\w+) *\}")
_FENCE = re.compile(r"\A\s*```(?:json)?\s*\n(.*)```\s*\Z", re.DOTALL | re.IGNORECASE)
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?""")
JSON_NESTING = 100


class TooDeep(ValueError):
    def __str__(self) -> str:
        return f"it is nested over {JSON_NESTING} levels deep"


def variables_in(template: str) -> list[str]:
    return list(dict.fromkeys(_VARIABLE.findall(template)))


def in_single_braces(template: str) -> list[str]:
    return _IN_SINGLE_BRACES.findall(template)


def fill(template: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda match: values[match[1]], template)


def whole_characters(text: str) -> str:
    """A text that was cut inside an emoji holds half a character, which UTF-8 can't."""
    return text.encode(errors="replace").decode()


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def comparable(text: str, *, ignore_case: bool = False) -> str:
    """As every scorer compares it: an accent is the same, stored as one character or two."""
    composed = unicodedata.normalize("NFC", text)
    return unicodedata.normalize("NFC", composed.casefold()) if ignore_case else composed


def comparable_json(value: Any) -> Any:
    """With each text and key in it made `comparable`."""
    if isinstance(value, dict):
        return {comparable_json(key): comparable_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(comparable_json, value))
    return comparable(value) if isinstance(value, str) else value


def join_texts(texts: Sequence[str]) -> str:
    """The cell that `split_cell` and `split_texts` read back as these texts."""
    if len(texts) == 1 and split_cell(texts[0]) == tuple(texts):
        return texts[0]
    return json.dumps(list(texts), ensure_ascii=False) if texts else ""


def split_texts(cell: str) -> tuple[str, ...]:
    """The items of a JSON array of strings. Any other cell is one text."""
    if cell.lstrip().startswith("["):
        try:
            items = json.loads(cell)
        except (ValueError, RecursionError):
            return (cell,)
        if all(isinstance(item, str) for item in items):
            return tuple(items)
    return (cell,) if cell else ()


def split_cell(cell: str) -> tuple[str, ...]:
    """Also a list as pandas writes one. Not for an expected answer, which may be that very text."""
    if cell.startswith(("['", '["')):
        with suppress(ValueError):
            items = parse_structure(cell)
            if all(isinstance(item, str) for item in items):
                return tuple(items)
    return split_texts(cell)


def parse_json(text: str) -> Any:
    """It may stand in a code fence. Raises ValueError."""
    fenced = _FENCE.match(text)
    return load_json(fenced[1] if fenced else text, parse_constant=int)  # int("NaN") raises


def load_json(text: str | bytes, deepest: int = JSON_NESTING, **options: Any) -> Any:
    """Raises ValueError, also for what is nested too deeply to be worked with."""
    try:
        read = json.loads(text, **options)
    except RecursionError:
        raise TooDeep from None
    is_flat = isinstance(text, str) and text.count("[") + text.count("{") <= JSON_NESTING
    return read if is_flat else shallow(read, deepest)


def shallow(value: Any, deepest: int = JSON_NESTING) -> Any:
    """The value itself. Raises TooDeep."""
    level = [value]
    for _ in range(deepest):
        inner = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        if not (level := [each for items in inner for each in items if type(each) in (dict, list)]):
            return value
    raise TooDeep


def parse_structure(cell: str) -> Any:
    """JSON, or a list or dict as pandas and NumPy write one into a cell. Raises ValueError."""
    with suppress(ValueError):
        return parse_json(cell)
    try:
        # NumPy leaves out the commas, and Python would join such texts into one.
        separated = _QUOTED.sub(lambda found: found[1] + "," * bool(found[2]), cell.strip())
        if isinstance(found := ast.literal_eval(separated), list | dict):
            return parse_json(json.dumps(found))
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        pass
    raise ValueError("it is no list or object")


def same_json(first: Any, second: Any) -> bool:
    return json_key(first) == json_key(second)


def json_key(value: Any) -> Hashable:
    """Equal for equal JSON, in which 1 equals 1.0, but not true."""
    if isinstance(value, dict):
        return frozenset((json_key(key), json_key(each)) for key, each in value.items())
    if isinstance(value, list):
        return tuple(map(json_key, value))
    return comparable(value) if isinstance(value, str) else (isinstance(value, bool), value, ...)


def texts_in(value: Any) -> Iterator[str]:
    """Of JSON, with its keys."""
    waiting = [value]
    while waiting:
        if isinstance(each := waiting.pop(), str):
            yield each
        elif isinstance(each, dict):
            waiting += [*each, *each.values()]
        elif isinstance(each, list | tuple):
            waiting += each


def is_longer_than(value: Any, characters: int) -> bool:
    """Without writing it out, since many parts may be one and the same long text."""
    return any(total > characters for total in accumulate(map(len, texts_in(value))))


def texts_within(value: Any) -> Iterator[str]:
    """Also those inside a text that is JSON or a URL, where escapes spell them otherwise."""
    for text in texts_in(value):
        yield text
        if "%" in text or "+" in text:
            yield unquote_plus(text)
        if "\\" in text and text.lstrip()[:1] in ("{", "["):
            with suppress(ValueError):
                yield from texts_within(load_json(text))


def with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """Changes the strings inside JSON, so that no value can break out of its quotes."""
    if isinstance(value, dict):
        return {key: with_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_texts(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def text_diff(before: list[str], after: list[str]) -> list[str]:
    lines = list(difflib.unified_diff(before, after, n=4, lineterm=""))[3:]
    return [" …" if line.startswith("@@") else line for line in lines]
