"""The judges that a store knows, by name and version."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slicewatch.errors import InputError
from slicewatch.hashing import digest
from slicewatch.runs.sources import SuiteSource, stored_suite
from slicewatch.scoring.judge import SIMILARITY, BoundJudge
from slicewatch.scoring.judge_spec import NLI, JudgeSpec
from slicewatch.spec import checked
from slicewatch.store import judges, providers, suites
from slicewatch.store.database import Store
from slicewatch.targets.providers import Site


@dataclass(frozen=True)
class JudgeVersion:
    name: str
    #: Counts a name's different versions, from 1.
    number: int
    sha: str
    spec: JudgeSpec
    folder: Path
    editable: bool = False

    @property
    def label(self) -> str:
        return f"{self.name}@{self.number}"

    def site(self, store: Store) -> Site:
        return providers.site(store, self.folder)

    def scorer(self) -> BoundJudge:
        return BoundJudge(
            name=self.name, spec=self.spec, sha=self.sha, threshold=self.spec.pass_mark
        )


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
    built_in = JudgeVersion("nli", 1, NLI.sha(Site(Path())), NLI, Path())
    return {"nli": [built_in]} | {name: list(each.values()) for name, each in found.items()}


def find(store: Store, label: str, source: SuiteSource | None = None) -> JudgeVersion | None:
    """`label` is NAME or NAME@NUMBER. A name means the judge as its suite defines it now."""
    defining = [source] if source else _suites_defining(store, label)
    specs = {
        spec.sha(each.site): (spec, each.site)
        for each in defining
        if (spec := _callable_judges(each).get(label))
    }
    if len(specs) > 1:
        raise InputError(f'Several suites have a judge "{label}". Name one of them with --suite.')
    for spec, site in specs.values():
        _register(store, label, spec, site, "suite")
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
    site = version.site(store)
    if version.spec.sha(site) == version.sha:
        return version
    if number:
        raise InputError(
            f"The code or the address behind {label} has changed, so it can't be called."
        )
    _register(store, version.name, version.spec, site, "edit" if version.editable else "suite")
    return versions(store)[version.name][-1]


def read_suites(store: Store) -> None:
    """Takes in the versions that suites have gained, so that they are listed before any run."""
    known = {(row.name, row.sha) for row in judges.versions(store)}
    for source in _suites_defining(store):
        for name, spec in _callable_judges(source).items():
            if (name, spec.sha(source.site)) not in known:
                _register(store, name, spec, source.site, "suite")


def _suites_defining(store: Store, judge: str | None = None) -> list[SuiteSource]:
    stored = {name: suites.current(store, name).definition.judges for name in suites.names(store)}
    return [
        stored_suite(store, name)
        for name, defined in stored.items()
        if (judge in defined if judge else defined)
    ]


def _callable_judges(source: SuiteSource) -> dict[str, JudgeSpec]:
    """A judge that borrows the run's model has no version until a run gives it one."""
    defined = source.suite.definition.judges
    return {name: spec for name, spec in defined.items() if spec.model or spec.python}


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
    _register(store, name, checked(JudgeSpec, **settings), providers.site(store, Path()), "edit")
    return versions(store)[name][-1]


def _register(store: Store, name: str, spec: JudgeSpec, site: Site, origin: str) -> None:
    if spec.model is None and spec.python is None:
        raise InputError(f'The judge "{name}" has no model. Give it one, as PROVIDER/MODEL.')
    judges.register(store, name, spec, spec.sha(site), site.folder, origin)


def recorded_sha(name: str) -> str:
    return digest({"recorded": name.lower()})
