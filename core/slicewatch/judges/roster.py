"""The judges that a store knows, by name and version."""

import re
from pathlib import Path
from typing import Any

from slicewatch.model.actor import reads, writes
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.judge import NLI, JudgeSpec
from slicewatch.model.judge_standing import JudgeVersion
from slicewatch.model.messages import warn
from slicewatch.model.spec import checked
from slicewatch.runs.plan import SuiteSource
from slicewatch.scorers.judge import SIMILARITY, sha_of
from slicewatch.store import judges, providers, suites
from slicewatch.store.database import Store
from slicewatch.suites.sources import stored_suite


def versions(store: Store) -> dict[str, list[JudgeVersion]]:
    """Each name's versions, the current one last."""
    numbers: dict[str, dict[str, int]] = {}
    found: dict[str, dict[str, JudgeVersion]] = {}
    for row in judges.versions(store):
        known = numbers.setdefault(row.name, {})
        number = known.setdefault(row.sha, len(known) + 1)
        earlier = found.setdefault(row.name, {}).pop(row.sha, None)
        editable = row.origin == "edit" or bool(earlier and earlier.editable)
        spec = JudgeSpec.model_validate(row.spec)
        found[row.name][row.sha] = JudgeVersion(
            row.name, number, row.sha, spec, Path(row.folder), editable
        )
    built_in = JudgeVersion("nli", 1, sha_of(NLI, Environment(Path())), NLI, Path())
    return {"nli": [built_in]} | {name: list(each.values()) for name, each in found.items()}


def find(store: Store, label: str, source: SuiteSource | None = None) -> JudgeVersion | None:
    """`label` is NAME or NAME@NUMBER. A name means the judge as its suite defines it now."""
    defining = [source] if source else _suites_defining(store, label)
    specs = {
        sha_of(spec, each.env): (spec, each.env)
        for each in defining
        if (spec := _callable_judges(each).get(label))
    }
    if len(specs) > 1:
        raise InputError(
            f'Several suites have a judge "{label}". Name one of them.',
            remedy("give", option="suite"),
        )
    for spec, env in specs.values():
        _register(store, label, spec, env, "suite")
    name, _, number = label.partition("@")
    known = next(
        (each for key, each in versions(store).items() if key.lower() == name.lower()), None
    )
    if known is None:
        return None
    chosen = [each for each in known if str(each.number) == number] if number else known
    if not chosen:
        raise InputError(f'"{name}" has no version {number}. Choose from 1 to {len(known)}.')
    version = chosen[-1]
    # Its code or its provider's address may have changed since it was stored.
    env = providers.env(store, version.folder)
    if sha_of(version.spec, env) == version.sha:
        return version
    if number:
        raise InputError(
            f"The code or the address behind {label} has changed, so it can't be called."
        )
    _register(store, version.name, version.spec, env, "edit" if version.editable else "suite")
    return versions(store)[version.name][-1]


@reads
def read_suites(store: Store) -> None:
    """Takes in the versions that suites have gained, so that they are listed before any run."""
    for name, flaw in judges.unreadable(store).items():
        warn("judge_unreadable", judge=name, cause=flaw)
    known = {(row.name, row.sha) for row in judges.versions(store)}
    for source in _suites_defining(store):
        for name, spec in _callable_judges(source).items():
            if (name, sha_of(spec, source.env)) not in known:
                _register(store, name, spec, source.env, "suite")


def _suites_defining(store: Store, judge: str | None = None) -> list[SuiteSource]:
    stored = {suite.name: suite.definition.judges for suite in suites.readable(store)}
    return [
        stored_suite(store, name)
        for name, defined in stored.items()
        if (judge in defined if judge else defined)
    ]


def _callable_judges(source: SuiteSource) -> dict[str, JudgeSpec]:
    """A judge that borrows the run's model has no version until a run gives it one."""
    defined = source.suite.definition.judges
    return {name: spec for name, spec in defined.items() if spec.model or spec.python}


@writes
def save_judge(store: Store, name: str, settings: dict[str, Any]) -> JudgeVersion:
    """A judge that any suite can name. It has no code, address or key of its own."""
    if not re.fullmatch(r"\w[\w.-]{0,59}", name) or name.lower() in ("nli", SIMILARITY):
        raise InputError(
            f"Name the judge with up to 60 letters, digits or hyphens; not nli or {SIMILARITY}."
        )
    if any(settings.get(key) for key in ("python", "api_base", "api_key_env")):
        raise InputError(
            "A python judge, an api_base and an api_key_env can be set only in a suite file."
        )
    name = next((each for each in versions(store) if each.lower() == name.lower()), name)
    _register(store, name, checked(JudgeSpec, **settings), providers.env(store, Path()), "edit")
    return versions(store)[name][-1]


def _register(store: Store, name: str, spec: JudgeSpec, env: Environment, origin: str) -> None:
    if spec.model is None and spec.python is None:
        raise InputError(f'The judge "{name}" has no model. Give it one, as PROVIDER/MODEL.')
    judges.register(store, name, spec, sha_of(spec, env), env.folder, origin)


def recorded_sha(name: str) -> str:
    return digest({"recorded": name.lower()})
