"""All that a program can lean on, as facts of one line each.

A release's facts must stay true. A line that starts with "needs" is a demand on the caller, so
those may only go.
"""

import asyncio
import dataclasses
import inspect
import re

import slicewatch
from tests.support.front_ends import command_line, http_client, mcp_server

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "text", list: "list"}
#: Keys that are data, and no names of fields.
_MADE_UP = re.compile(r"[0-9a-f]{10}|^c?\d+$")


def facts(replies):
    found = {*_commands(command_line(), "slicewatch"), *_routes(), *_tools(), *_python()}
    for source, reply in replies.items():
        found.update(_fields(reply, f"json {source}: "))
    return found


def _commands(command, name):
    yield f"command {name}"
    for child, each in getattr(command, "commands", {}).items():
        yield from _commands(each, f"{name} {child}")
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        spellings = [*each.opts, *each.secondary_opts]
        for word in [f"argument {arguments.index(each)}"] if each in arguments else spellings:
            takes = "no value" if getattr(each, "is_flag", False) else "a value"
            yield f"command {name}: {word} takes {takes}"
            if each.nargs == -1 or each.multiple:
                yield f"command {name}: {word} may be repeated"
            if each.default not in (None, ""):
                yield f"command {name}: {word} is {each.default!r} by default"
            if each.required:
                yield f"needs command {name}: {word}"


def _routes():
    document = http_client("surface").get("/openapi.json").json()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            name = f"route {method.upper()} {path}"
            yield name
            yield from (f"{name}: answers {status}" for status in route["responses"])
            for each in route.get("parameters", ()):
                yield f"{name}: takes {each['name']} in the {each['in']}"
                yield from [f"needs {name}: {each['name']}"] * each.get("required", False)
            for media, body in route.get("requestBody", {}).get("content", {}).items():
                yield f"{name}: takes {media}"
                named = body.get("schema", {}).get("$ref", "").rpartition("/")[2]
                yield from _takes(name, document["components"]["schemas"].get(named, {}))


def _tools():
    for tool in asyncio.run(mcp_server().list_tools()):
        yield f"tool {tool.name}"
        yield from _takes(f"tool {tool.name}", tool.input_schema)


def _takes(name, schema):
    yield from (f"{name}: takes {field}" for field in schema.get("properties", ()))
    yield from (f"needs {name}: {field}" for field in schema.get("required", ()))


def _python():
    for name in slicewatch.__all__:
        value = getattr(slicewatch, name)
        yield f"python {name}"
        bases = (base.__name__ for base in getattr(value, "__mro__", ())[1:])
        yield from (f"python {name}: is a {base}" for base in bases if base in slicewatch.__all__)
        if dataclasses.is_dataclass(value):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(value))
        for member, each in inspect.getmembers(value):
            if member == "__init__" and inspect.isfunction(each):
                yield from _parameters(f"python {name}", each)
            elif not member.startswith("_") and not hasattr(Exception, member):
                yield f"python {name}.{member}"
                if inspect.isfunction(each):
                    yield from _parameters(f"python {name}.{member}", each)


def _parameters(name, function):
    for at, each in enumerate(list(inspect.signature(function).parameters.values())[1:]):
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            yield f"{name}: takes {each.name} by name"
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name}: takes {each.name} at position {at}"
        if each.default is not each.empty:
            yield f"{name}: {each.name} is {each.default!r} by default"
        elif each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"needs {name}: {each.name}"


def _fields(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            if not _MADE_UP.search(key):
                yield f"{path}.{key}"
                yield from _fields(inner, f"{path}.{key}")
    elif value is not None:
        yield f"{path} is {_JSON_TYPES[type(value)]}"
        for inner in value if isinstance(value, list) else ():
            yield from _fields(inner, f"{path}[]")
