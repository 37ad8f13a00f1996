"""`{{variable}}` templates: names only, no expressions, filled in one pass."""

import re
from collections.abc import Mapping

_VARIABLE = re.compile(r"\{\{ *(\w(?:[\w .-]{0,98}\w)?) *\}\}")
_IN_SINGLE_BRACES = re.compile(r"(?<!\{)\{ *(\w+) *\}")


def variables_in(template: str) -> list[str]:
    return list(dict.fromkeys(_VARIABLE.findall(template)))


def in_single_braces(template: str) -> list[str]:
    return _IN_SINGLE_BRACES.findall(template)


def fill(template: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda match: values[match[1]], template)


def unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
