"""A Python function as the target: the user's own, or a plugin's."""

import inspect
import json
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, get_type_hints

from pydantic import Field, JsonValue, create_model

from slicewatch.model.case import CONVERSATION
from slicewatch.model.environment import Environment
from slicewatch.model.hashing import digest
from slicewatch.model.target import Call, Reference, Reply, Request, Target, TargetSpec
from slicewatch.plugins import Plugin
from slicewatch.providers.failures import Unavailable
from slicewatch.targets.functions import Function, function_at
from slicewatch.targets.replies import reported
from slicewatch.targets.tool_loop import Recording
from slicewatch.targets.user_code import call_timed, describe, parameters_of

_OF_A_CONVERSATION = ("messages", "state")


class PythonSpec(TargetSpec):
    python: Reference

    def open(self, env: Environment) -> Target:
        retrieval = self.retrieval.model_dump() if self.retrieval else None
        if retrieval and retrieval["index"]:
            retrieval["index"] = str(env.folder / retrieval["index"])
        return PythonTarget(function_at(self.python, env.folder), retrieval)


class PythonTarget(Target):
    provider = "python"

    def __init__(self, function: Function, retrieval: dict[str, Any] | None) -> None:
        self._function = function
        self._retrieval = retrieval
        self.model = function.label
        self.identity = {"kind": "python", "function": self.model, "sources": function.sources}

    def check(self, cases: Sequence[str]) -> None:
        self._function.load()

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

        async def call(request: Request) -> Reply:
            recording = Recording(request.recording) if request.recording else None
            offered: dict[str, Any] = {"retrieval": self._retrieval}
            offered |= {"call_tool": recording.answer} if recording else {}
            variables = dict(request.variables)
            if request.conversation:
                variables[CONVERSATION] = json.dumps(request.messages, ensure_ascii=False)
            # Outside a conversation, a default under these names is the function's own.
            if request.conversation or any(taken.get(name) for name in _OF_A_CONVERSATION):
                offered |= {"messages": deepcopy(request.messages), "state": request.state}
            given = {name: offered[name] for name in taken if name in offered}
            try:
                returned, latency_ms = await call_timed(
                    partial(function, **given) if given else function, variables
                )
            except Exception as error:
                if not (recording and recording.gap):
                    raise Unavailable(describe(error)) from None
            if recording and recording.gap:
                return Reply("", None, details={"unscored": recording.gap})
            fields = returned if isinstance(returned, Mapping) else {"output": returned}
            return reported(self.model, fields, latency_ms)

        yield call

    def _parameters(self) -> dict[str, bool]:
        """Those after the variables, each with whether it is needed."""
        return {p.name: p.default is p.empty for p in parameters_of(self._function.load())[1:]}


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
