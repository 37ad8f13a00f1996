"""Modules that call promptfoo's Python as Slicewatch does. They are written here, never run."""

import ast
import json
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template
from textwrap import dedent, indent
from typing import Any

from slicewatch.model.case import variable_name
from slicewatch.suites.promptfoo.assertions import NoEquivalent

_FILE = re.compile(r"(?:file://|python:)(.+)\.py(?::([\w.]+))?")
_VARIABLES = """
def _as_promptfoo_had_them(variables):
    renamed, not_text = {renamed}, {not_text}
    read = {{n: json.loads(v) if n in not_text and v else v for n, v in variables.items()}}
    return {{renamed.get(name, name): value for name, value in read.items()}}
"""


def is_a_file(reference: Any) -> bool:
    return isinstance(reference, str) and bool(_FILE.fullmatch(reference))


class Code:
    def __init__(self, folder: Path | None, suite_folder: Path | None) -> None:
        """An upload has neither folder, and brings no code."""
        self._folder, self._suite_folder = folder, suite_folder
        #: For each module, each function's text with its name left open.
        self._functions: dict[str, dict[str, str]] = {"checks": {}, "providers": {}}
        #: Each variable, with whether some test gives it as text.
        self._is_text: dict[str, bool] = {}

    def saw(self, variables: Mapping[str, Any]) -> None:
        for name, value in variables.items():
            is_text = isinstance(value[0] if isinstance(value, list) and value else value, str)
            self._is_text[name] = self._is_text.get(name, False) or is_text

    def check(self, assertion: Mapping[str, Any], *, by_score: bool) -> str:
        """The reference of a scorer that gives its verdict, or its score where a mean decides."""
        written = str(assertion.get("value") or "")
        given = {key: assertion[key] for key in ("threshold", "config") if key in assertion}
        given |= {"by_score": True} if by_score else {}
        settings = "".join(f", {key}={_literal(value)}" for key, value in given.items())
        if is_a_file(written):
            body = f"asserted = {self._imported(written, 'get_assert')}\n"
        else:
            lines = dedent(written).strip() if "\n" in written else f"return {written.strip()}"
            body = f"def asserted(output, context):\n{indent(lines, '    ')}\n\n"
        body += f"return _judged(asserted, output, case{settings})"
        return self._add("checks", "check", "output, case", body)

    def provider(self, reference: str, config: Mapping[str, Any]) -> str:
        body = f"call_api = {self._imported(reference, 'call_api')}\n"
        body += f"options = {_literal({'id': reference, 'config': config})}\n"
        body += "return _answered(call_api, options, variables, messages)"
        return self._add("providers", "provider", "variables, messages", body)

    def files(self) -> dict[str, bytes]:
        names = {variable_name(name): name for name in self._is_text}
        variables = _VARIABLES.format(
            renamed={ours: theirs for ours, theirs in names.items() if ours != theirs},
            not_text=[ours for ours, theirs in names.items() if not self._is_text[theirs]],
        )
        written = {}
        for module, functions in self._functions.items():
            head = Template(Path(__file__).with_name(f"{module}.py.txt").read_text("utf-8"))
            rest = "".join(f"\n\ndef {name}{text}\n" for text, name in functions.items())
            if rest:
                written[f"promptfoo_{module}.py"] = head.substitute(variables=variables) + rest
        return {name: text.encode() for name, text in written.items()}

    def _add(self, module: str, word: str, parameters: str, body: str) -> str:
        if self._suite_folder is None:
            raise NoEquivalent('Python code is carried over only by "suite from-promptfoo"')
        text, known = f"({parameters}):\n{indent(body, '    ')}", self._functions[module]
        try:
            ast.parse(f"def _{text}")
        except (SyntaxError, ValueError):
            raise NoEquivalent("A Python assertion that is no valid code is not imported") from None
        return f"promptfoo_{module}:{known.setdefault(text, f'{word}_{len(known) + 1}')}"

    def _imported(self, reference: str, usual: str) -> str:
        """A copy would go on passing when the original changes, so a file is used where it is."""
        if not (self._folder and self._suite_folder and (found := _FILE.fullmatch(reference))):
            raise NoEquivalent('Python code is carried over only by "suite from-promptfoo"')
        path, home = (self._folder / found[1]).resolve(), self._suite_folder.resolve()
        parts = path.relative_to(home).parts if path.is_relative_to(home) else ("",)
        if not all(re.fullmatch(r"[\w-]+", part) for part in parts):
            raise NoEquivalent(
                "A Python file is used where it is, so write the suite into a folder that holds it"
            )
        return f'import_module("{".".join(parts)}").{found[2] or usual}'


def _literal(value: Any) -> str:
    """YAML's dates and the like become text."""
    return repr(json.loads(json.dumps(value, default=str)))
