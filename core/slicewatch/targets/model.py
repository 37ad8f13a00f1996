"""A chat model as the target."""

import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, field_validator

from slicewatch.errors import InputError
from slicewatch.spec import Spec
from slicewatch.targets.base import Call, Target, TargetSpec
from slicewatch.targets.chat import Endpoint

_USUAL_KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
}
_SET_ELSEWHERE = {"model", "messages", "stream", "n", "temperature", "api_key", "api_base"}


def _check_address(address: str) -> str:
    parts = urlsplit(address.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a full address, such as http://127.0.0.1:8000/v1.")
    if parts.username or parts.password or parts.query:
        raise ValueError("an address holds no key or query. Name the key with api_key_env.")
    return parts.geturl().rstrip("/")


Address = Annotated[str, AfterValidator(_check_address)]


class Price(Spec):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class ModelSpec(TargetSpec):
    params: dict[str, JsonValue] = Field(default_factory=dict)
    price: Price | None = None
    seed: int | None = None
    top_p: float | None = Field(None, gt=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    api_key_env: str | None = None
    api_base: Address | None = None
    model: str

    @field_validator("model")
    @classmethod
    def _has_provider(cls, model: str) -> str:
        provider, _, name = model.partition("/")
        if not provider or not name:
            raise ValueError(f'put the provider first, as in "openai/{model}" or "ollama/{model}".')
        return model

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        # The value is not repeated in the message, since it may be a key pasted by mistake.
        if name is not None and not (name.isidentifier() and name.isascii()):
            raise ValueError("write the name of an environment variable, never the key itself.")
        return name

    @field_validator("params")
    @classmethod
    def _are_sampling_settings(cls, params: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(_SET_ELSEWHERE & params.keys()):
            raise ValueError(f'"{taken[0]}" is not a free parameter. Remove it from params.')
        return params

    def open(self, folder: Path) -> Target:
        return ModelTarget(self)


class ModelTarget(Target):
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self.provider, _, self.model = spec.model.partition("/")
        self._direct = self.provider == "openai" and spec.api_base is not None
        named = spec.model_dump(include={"temperature", "max_tokens", "top_p", "seed"})
        self._settings = spec.params | {k: value for k, value in named.items() if value is not None}
        self.identity = {
            "kind": "model",
            "model": spec.model,
            "endpoint": spec.api_base,
            "settings": self._settings,
        }

    def check(self, cases: Sequence[str]) -> None:
        endpoint = self._endpoint()
        if not self._direct:
            from slicewatch.targets import through_litellm

            through_litellm.check(endpoint)

    def connect(self) -> AbstractAsyncContextManager[Call]:
        if self._direct:
            from slicewatch.targets import openai_compatible

            return openai_compatible.connect(self._endpoint())
        from slicewatch.targets import through_litellm

        return through_litellm.connect(self._endpoint())

    def _endpoint(self) -> Endpoint:
        spec = self._spec
        # OpenAI's own key is not sent to a self-hosted server unless the target names it.
        usual = None if self._direct else _USUAL_KEY_VARIABLES.get(self.provider)
        variable = spec.api_key_env or usual
        key = os.environ.get(variable, "").strip() if variable else None
        if variable and not key:
            raise InputError(f"{spec.model} needs a key, but {variable} is not set. Set it.")
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(f"The key in {variable} holds a line break or accent. Set it again.")
        return Endpoint(
            provider=self.provider,
            model=self.model,
            address=spec.api_base,
            settings=self._settings,
            key=key,
            key_advice=(
                f"Check the key in {variable}."
                if variable
                else "No key was sent: name the variable that holds one with api_key_env."
            ),
            price=(spec.price.input, spec.price.output) if spec.price else None,
        )
