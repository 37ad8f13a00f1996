"""A Python function as the target: the user's own, or a plugin's."""

import inspect
import json
import shlex
import sys
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar, get_type_hints

from pydantic import Field, JsonValue, create_model

from slicewatch._util.texts import fill, texts_in, variables_in, with_texts
from slicewatch.disk.files import read_text
from slicewatch.guest import capture
from slicewatch.guest.calling import call_timed, parameters_of, takes_text
from slicewatch.model.case import CONVERSATION
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.messages import warn
from slicewatch.model.phrases import suggest
from slicewatch.model.target import Call, Price, Reference, Reply, Request, Target, TargetSpec
from slicewatch.model.transcript import words_of
from slicewatch.plugins import Plugin
from slicewatch.providers.failures import CallFailed, Unavailable
from slicewatch.targets.captured import unreadable, with_spans
from slicewatch.targets.functions import Function, function_at
from slicewatch.targets.replies import fields_in, reported
from slicewatch.targets.tool_loop import Recording
from slicewatch.targets.user_code import UserFunction, describe, find_interpreter

_OF_A_CONVERSATION = ("messages", "state")
#: The parameters that are given what they name, whichever way the function is called.
OFFERED = ("retrieval", "call_tool", *_OF_A_CONVERSATION)


class PythonSpec(TargetSpec):
    python: Reference
    #: What its parameters are given, as templates. Without them, it gets a dict of the variables.
    arguments: dict[str, JsonValue] | None = None
    #: Dotted paths into what it returns.
    output: str | None = None
    context: str | None = None
    #: Of the models that it calls, where they have no listed one.
    price: Price | None = None

    def variables(self) -> list[str]:
        own = (name for text in texts_in(self.arguments) for name in variables_in(text))
        return [*super().variables(), *own]

    def open(self, env: Environment) -> Target:
        retrieval = self.retrieval.model_dump() if self.retrieval else None
        if retrieval and retrieval["index"]:
            retrieval["index"] = str(env.folder / retrieval["index"])
        function = function_at(self.python, env.folder, self.interpreter, self.timeout)
        return PythonTarget(function, retrieval, self)


class PythonTarget(Target):
    provider = "python"

    def __init__(
        self, function: Function, retrieval: dict[str, Any] | None, spec: PythonSpec | None = None
    ) -> None:
        self._function, self._retrieval = function, retrieval
        self._spec = spec or PythonSpec(python="a:plugin")
        self.model = function.label
        self.identity = {"kind": "python", "function": self.model, "sources": function.sources}
        self.identity |= self._spec.model_dump(
            include={"arguments", "output", "context"}, exclude_none=True
        )

    def check(self, cases: Sequence[str]) -> None:
        taken = self._parameters()
        for name in self._spec.arguments or ():
            if taken and name not in taken:
                advice = suggest(name, taken, "Parameters")
                raise InputError(f'{self.model} takes no "{name}". Correct "arguments". {advice}')
        if isinstance(self._function, UserFunction) and (unwatched := self._watch()[1]):
            command = install_line(self._spec.interpreter, self._function.folder, unwatched)
            _say_what_to_install(command, tuple(unwatched))

    @property
    def needs_threads(self) -> bool:
        return not inspect.iscoroutinefunction(self._function.load())

    @property
    def takes_retrieval(self) -> bool:
        return "retrieval" in self._parameters()

    @property
    def can_replay_tools(self) -> bool:
        return "call_tool" in self._parameters()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Call]:
        function, taken = self._function.load(), self._parameters()
        watched, unwatched = self._watch()

        async def call(request: Request) -> Reply:
            recording = Recording(request.recording) if request.recording else None
            bound = self._bound(function, taken, request, recording)
            try:
                with capture.recording() as captured:
                    returned, latency_ms = await call_timed(bound)
            except Exception as error:
                if isinstance(error, CallFailed):  # a crash, which would only happen again
                    raise
                if not (recording and recording.gap):
                    raise Unavailable(describe(error)) from None
            if recording and recording.gap:
                return Reply("", None, details={"unscored": recording.gap})
            fields = fields_in(self.model, returned, self._spec.output, self._spec.context)
            reply = reported(self.model, fields, latency_ms)
            if unwatched and not watched:
                return unreadable(
                    reply, f"its calls through {unwatched[0]} are not captured", fields
                )
            spans, is_incomplete = captured.spans(), captured.is_incomplete
            if spans or is_incomplete:
                return with_spans(
                    reply, spans, self._spec.price, fields, is_incomplete=is_incomplete
                )
            return reply

        yield call

    def _bound(
        self,
        function: Callable[..., Any],
        taken: Mapping[str, inspect.Parameter],
        request: Request,
        recording: Recording | None,
    ) -> Callable[[], Any]:
        variables = dict(request.variables)
        if request.conversation:
            variables[CONVERSATION] = json.dumps(request.messages, ensure_ascii=False)
        by_name = self._arguments(taken, request)
        rest = [name for name in taken if name not in by_name] if by_name else [*taken][1:]
        offered: dict[str, Any] = {"retrieval": self._retrieval}
        offered |= {"call_tool": recording.answer} if recording else {}
        # Outside a conversation, a default under these names is the function's own.
        needed = (n for n in _OF_A_CONVERSATION if n in rest and taken[n].default is taken[n].empty)
        if request.conversation or any(needed):
            offered |= {"messages": deepcopy(request.messages), "state": request.state}
        given = {name: offered[name] for name in rest if name in offered}
        return partial(function, *([] if by_name else [variables]), **by_name, **given)

    def _arguments(
        self, taken: Mapping[str, inspect.Parameter], request: Request
    ) -> dict[str, Any]:
        """A function whose first parameter is a `str` can't be meant to get a dict."""
        values, first = dict(request.variables), next(iter(taken.values()), None)
        last = words_of(request.messages[-1]) if request.messages else ""
        if self._spec.arguments:
            if request.conversation and len(names := self._spec.variables()) == 1:
                values[names[0]] = last
            return dict(with_texts(self._spec.arguments, lambda text: fill(text, values)))
        if first is None or not takes_text(first):
            return {}
        named = {name: values[name] for name in taken if name in values and name not in OFFERED}
        return {first.name: last} | named | ({first.name: last} if request.conversation else {})

    def _parameters(self) -> dict[str, inspect.Parameter]:
        return {each.name: each for each in parameters_of(self._function.load())}

    def _watch(self) -> tuple[list[str], list[str]]:
        if isinstance(self._function, UserFunction):
            return self._function.watch()
        return capture.instrument((), ["__main__"])[0], []


@cache
def _say_what_to_install(command: str, libraries: tuple[str, ...]) -> None:
    """Once for an environment, however often it is run."""
    warn("not_captured", libraries=list(libraries), command=command)


def install_line(interpreter: str | None, folder: Path, libraries: Iterable[str]) -> str:
    python = find_interpreter(interpreter, folder) if interpreter else Path(sys.executable)
    packages = [f"openinference-instrumentation-{name.replace('_', '-')}" for name in libraries]
    settings = python.parents[1] / "pyvenv.cfg"
    is_by_uv = settings.is_file() and "\nuv = " in read_text(settings)  # it has no pip
    installer = (
        ["uv", "pip", "install", "-p", python] if is_by_uv else [python, "-m", "pip", "install"]
    )
    return shlex.join(map(str, [*installer, *packages]))


def settings_of(plugin: Plugin, taken: Collection[str]) -> dict[str, Any]:
    """Its keyword-only parameters, as fields of a spec."""
    hints, found = get_type_hints(plugin.function, include_extras=True), {}
    for name, each in inspect.signature(plugin.function).parameters.items():
        if each.kind is each.KEYWORD_ONLY:
            if name in taken:
                raise TypeError(f'its setting "{name}" has the name of a built-in one')
            usual = ... if each.default is each.empty else each.default
            found[name] = hints.get(name, JsonValue), usual
    return found


def sources_of(plugin: Plugin) -> dict[str, str]:
    """A new version of its package, or an edit to its module, may give other results."""
    return {plugin.origin: digest(Path(inspect.getfile(plugin.function)).read_bytes().hex())}


@dataclass(frozen=True)
class _Configured:
    label: str
    sources: Mapping[str, str]
    call: Callable[..., Any]
    files: Mapping[str, Path] = field(default_factory=dict)

    def load(self) -> Callable[..., Any]:
        return self.call


class _PluginSpec(TargetSpec):
    plugin: ClassVar[Plugin]

    def open(self, env: Environment) -> Target:
        plugin, own = self.plugin, type(self).model_fields.keys() - TargetSpec.model_fields.keys()
        settings = {name: getattr(self, name) for name in own}
        value = settings.pop("plugin_value")
        sources = sources_of(plugin) | {
            "settings": digest(self.model_dump(mode="json", include=own))
        }

        def call(variables: dict[str, str]) -> Any:
            return plugin.function(variables, value, **settings)

        return PythonTarget(_Configured(f"{plugin.name}:{value}", sources, call), None)


def spec_of(plugin: Plugin) -> type[TargetSpec]:
    """`{NAME: VALUE}` in a suite calls it with a case's variables and that value."""
    named: dict[str, Any] = {"plugin_value": (str, Field(alias=plugin.name))}
    fields = settings_of(plugin, TargetSpec.model_fields) | named
    spec = create_model(plugin.name, __base__=_PluginSpec, **fields)
    spec.plugin = plugin
    spec.model_rebuild()
    return spec
