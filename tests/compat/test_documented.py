"""Every name that the last release's user docs show still works."""

import asyncio
import inspect
import re
from zipfile import ZipFile

import slicewatch
from tests.compat.save import LAST_RELEASE
from tests.compat.story import Story
from tests.support.front_ends import command_line, http_client, mcp_server


def page(name):
    with ZipFile(LAST_RELEASE) as saved:
        return saved.read(f"docs/{name}").decode()


def table(text, header):
    """Its rows, each as the code spans of its two columns."""
    lines = text.partition(f"| {header} |")[2].partition("\n\n")[0].splitlines()[2:]
    assert lines
    return [[re.findall("`(.+?)`", cell) for cell in line.split(" | ")[:2]] for line in lines]


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *keys_in(list(value.values()))}
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_its_commands_take_its_options_and_need_no_others():
    sections = page("commands.md").split("\n## slicewatch ")[1:]
    assert len(sections) > 90
    for name, _, text in (section.partition("\n") for section in sections):
        command = command_line()
        for word in name.split():
            command = command.commands[word]
        spellings = {word for each in command.params for word in (*each.opts, *each.secondary_opts)}
        shown = re.findall(
            r"(?m)(?:^  |, | / )(--?[a-z][\w-]*)(?=[ ,])", text.partition("Options:")[2]
        )
        assert set(shown) - spellings == {"--help"}, name
        needed = text.count("[required]") + (name == "backup")  # it needed its FILE, unmarked
        assert sum(each.required for each in command.params) <= needed, name


def test_its_json_fields_are_given():
    story = Story()
    story.tell()
    story.erase()
    for commands, fields in table(page("scripting.md"), "command"):
        starts = tuple(re.sub(r" (RELEASE|--.*)", "", each) for each in commands)
        given = keys_in([reply for said, reply in story.replies.items() if said.startswith(starts)])
        named = {
            field.removesuffix("[]") for field in fields if field != "gate"
        }  # that is a command
        assert named - given == set(), commands


def test_its_python_methods_take_its_arguments():
    calls = [
        call for calls, _ in table(page("scripting.md"), "`Workspace` method") for call in calls
    ]
    assert len(calls) > 15
    for method, _, arguments in (call.partition("(") for call in calls):
        taken = inspect.signature(getattr(slicewatch.Workspace, method)).parameters
        assert set(re.findall(r"\w+", arguments)) - {"or"} <= set(taken), method
    for name in ("Cell", "InputError", "Progress", "Release", "Run", "RunStopped", "Sample"):
        assert getattr(slicewatch, name).__name__ == name


def test_its_routes_and_tools_are_served():
    paths = http_client().get("/openapi.json").json()["paths"]
    for shown in (each for routes, _ in table(page("api.md"), "under `/v1`") for each in routes):
        path = shown.rpartition(" ")[2].partition("?")[0]
        assert any(each.endswith(path) for each in paths), shown
    tools = {tool.name for tool in asyncio.run(mcp_server().list_tools())}
    assert {name for names, _ in table(page("api.md"), "tool") for name in names} <= tools
