"""A prompt: one or more messages with `{{variables}}`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from slicewatch._util.texts import fill, unify_line_ends, variables_in
from slicewatch.model.hashing import Version
from slicewatch.model.target import Message
from slicewatch.model.transcript import Turn, text_of

_ROLE = r"\[(system|developer|user|assistant)\]"
_ROLE_LINE = re.compile(rf"(?i)(?:\A\s*|\n\n?){_ROLE}[ \t]*\n")


@dataclass(frozen=True)
class Prompt:
    messages: tuple[Message, ...]

    @cached_property
    def variables(self) -> list[str]:
        return variables_in("\n".join(message.content for message in self.messages))

    @cached_property
    def version(self) -> Version:
        return Version.of([message.document() for message in self.messages])

    @property
    def text(self) -> str:
        return as_text(as_written([message.document() for message in self.messages]))

    @property
    def stray_role(self) -> str | None:
        """A role that starts a line inside a message, where it is mere text."""
        found = (re.search(rf"(?im)^\s*({_ROLE})", each.content) for each in self.messages)
        return next((each[1] for each in found if each), None)

    def render(self, values: Mapping[str, str]) -> list[dict[str, str]]:
        return [
            {"role": each.role, "content": fill(each.content, values)} for each in self.messages
        ]


def as_written(messages: list[Turn]) -> str | list[Turn]:
    """A lone user message as plain text, as in a suite file."""
    lone = len(messages) == 1 and messages[0]["role"] == "user"
    text = messages[0]["content"] if lone else None
    return text if isinstance(text, str) else messages


def from_text(text: str) -> str | list[dict[str, str]]:
    """Undoes `as_text`. Only a text that starts with a line such as [system] has roles."""
    first, *parts = _ROLE_LINE.split(unify_line_ends(text))
    if first or not parts:
        return unify_line_ends(text)
    return [
        {"role": role.lower(), "content": content}
        for role, content in zip(parts[::2], parts[1::2], strict=True)
    ]


def as_text(prompt: str | list[Turn]) -> str:
    if isinstance(prompt, str):
        return prompt
    return "\n\n".join(f"[{message['role']}]\n{text_of(message)}" for message in prompt)
