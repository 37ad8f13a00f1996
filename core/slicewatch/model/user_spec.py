"""The `user` section of a suite: who takes the user's part after the first turn."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from slicewatch._util.texts import split_texts, variables_in
from slicewatch.model import transcript
from slicewatch.model.defaults import STORAGE
from slicewatch.model.environment import Address, KeyVariable
from slicewatch.model.spec import Spec
from slicewatch.model.target import Params, Price, Reference


class UserSpec(Spec):
    #: The column that holds each case's turns.
    script: str | None = None
    python: Reference | None = None
    model: str | None = None
    goal: str | None = Field(None, min_length=1, max_length=20_000)
    #: Of a simulated user. A script is played to its end.
    max_turns: int = Field(STORAGE["UserSpec"]["max_turns"], ge=1, le=100)
    api_base: Address | None = None
    api_key_env: KeyVariable | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1)
    price: Price | None = None
    params: Params = Field(default_factory=dict)
    timeout: float = Field(STORAGE["UserSpec"]["timeout"], gt=0)
    retries: int = Field(STORAGE["UserSpec"]["retries"], ge=0, le=10)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(map(bool, (self.script, self.python, self.model))) != 1:
            raise ValueError('a user has exactly one of "model", "python" and "script".')
        if self.model and "/" not in self.model:
            raise ValueError(f'put the provider first, as in "ollama/{self.model}".')
        return self

    @property
    def goal_template(self) -> str:
        return self.goal or "{{goal}}" * bool(self.model)

    def variables(self) -> list[str]:
        return variables_in(self.goal_template)

    def script_of(self, variables: Mapping[str, str]) -> list[str]:
        """Raises ValueError. A list of messages gives its user's turns."""
        cell = variables.get(self.script or "", "")
        texts = split_texts(cell)
        turns = (
            transcript.parse(cell) if texts == (cell,) and cell.lstrip().startswith("[") else None
        )
        return [transcript.words_of(t) for t in turns if t["role"] == "user"] if turns else [*texts]
