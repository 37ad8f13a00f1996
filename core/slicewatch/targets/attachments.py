"""Gives each kind of target a case's images and PDFs in the form that it takes."""

import base64
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from slicewatch.disk import attachments
from slicewatch.model.attachments import MARK, PDF, Attachment, attachments_in
from slicewatch.model.environment import Environment
from slicewatch.model.target import Call, Reply, Request, TargetSpec
from slicewatch.providers.failures import CallFailed
from slicewatch.targets.http import HttpSpec


def content_of(attachment: Attachment, env: Environment) -> bytes | None:
    return env.stored_file(attachment.sha) or attachments.content_of(attachment.sha)


def part_of(media_type: str, url: str) -> dict[str, Any]:
    """In OpenAI's format, from which litellm makes the other providers'."""
    if media_type == PDF:
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


class Attachments(ExitStack):
    def __init__(self, env: Environment) -> None:
        super().__init__()
        self._env = env

    def given_to(self, call: Call, spec: TargetSpec) -> Call:
        """A model gets parts of a message, an HTTP app data URLs, and a function paths."""

        async def with_files(request: Request) -> Reply:
            if spec.takes_messages:
                return await call(self.sent_with(request))
            written = self._url if isinstance(spec, HttpSpec) else self._path
            said = [{**t, "content": _each(t.get("content"), written)} for t in request.messages]
            values = {name: _each(value, written) for name, value in request.variables.items()}
            return await call(replace(request, variables=values, messages=said))

        return with_files

    def sent_with(self, request: Request) -> Request:
        return replace(request, messages=list(map(self._in_parts, request.messages)))

    def as_paths(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {name: _each(value, self._path) for name, value in variables.items()}

    def _in_parts(self, turn: Mapping[str, Any]) -> Mapping[str, Any]:
        content = turn.get("content")
        given = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
        if turn["role"] != "user" or not attachments_in(str(p.get("text")) for p in given):
            return turn
        return {**turn, "content": [part for each in given for part in self._split(each)]}

    def _split(self, part: dict[str, Any]) -> list[dict[str, Any]]:
        if part["type"] != "text":
            return [part]
        first, *rest = MARK.split(part["text"])
        parts = [{"type": "text", "text": first}]
        for kind, sha, text in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            parts += [
                part_of(kind, self._url(Attachment(kind, sha))),
                {"type": "text", "text": text},
            ]
        return [each for each in parts if each.get("text", "a file").strip()]

    def _content(self, attachment: Attachment) -> bytes:
        if (content := content_of(attachment, self._env)) is None:
            raise CallFailed(f"The {attachment.noun} {attachment.file_name} is not in this store.")
        return content

    def _url(self, attachment: Attachment) -> str:
        encoded = base64.b64encode(self._content(attachment)).decode()
        return f"data:{attachment.media_type};base64,{encoded}"

    def _path(self, attachment: Attachment) -> str:
        if not (path := self._folder / attachment.file_name).exists():
            path.write_bytes(self._content(attachment))
        return str(path)

    @cached_property
    def _folder(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory(prefix="slicewatch-")))


def _each(text: Any, written: Callable[[Attachment], str]) -> Any:
    if not isinstance(text, str):
        return text
    return MARK.sub(lambda found: written(Attachment(*found.groups())), text)
