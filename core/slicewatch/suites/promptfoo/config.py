"""A promptfoo configuration, or a table of its tests, as a suite."""

import glob
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from slicewatch._util.texts import fill, variables_in
from slicewatch.disk.files import decode, read_bytes, read_text
from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.table import Vocabulary
from slicewatch.disk.yaml_file import YamlFile
from slicewatch.model import limits
from slicewatch.model.case import variable_name
from slicewatch.model.defaults import NEW_SUITE_GATE
from slicewatch.model.definition import Definition
from slicewatch.model.errors import InputError
from slicewatch.model.judge import CONNECTION
from slicewatch.model.spec import FROM_A_USER, checked, first_problem
from slicewatch.model.suite import Suite
from slicewatch.model.target import as_text, from_text, parse_target
from slicewatch.suites.case_table import cases_from
from slicewatch.suites.promptfoo import cases, providers
from slicewatch.suites.promptfoo.assertions import LeftOut, NoEquivalent
from slicewatch.suites.promptfoo.cases import Test
from slicewatch.suites.promptfoo.code import Code
from slicewatch.suites.promptfoo.scoring import METRIC, Scoring
from slicewatch.suites.suite_file import check_slices

_YAML, _TEXT = (".yaml", ".yml", ".json"), (".txt", ".md", ".j2")
_USED = {"description", "prompts", "providers", "targets", "tests", "defaultTest", "$schema"}
_COLUMNS = Vocabulary(["__expected", "__expected1", "__description"], prefixes=["__metadata"])
_NUNJUCKS = re.compile(r"\{%|\{\{[^{}]*[|.(\[][^{}]*\}\}")
_NEEDS_FILES = "A file:// reference is read only by the command, which can see the files"


@dataclass(frozen=True)
class Converted:
    suite: Suite
    left_out: list[str]
    #: The modules that the suite needs beside it.
    code: dict[str, bytes]
    #: Over all cases: how many are carried over, and of how many.
    assertions: tuple[int, int]


def convert(
    file_name: str,
    content: bytes,
    name: str,
    prompt: str | None,
    folder: Path | None,
    suite_folder: Path | None = None,
) -> Converted:
    """Without the file's `folder` it is an upload, which may name no file, address or variable."""
    reader = _Reader(folder, Code(folder, suite_folder))
    try:
        return reader.suite(file_name, content, name, prompt)
    except (AttributeError, TypeError, LookupError, ValueError) as error:
        raise InputError(
            f"{file_name}: this is not laid out as promptfoo's files are ({type(error).__name__}). "
            'Check it with "promptfoo validate".'
        ) from None


class _Reader:
    def __init__(self, folder: Path | None, code: Code) -> None:
        self._code = code
        self._folder = folder
        self._left_out = LeftOut()

    def suite(self, file_name: str, content: bytes, name: str, prompt: str | None) -> Converted:
        is_config = file_name.lower().endswith(_YAML)
        config = YamlFile(Path(file_name), decode(file_name, content)).content if is_config else {}
        config = {"tests": config} if isinstance(config, list) else config
        for key in config.keys() - _USED:
            self._left_out.add(file_name, f'The setting "{key}" has no equivalent')
        tests = (
            # Without tests, promptfoo sends each prompt once.
            self._tests(file_name, config.get("tests") or [{}])
            if is_config
            else _table(file_name, content)
        )
        served = list(self._providers(config.get("providers") or config.get("targets")))
        tools = [settings.get("tools", []) for _, settings in served] or [[]]
        shared_tools = tools[0] if all(each == tools[0] for each in tools) else []
        converter = self._converter(config.get("defaultTest") or {}, shared_tools)
        table, scoring = converter.table(file_name, tests), converter.scoring
        prompts = [from_text(prompt)] if prompt else list(self._prompts(config.get("prompts")))
        if not prompts:
            variables = [each for each in table.columns if each == variable_name(each)]
            prompts = ["\n\n".join(f"{{{{{each}}}}}" for each in variables or ["input"])]
            self._left_out.add(
                file_name, "There is no prompt, so it is the variables alone; write one"
            )
        prompts = [_renamed(each) for each in prompts]
        targets = self._targets(served, prompts)
        # Each case brings its own checks, so the suite needs no scorer.
        definition = checked(
            Definition,
            name=name,
            prompt=prompts[0],
            targets=targets,
            scorers={},
            metrics=dict.fromkeys((scoring.metrics or {}).values(), METRIC),
            gate=NEW_SUITE_GATE,
        )
        for variable in definition.prompt_variables:  # promptfoo fills in nothing for these
            if variable not in table.columns:
                self._left_out.add(variable, "No test has a value for a variable of the prompt")
                table.columns.append(variable)
                for row in table.rows:
                    row.cells[variable] = ""
        suite = Suite(definition, cases_from(table, definition))
        check_slices(suite, file_name)
        return Converted(
            suite, self._left_out.lines, self._code.files(), (scoring.carried, scoring.met)
        )

    def _converter(self, defaults: Any, tools: list[Any]) -> cases.Converter:
        if isinstance(defaults, str):
            defaults = next((YamlFile(path).content for path in self._files(defaults, _YAML)), {})
        options = dict(defaults.get("options") or {})
        judge = self._judge(options.pop("provider", None))
        for key in [
            *options,
            *defaults.keys() - {"vars", "assert", "metadata", "options", "threshold"},
        ]:
            self._left_out.add("defaultTest", f'A test\'s "{key}" has no equivalent')
        scoring = Scoring(
            self._left_out, judge, self._judge, tools, self._code, metrics={}, read=self._value_of
        )
        return cases.Converter(self._left_out, scoring, defaults, self._texts_of)

    def _judge(self, provider: Any) -> dict[str, Any]:
        """Of a grader for each kind of model, the one for text."""
        provider = provider.get("text", provider) if isinstance(provider, dict) else provider
        found = (target for _, target in self._providers(provider) if "model" in target)
        return {key: value for key, value in next(found, {}).items() if key in CONNECTION}

    def _tests(self, source: str, written: Any) -> Iterator[Test]:
        for number, test in enumerate(_listed(written), start=1):
            if isinstance(test, dict) and "path" not in test:
                yield Test(source, number, {k: v for k, v in test.items() if v is not None})
                continue
            reference = test if isinstance(test, str) else test["path"]
            for path in self._files(reference, (*_YAML, ".csv", ".xlsx", ".jsonl")):
                if path.suffix in _YAML:
                    inner = [
                        each for each in _listed(YamlFile(path).content) if isinstance(each, dict)
                    ]
                    yield from (Test(str(path), n, each) for n, each in enumerate(inner, start=1))
                elif path.suffix == ".jsonl":
                    lines = enumerate(read_text(path).split("\n"), start=1)
                    yield from (
                        Test(str(path), n, json.loads(text)) for n, text in lines if text.strip()
                    )
                else:
                    yield from _table(str(path), read_bytes(path, limits.TABLE_BYTES))

    def _prompts(self, written: Any) -> Iterator[Any]:
        for entry in list(written) if isinstance(written, dict) else _listed(written):
            text = entry if isinstance(entry, str) else entry.get("raw") or entry.get("id", "")
            is_file = text.startswith("file://") or re.fullmatch(
                r"\S+\.(txt|md|json|ya?ml|j2|py|js)(:\w+)?", text
            )
            for prompt in self._prompt_files(text) if is_file else [_as_messages(text)]:
                if not _is_plain(prompt):
                    self._left_out.add(
                        "prompts", "A prompt that is more than texts is not imported"
                    )
                    continue
                if _NUNJUCKS.search(as_text(prompt)):
                    self._left_out.add(
                        "prompts", "Nunjucks beyond {{name}} is not filled in; rewrite it"
                    )
                yield prompt

    def _prompt_files(self, reference: str) -> Iterator[Any]:
        for path in self._files(reference, (*_YAML, *_TEXT)):
            if path.suffix in _YAML:
                yield YamlFile(path).content
            else:
                parts = (
                    re.split(r"(?m)^---$", read_text(path))
                    if path.suffix == ".txt"
                    else [read_text(path)]
                )
                yield from (part.strip() for part in parts if part.strip())

    def _providers(self, written: Any) -> Iterator[tuple[str, dict[str, Any]]]:
        for number, provider in enumerate(self._unfiled(written), start=1):
            try:
                self._read_tools(provider)
                yield providers.as_target(
                    provider, self._left_out, self._code, is_own_file=bool(self._folder)
                )
            except NoEquivalent as reason:
                self._left_out.add(f"provider {number}", str(reason))

    def _read_tools(self, provider: Any) -> None:
        config = provider.get("config") if isinstance(provider, dict) else None
        if config and isinstance(reference := config.get("tools"), str):
            for path in self._files(reference, _YAML)[:1]:
                config["tools"] = YamlFile(path).content

    def _unfiled(self, providers: Any) -> Iterator[Any]:
        for each in _listed(providers):
            if isinstance(each, str) and each.startswith("file://") and each.endswith(_YAML):
                for path in self._files(each, _YAML):
                    yield from _listed(YamlFile(path).content)
            else:
                yield each

    def _targets(
        self, served: list[tuple[str, dict[str, Any]]], prompts: list[Any]
    ) -> dict[str, Any]:
        """One for each provider and prompt. The first prompt is the suite's own."""
        targets: dict[str, Any] = {}
        for label, settings in served:
            for number, prompt in enumerate(prompts, start=1):
                name = label.replace("/", "-") + (f"-prompt-{number}" if number > 1 else "")
                name += f"-{len(targets) + 1}" * (name in targets)
                target = settings | ({"prompt": prompt} if number > 1 else {})
                if "http" in target:  # an app is sent variables, and no prompt
                    inner = json.dumps(as_text(prompt))[1:-1]
                    parts = re.split(r"\{\{ *prompt *\}\}", json.dumps(settings))
                    target = json.loads(inner.join(parts))
                try:
                    targets[name] = parse_target(target, FROM_A_USER)
                except ValidationError as error:
                    self._left_out.add(
                        name, f"A provider is not imported: {first_problem(error)[1][:-1]}"
                    )
        return targets

    def _files(self, reference: str, suffixes: tuple[str, ...]) -> list[Path]:
        pattern = reference.removeprefix("file://")
        if self._folder is None:
            self._left_out.add(pattern, _NEEDS_FILES)
        elif "://" in pattern or not pattern.lower().endswith((*suffixes, "*")):
            self._left_out.add(pattern, "Code, and what is not on this machine, is not read")
        else:
            found = sorted(glob.glob(pattern, root_dir=self._folder, recursive=True))  # noqa: PTH207
            return [self._folder / each for each in found or [pattern]]
        return []

    def _value_of(self, reference: str) -> Any:
        for path in self._files(reference, (*_YAML, ".txt"))[:1]:
            return read_text(path).strip() if path.suffix == ".txt" else YamlFile(path).content
        raise NoEquivalent("An assertion that is code is not run; write a python scorer")

    def _texts_of(self, reference: str) -> list[str]:
        if paths := self._files(reference, (*_TEXT, *_YAML, ".csv", ".html")):
            return [read_text(path).strip() for path in paths]
        raise NoEquivalent("A test whose variable could not be read is not imported")


def _table(source: str, content: bytes) -> Iterator[Test]:
    return cases.tests_in(parse_table(source, content, _COLUMNS))


def _listed(written: Any) -> list[Any]:
    return written if isinstance(written, list) else [written] if written else []


def _as_messages(text: str) -> Any:
    """JSON is YAML too."""
    if not text.lstrip().startswith(("[", "- role:")):
        return text
    try:
        messages = YamlFile(Path("prompts"), text).content
    except InputError:
        return text
    return messages if messages and all(isinstance(each, dict) for each in messages) else text


def _is_plain(prompt: Any) -> bool:
    if not isinstance(prompt, list):
        return isinstance(prompt, str) and bool(prompt)
    return all(
        isinstance(each, dict)
        and each.keys() == {"role", "content"}
        and isinstance(each["content"], str)
        for each in prompt
    )


def _renamed(prompt: Any) -> Any:
    if not isinstance(prompt, str):
        return [message | {"content": _renamed(message["content"])} for message in prompt]
    names = {each: f"{{{{{variable_name(each)}}}}}" for each in variables_in(prompt)}
    return fill(prompt, names)
