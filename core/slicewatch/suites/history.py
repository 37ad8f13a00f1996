"""How a stored suite stands to its file: earlier prompts, and edits that were dropped."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby

from slicewatch.model.actor import reads, writes
from slicewatch.model.errors import InputError
from slicewatch.model.target import as_text, as_written
from slicewatch.store import suites, versions
from slicewatch.store.database import Store
from slicewatch.suites.editing import set_prompt


@dataclass(frozen=True)
class PromptVersion:
    number: int
    sha: str
    text: str
    origin: str
    created_at: datetime


@reads
def prompt_history(store: Store, name: str) -> list[PromptVersion]:
    """Newest first."""
    changes = [
        next(same) for _, same in groupby(suites.revisions(store, name), lambda row: row.prompt)
    ]
    prompts = versions.documents(store, {row.prompt for row in changes})
    return [
        PromptVersion(
            number, row.prompt, as_text(as_written(prompts[row.prompt])), row.origin, row.created_at
        )
        for number, row in enumerate(changes, start=1)
    ][::-1]


@writes
def restore_prompt(store: Store, name: str, number: int) -> None:
    """The old prompt becomes the newest version, so that the history loses nothing."""
    history = {version.number: version for version in prompt_history(store, name)}
    if number not in history:
        raise InputError(
            f'"{name}" has no prompt version {number}. Choose from 1 to {len(history)}.'
        )
    set_prompt(store, name, history[number].text)


@reads
def file_left_behind(store: Store, name: str) -> str | None:
    """The suite's file, if the stored suite has edits that are not in it."""
    row = suites.get(store, name)
    if row.version == row.file_version:
        return None
    unarchived = replace(suites.load(store, row.version), archived=())  # a file has no archive
    return row.path if unarchived.version.sha != row.file_version else None


@writes
def follow_file(store: Store, name: str) -> None:
    """Goes back to what the file held. The edited version stays in the store."""
    file_version = suites.get(store, name).file_version
    if file_version is None:
        raise InputError(f'"{name}" was never read from a file.')
    suites.edit(store, name, lambda _: suites.load(store, file_version))


@reads
def dropped_edits(store: Store, name: str) -> str | None:
    """The edited version that was just given up for the file."""
    row, steps = suites.get(store, name), suites.revisions(store, name)
    went_back = row.version == row.file_version and steps[-1].origin == "edit"
    edited = [step.version for step in steps if step.origin == "edit"]
    return edited[-2] if went_back and len(edited) > 1 else None


@writes
def bring_edits_back(store: Store, name: str) -> None:
    version = dropped_edits(store, name)
    if version is None:
        raise InputError(f'"{name}" has no dropped edits to bring back.')
    suites.edit(store, name, lambda _: suites.load(store, version))
