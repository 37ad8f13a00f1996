"""Tool definitions, in whichever provider's format they are written."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from slicewatch.disk.tables.json_rows import parse_json
from slicewatch.disk.text import read_text
from slicewatch.model import limits
from slicewatch.model.errors import InputError

#: A JSON file's path, or its content.
Written = str | list[dict[str, JsonValue]]
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_EXAMPLE = '[{"name": "refund", "description": "…", "parameters": {"type": "object"}}]'


def read_tools(written: Written, folder: Path) -> list[dict[str, Any]]:
    """Each with its name, description and parameters."""
    source = str(folder / written) if isinstance(written, str) else "tools"
    found = parse_json(source, read_text(Path(source))) if isinstance(written, str) else written
    found = json.loads(json.dumps(found))  # numbers as they are, not as they were written
    found = found.get("tools") if isinstance(found, dict) else found
    if not isinstance(found, list) or not 0 < len(found) <= limits.TOOLS:
        raise InputError(f"{source}: write a list of 1 to {limits.TOOLS} tools, as {_EXAMPLE}.")
    tools: dict[str, dict[str, Any]] = {}
    for number, each in enumerate(_unwrapped(found), start=1):
        if not isinstance(each, dict) or not isinstance(name := each.get("name"), str) or not name:
            raise InputError(f'{source}: tool {number} has no "name". Write it as {_EXAMPLE}.')
        if name in tools:
            raise InputError(f'{source}: two tools are named "{name}". Rename or remove one.')
        schema = next(
            filter(None, map(each.get, _SCHEMA_KEYS)), {"type": "object", "properties": {}}
        )
        if not isinstance(schema, dict):
            raise InputError(f'{source}: the parameters of "{name}" are no JSON Schema. Mend them.')
        kept = {key: each[key] for key in ("description", "strict") if key in each}
        tools[name] = {"name": name, **kept, "parameters": schema}
    return list(tools.values())


def _unwrapped(listed: list[Any]) -> Iterator[Any]:
    for each in listed:
        inner = each if isinstance(each, dict) else {}
        declared = inner.get("functionDeclarations") or inner.get("function_declarations")
        yield from declared if isinstance(declared, list) else [inner.get("function", each)]
