"""A prompt: one or more messages with `{{variables}}`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from slicewatch.hashing import Version
from slicewatch.targets.base import Message
from slicewatch.templates import fill, variables_in


@dataclass(frozen=True)
class Prompt:
    messages: tuple[Message, ...]

    @cached_property
    def variables(self) -> list[str]:
        return variables_in("\n".join(message.content for message in self.messages))

    @cached_property
    def version(self) -> Version:
        return Version.of([message.document() for message in self.messages])

    def render(self, values: Mapping[str, str]) -> list[dict[str, str]]:
        return [
            {"role": each.role, "content": fill(each.content, values)} for each in self.messages
        ]


def as_written(messages: list[dict[str, str]]) -> str | list[dict[str, str]]:
    """A lone user message as plain text, as in a suite file."""
    lone = len(messages) == 1 and messages[0]["role"] == "user"
    return messages[0]["content"] if lone else messages


def as_text(prompt: str | list[dict[str, str]]) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in prompt)
