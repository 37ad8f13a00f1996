"""A plugin's function as a kind of target."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, get_type_hints

from pydantic import Field, JsonValue, create_model

from slicewatch.model.environment import Environment
from slicewatch.model.hashing import digest
from slicewatch.model.target import Target, TargetSpec
from slicewatch.plugins import Plugin
from slicewatch.targets.python import PythonTarget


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
