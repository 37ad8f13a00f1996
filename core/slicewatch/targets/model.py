"""A chat model as the target."""

import inspect
import json
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from slicewatch.disk.files import read_text
from slicewatch.disk.tables.read import parse_json
from slicewatch.model import limits
from slicewatch.model.batch import LEDGER
from slicewatch.model.defaults import STORAGE
from slicewatch.model.environment import KINDS, Address, Environment, KeyVariable, key_in
from slicewatch.model.errors import InputError
from slicewatch.model.judge import CONNECTION
from slicewatch.model.target import Call, Params, Price, Reference, Target, TargetSpec
from slicewatch.providers.chat import Endpoint
from slicewatch.providers.failures import sendable
from slicewatch.providers.pacing import Throttle
from slicewatch.providers.prices import listed_price
from slicewatch.targets.functions import function_at
from slicewatch.targets.tool_loop import ToolLoop, Written, read_tools


class ModelSpec(TargetSpec):
    takes_messages: ClassVar[bool] = True
    max_steps: int = Field(STORAGE["ModelSpec"]["max_steps"], ge=1, le=limits.STEPS)
    call_tool: Reference | None = None
    tools: Written | None = None
    #: The JSON Schema that its answers must have, or the path of that.
    output_schema: str | dict[str, JsonValue] | None = None
    params: Params = Field(default_factory=dict)
    price: Price | None = None
    #: By OpenAI's or Anthropic's batch API. It is in no hash.
    batch: bool | None = None
    seed: int | None = None
    top_p: float | None = Field(None, gt=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    api_key_env: KeyVariable | None = None
    api_base: Address | None = None
    model: str

    @field_validator("model")
    @classmethod
    def _has_provider(cls, model: str) -> str:
        provider, _, name = model.partition("/")
        if not provider or not name:
            raise ValueError(f'put the provider first, as in "openai/{model}" or "ollama/{model}".')
        return model

    @model_validator(mode="after")
    def _has_tools_to_call(self) -> Self:
        if self.call_tool and not self.tools:
            raise ValueError('"call_tool" needs "tools", the definitions that the model is sent.')
        if self.output_schema and "response_format" in self.params:
            raise ValueError('give "output_schema", or "response_format" in "params", not both.')
        if self.tools and "tools" in self.params:
            raise ValueError('give "tools" once. Remove it from "params".')
        return self

    def open(self, env: Environment) -> "ModelTarget":
        return ModelTarget(self, env)


class ModelTarget(Target):
    def __init__(self, spec: ModelSpec, env: Environment) -> None:
        self._spec, self.wants_batches = spec, bool(spec.batch)
        self.provider, _, self.model = spec.model.partition("/")
        # None for one of litellm's many other providers.
        self._named = named = env.providers.get(self.provider)
        self._route = named.defaults.route if named else self.provider
        if spec.batch and not self.has_a_batch_api:
            raise InputError(
                f'Only OpenAI and Anthropic take batches. Remove "batch" from {self.model}.'
            )
        self._address = spec.api_base or (named.address if named else None)
        self._direct = self._route == "openai" and bool(
            spec.api_base or (named and named.kind == "openai-compatible")
        )
        # A saved key and limits belong to an address, however the target names it.
        self._saved = next(
            (
                each
                for each in (named, *env.providers.values())
                if each
                and each.saved
                and (each.defaults.route, each.address) == (self._route, self._address)
            ),
            None,
        )
        if limits_of := self._saved or named:
            if self._saved or limits_of.concurrency < self.usual_concurrency:
                self.untimed_concurrency = limits_of.concurrency
            self.usual_concurrency, self.usual_timeout = limits_of.concurrency, limits_of.timeout
        self._throttle = (
            Throttle(self._saved, env.lock_folder) if self._saved and env.lock_folder else None
        )
        sampling = spec.model_dump(include={"temperature", "max_tokens", "top_p", "seed"})
        self._settings = spec.params | {k: v for k, v in sampling.items() if v is not None}
        if spec.output_schema:
            self._settings["response_format"] = _format_of(spec.output_schema, env.folder)
        is_usual = any(
            (self._route, self._address) == (kind, KINDS[kind].address) for kind in KINDS
        )
        self.identity = {
            "kind": "model",
            "model": f"{self._route}/{self.model}",
            "endpoint": None if is_usual else self._address,
            "settings": self._settings,
            **spec.model_dump(include={"max_steps"}, exclude_defaults=True),
        }
        self._tools = read_tools(spec.tools, env.folder) if spec.tools else []
        self._call_tool = (
            function_at(
                spec.call_tool, env.folder, spec.interpreter or env.interpreter, spec.timeout
            )
            if spec.call_tool
            else None
        )
        if self._tools:
            code = self._call_tool and {
                "function": spec.call_tool,
                "sources": self._call_tool.sources,
            }
            self.tools_identity = {"tools": self._tools, "call_tool": code}

    @property
    def is_batched(self) -> bool:
        """Only within a job, since nothing else would remember a batch."""
        return self.wants_batches and LEDGER.get() is not None

    @property
    def can_replay_tools(self) -> bool:
        return True

    @property
    def needs_threads(self) -> bool:
        return bool(self._call_tool and not inspect.iscoroutinefunction(self._call_tool.load()))

    def with_tools(self, call: Call) -> Call:
        if self._call_tool is None:
            return call
        names, spec = [each["name"] for each in self._tools], self._spec
        return ToolLoop(call, names, self._call_tool.load(), spec.max_steps, spec.timeout_of(self))

    @cached_property
    def price(self) -> Price | None:
        if self._spec.price:
            return self._spec.price
        if self._route == "ollama":
            return Price(input=0, output=0)
        return None if self._direct else listed_price(self._route, self.model)

    def portable(self) -> ModelSpec:
        """The same target, written so that it needs no saved provider."""
        changes = {"model": self.identity["model"], "api_base": self.identity["endpoint"]}
        if self._route == "openai" and changes["api_base"] and not self._direct:
            # With an api_base it reads as self-hosted, which has no usual key or listed price.
            usual_key = self._named.key_variable if self._named else None
            changes["api_key_env"] = self._spec.api_key_env or usual_key
            changes["price"] = self.price
        if self._saved and self._saved.saved_key and not self._spec.api_key_env:
            own = self._saved.name.upper().replace("-", "_") + "_API_KEY"
            changes["api_key_env"] = self._saved.defaults.key_variable or own
        return self._spec.model_copy(update=changes)

    def check(self, cases: Sequence[str]) -> None:
        endpoint = self._endpoint()
        if self._call_tool:
            self._call_tool.load()
        if not self._direct:
            from slicewatch.providers import through_litellm

            through_litellm.check(endpoint)

    def connect(self) -> AbstractAsyncContextManager[Call]:
        from slicewatch.providers import dialects

        if self._spec.batch and (ledger := LEDGER.get()):
            own = self._spec.model_dump(include=CONNECTION)
            return dialects.connect_by_batches(self._endpoint(), ledger, own, direct=self._direct)
        return dialects.connect(self._endpoint(), direct=self._direct)

    @property
    def has_a_batch_api(self) -> bool:
        return self._route in ("openai", "anthropic")

    async def cancel(self, batch: str) -> None:
        from slicewatch.providers.batches import api_of

        async with api_of(self._endpoint()) as api:
            await api.cancel(batch)

    def listed_models(self) -> list[str] | None:
        """What its server offers. None for a provider that only litellm knows."""
        from slicewatch.providers.catalogue import list_models

        if self._named is None:
            return None
        key, kind = self._key()[0], "openai-compatible" if self._direct else self._named.kind
        address = self._address or self._named.address
        saved_key = (lambda: key) if key else None
        return list_models(replace(self._named, kind=kind, address=address, saved_key=saved_key))

    def weights_digest(self) -> str | None:
        if not self._route.startswith("ollama"):
            return None
        from slicewatch.providers.catalogue import ollama_digest

        return ollama_digest(self._address or KINDS["ollama"].address, self.model, self._key()[0])

    def turn(self) -> AbstractAsyncContextManager[None]:
        return self._throttle.turn() if self._throttle and not self.is_batched else super().turn()

    def competes_with(self, other: "ModelTarget | None") -> bool:
        """Whether its calls could slow the other's. Ollama's work slows whatever runs beside it."""
        is_same = other and (self._address, self.model) == (other._address, other.model)
        return self._route == "ollama" or bool(is_same and self._direct)

    def _endpoint(self) -> Endpoint:
        key, key_advice = self._key()
        return Endpoint(
            provider=self._route,
            model=self.model,
            address=self._address,
            settings=self._settings,
            key=key and sendable(key),
            key_advice=key_advice,
            price=self.price,
            tools=self._tools,
            has_own_price=self._spec.price is not None,
        )

    def _key(self) -> tuple[str | None, str]:
        """The key to send, and what to say if it is refused."""
        spec, named = self._spec, self._named
        if key := key_in(spec.api_key_env):
            return key, f"Check the key in {spec.api_key_env}."
        if self._saved and self._saved.saved_key:
            return (
                self._saved.saved_key(),
                f'Check the key saved for "{self._saved.name}" in Settings.',
            )
        # OpenAI's own key is not sent to a self-hosted server unless the target names it.
        takes_key = (
            named is not None and named.defaults.key_variable is not None and not self._direct
        )
        variable = spec.api_key_env or (named.key_variable if named and takes_key else None)
        if key := key_in(variable):
            return key, f"Check the key in {variable}."
        if variable or takes_key:
            unset = f", but {variable} is not set. Set it, or save" if variable else ". Save"
            raise InputError(f"{spec.model} needs a key{unset} one in Settings.")
        return None, (
            "No key was sent. Save one in Settings, or name its variable with api_key_env."
            if named
            else f"Check the credentials for {self.provider} in the environment"
            + ": AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID" * (self.provider == "bedrock")
            + "."
        )


def _format_of(written: str | dict[str, Any], folder: Path) -> dict[str, Any]:
    schema: Any = written
    if isinstance(written, str):
        schema = json.loads(json.dumps(parse_json(written, read_text(folder / written))))
    if not isinstance(schema, dict):
        raise InputError(f'{written} is no JSON Schema. Write one such as {{"type": "object"}}.')
    inner = {"name": "answer", "strict": _is_closed(schema), "schema": schema}
    return {"type": "json_schema", "json_schema": inner}


def _is_closed(schema: Any) -> bool:
    """OpenAI's strict mode refuses an object that has an optional or an unnamed field."""
    if not isinstance(schema, dict):
        return not isinstance(schema, list) or all(map(_is_closed, schema))
    is_open = schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or {*schema.get("required", ())} != {*schema.get("properties", ())}
    )
    return not is_open and all(map(_is_closed, schema.values()))
