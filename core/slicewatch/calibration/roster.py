"""The judges that a store knows, by name and version."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slicewatch.calibration import audit_set
from slicewatch.calibration.trust import Trust, trust_in
from slicewatch.errors import InputError
from slicewatch.hashing import digest
from slicewatch.runs.sources import SuiteSource
from slicewatch.scoring.judge import SIMILARITY, BoundJudge
from slicewatch.scoring.judge_spec import NLI, JudgeSpec
from slicewatch.spec import checked
from slicewatch.store import audits, judges, providers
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
    """`label` is NAME or NAME@NUMBER. With `source`, a name means that suite's judge."""
    if source and label in source.suite.definition.judges:
        source.save(store)
        _register(store, label, source.suite.definition.judges[label], source.site, "suite")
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


@dataclass(frozen=True)
class JudgeStanding:
    name: str
    #: None for a judge that exists only as recorded scores.
    version: JudgeVersion | None
    sha: str
    trust: Trust
    is_current: bool

    @property
    def label(self) -> str:
        return self.version.label if self.version else self.name

    @property
    def model(self) -> str:
        return (
            str(self.version.spec.python or self.version.spec.model) if self.version else "recorded"
        )

    def to_dict(self) -> dict[str, Any]:
        basis = self.trust.basis
        return {
            "judge": self.name,
            "version": self.version and self.version.number,
            "current": self.is_current,
            "sha": self.sha,
            "model": self.model,
            "state": self.trust.state,
            "calibration": basis and basis.calibration,
            "noise_floor": basis and basis.noise_floor,
        }


def standings(store: Store) -> list[JudgeStanding]:
    """Every version of every judge, newest first, and the built-in one last."""
    known = versions(store)
    called = [
        JudgeStanding(name, each, each.sha, trust_in(store, each.sha), each is history[-1])
        for name, history in sorted(known.items(), key=lambda item: (item[0] == "nli", item[0]))
        for each in reversed(history)
    ]
    sheets = (audit_set.load_sheet(store, row.sheet) for row in audits.every(store))
    columns = {name for sheet in sheets for name in sheet.items[0].recorded}
    recorded = [
        JudgeStanding(name, None, recorded_sha(name), trust_in(store, recorded_sha(name)), True)
        for name in sorted(columns - {name.lower() for name in known})
    ]
    return [*recorded, *called]


def recorded_sha(name: str) -> str:
    return digest({"recorded": name.lower()})
