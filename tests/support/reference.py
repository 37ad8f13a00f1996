"""Writes docs/commands.md from the command line's own help. `make docs` runs it."""

from typer.main import get_command

from slicewatch.frontends.cli.main import app

INTRODUCTION = """# Commands

Generated from `--help` by `make docs`. Options follow the command. [Scripting](scripting.md) has
the exit statuses and JSON fields.
"""


def sections(command, name, parent=None):
    context = command.context_class(command, info_name=name, parent=parent, terminal_width=96)
    if children := getattr(command, "commands", None):
        for child_name, child in children.items():
            yield from sections(child, child_name, context)
    else:
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"


def reference():
    return "\n".join([INTRODUCTION, *sections(get_command(app), "slicewatch")])


if __name__ == "__main__":
    print(reference(), end="")
