"""A YAML file as plain values, with errors that name the line."""

import io
import json
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean
from ruamel.yaml.scalarint import ScalarInt

from slicewatch.disk.files import read_text
from slicewatch.model import limits
from slicewatch.model.errors import InputError
from slicewatch.model.spec import KeyPath


class YamlFile:
    def __init__(self, path: Path, text: str | None = None) -> None:
        """With its `text` given, the path only names it."""
        self.path = path
        self._values_left, self._characters_left = limits.YAML_VALUES, limits.YAML_CHARACTERS
        try:
            self._tree = YAML().load(read_text(path) if text is None else text)
            self.content = self._plain(self._tree)
        except YAMLError as error:
            raise self._syntax_error(error) from None
        except RecursionError:
            raise self._too_deep() from None
        except (TypeError, ValueError):
            raise InputError(
                f"{path}: a value can't be read as YAML. Put quotes around dates and around "
                "texts that start with {{."
            ) from None

    def error(self, keys: KeyPath, problem: str) -> InputError:
        line, node = None, self._tree
        for key in keys:
            try:
                line = node.lc.data[key][0] + 1
                node = node[key]
            except (AttributeError, LookupError, TypeError):
                break
        return InputError(f"{self.path}{f', line {line}' if line else ''}: {problem}")

    def _syntax_error(self, error: Any) -> InputError:
        mark = getattr(error, "problem_mark", None)
        where = f"{self.path}, line {mark.line + 1}" if mark else str(self.path)
        if isinstance(error, DuplicateKeyError):
            return InputError(f"{where}: this key appears twice. Remove or rename one.")
        problem = getattr(error, "problem", None) or "a character is not allowed"
        return InputError(
            f"{where}: this is not valid YAML ({problem}). Indent with spaces, and put quotes "
            "around a text that holds {{ or a colon."
        )

    def _too_deep(self) -> InputError:
        return InputError(
            f"{self.path}: values are nested over {limits.YAML_NESTING} deep. Flatten them, and "
            "let no alias hold itself."
        )

    def _plain(self, node: Any, depth: int = 0) -> Any:
        if depth > limits.YAML_NESTING:
            raise self._too_deep()
        self._values_left -= 1
        self._characters_left -= len(node) if isinstance(node, str) else 0
        if self._values_left < 0 or self._characters_left < 0:
            raise InputError(
                f"{self.path}: with its aliases filled in, the file holds over "
                f"{limits.YAML_VALUES:,} values or {limits.YAML_CHARACTERS:,} characters. Use "
                "fewer aliases."
            )
        if isinstance(node, dict):
            return {str(key): self._plain(value, depth + 1) for key, value in node.items()}
        if isinstance(node, list):
            return [self._plain(item, depth + 1) for item in node]
        if isinstance(node, bool | ScalarBoolean):
            return bool(node)
        if isinstance(node, date):
            return node.isoformat()
        width = isinstance(node, ScalarInt) and node._width  # type: ignore[attr-defined]
        if width and width > len(str(node)):
            return str(node).zfill(width)  # 0042 stays as it was written
        for kind in (str, int, float):
            if isinstance(node, kind):
                return kind(node)
        if node is not None:
            raise InputError(f"{self.path}: YAML tags such as !include are not read. Remove them.")
        return None


REMOVED = object()


def leaves(tree: Mapping[str, Any]) -> dict[tuple[str, ...], Any]:
    found: dict[tuple[str, ...], Any] = {}
    for key, value in tree.items():
        inner = leaves(value) if isinstance(value, Mapping) else {(): value}
        found |= {(key, *rest): leaf for rest, leaf in inner.items()}
    return found


def with_changed(
    path: Path, content: bytes, section: str, changes: Mapping[tuple[str, ...], Any]
) -> bytes:
    """Only that section's lines are written anew, and it keeps its comments."""
    text, yaml = content.decode("utf-8-sig", errors="surrogateescape"), YAML()
    yaml.preserve_quotes, yaml.width = True, 1_000_000
    lines, whole = text.splitlines(keepends=True), yaml.load(text)
    starts = sorted(whole.lc.key(key)[0] for key in whole)
    first = whole.lc.key(section)[0] if section in whole else len(lines)
    last = next((each for each in starts if each > first), len(lines))
    while last > first + 1 and lines[last - 1][0] in "#\r\n":  # those belong to what follows
        last -= 1
    is_json = whole.fa.flow_style()
    try:
        tree = whole if is_json else yaml.load("".join(lines[first:last])) or {}
    except YAMLError:
        raise InputError(
            f'{path}: "{section}" uses an alias, so write its changes yourself.'
        ) from None
    for keys, value in changes.items():
        node = tree
        for key in (section, *keys[:-1]):
            node[key] = node.get(key) or {}
            node = node[key]
        if value is REMOVED:
            node.pop(keys[-1], None)
        else:
            node[keys[-1]] = value
    if is_json:
        indent = len(lines[1]) - len(lines[1].lstrip()) if len(lines) > 1 else None
        dumped = json.dumps(tree, indent=indent, ensure_ascii=False)
        return dumped.encode() + b"\n" * text.endswith("\n")
    yaml.dump(tree, written := io.StringIO())
    end = "\r\n" if "\r\n" in text else "\n"
    before = "".join(lines[:first])
    before += end * bool(before and not before.endswith("\n"))
    new = re.sub("\r?\n", end, written.getvalue())
    return (before + new + "".join(lines[last:])).encode(errors="surrogateescape")
