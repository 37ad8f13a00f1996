"""The judges that a store knows, by name and version, and whether each may decide now."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from slicewatch.clock import now
from slicewatch.judges import audit_set
from slicewatch.judges.audit_set import Item
from slicewatch.judges.calibration import Calibration
from slicewatch.model.actor import reads, writes
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.judge import BUILT_IN_RUBRICS, NLI, JudgeSpec, JudgeState, rubric_text
from slicewatch.model.messages import warn
from slicewatch.model.phrases import suggest
from slicewatch.model.run import OnProgress, Progress
from slicewatch.model.spec import checked
from slicewatch.runs.plan import SuiteSource
from slicewatch.scorers.judge import SIMILARITY, sha_of
from slicewatch.store import audit_sets, judges, providers, suites
from slicewatch.store.database import Store
from slicewatch.suites import editing
from slicewatch.suites.sources import stored_suite

#: A week, and a day's grace for a weekly calibration that comes late.
TRUST_LASTS = timedelta(days=8)
_SHORTEST_TELLING_LINE = 20
_CALIBRATION = TypeAdapter(Calibration)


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


@dataclass(frozen=True)
class Trust:
    state: JudgeState
    #: The calibration that the state rests on. An undecided one changes nothing.
    basis: Calibration | None = None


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


def reported(
    items: Sequence[Item], size: int, judge: JudgeVersion, on_progress: OnProgress | None
) -> Iterator[Sequence[Item]]:
    """In batches. It reports after the last one too, since that is where a cancel is seen."""
    for done in (*range(0, len(items), size), len(items)):
        if on_progress:
            on_progress(Progress.of_task("calibrating", judge.label, done, len(items)))
        yield items[done : done + size]


def calibration_from(document: Mapping[str, Any]) -> Calibration:
    return _CALIBRATION.validate_python(document)


def trust_in(store: Store, sha: str, dimension: str | None = None) -> Trust:
    """Agreement on one dimension says nothing of another. Without one, the latest counts."""
    for row in judges.calibrations(store, sha=sha):
        if row.state != "undecided" and dimension in (None, row.dimension):
            basis = calibration_from(row.document)
            if basis.state == "retired":
                return Trust("retired", basis)
            stale = basis.judge_kind != "local" and now() - row.created_at > TRUST_LASTS
            return Trust("stale" if stale else "trusted", basis)
    return Trust("uncalibrated")


@reads
def calibrations_of(store: Store, judge: str) -> list[Calibration]:
    """Of all its versions, newest first."""
    return [calibration_from(row.document) for row in judges.calibrations(store, judge=judge)]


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
    for owner in _suites_defining(store, name):
        raise InputError(
            f'The file of the suite "{owner.suite.name}" defines "{name}", and would go on using '
            "its own. Edit it there, or choose another name."
        )
    _register(store, name, checked(JudgeSpec, **settings), providers.env(store, Path()), "edit")
    return versions(store)[name][-1]


@writes
def change_judge(store: Store, name: str, settings: Mapping[str, Any]) -> JudgeVersion:
    """What is None stays as the judge of that name has it."""
    given = {key: value for key, value in settings.items() if value is not None}
    known = (own[-1].spec for each, own in versions(store).items() if each.lower() == name.lower())
    kept = next((spec.written() for spec in known if spec), {})
    if given.get("rubric") in BUILT_IN_RUBRICS:  # it has a scale of its own
        kept.pop("scale", None)
    return save_judge(store, name, kept | given)


def _register(store: Store, name: str, spec: JudgeSpec, env: Environment, origin: str) -> None:
    if spec.model is None and spec.python is None:
        raise InputError(f'The judge "{name}" has no model. Give it one, as PROVIDER/MODEL.')
    judges.register(store, name, spec, sha_of(spec, env), env.folder, origin)


def tuned_on(store: Store, version: JudgeVersion) -> set[str]:
    """What it, or a tuned version that it may come of, was tuned on.

    A copy under another name is known by the lines that tuning wrote.
    """
    known = [each for history in versions(store).values() for each in history]
    found = set((version.spec.tuned_on or "").split())
    for other in (each for each in known if each.spec.tuned_on):
        is_later = other.name == version.name and other.number <= version.number
        earlier = (e for e in known if e.name == other.name and e.number < other.number)
        written = _lines(other).difference(*(_lines(e) for e in earlier if not e.spec.tuned_on))
        if is_later or written & _lines(version):
            found.update(str(other.spec.tuned_on).split())
    return found


def _lines(version: JudgeVersion) -> set[str]:
    lines = (" ".join(each.split()) for each in rubric_text(version.spec.rubric).splitlines())
    return {each for each in lines if len(each) >= _SHORTEST_TELLING_LINE}


def offer(store: Store, parent: JudgeVersion, spec: JudgeSpec) -> JudgeVersion:
    """Keeps a new version, while the name goes on meaning what it did."""
    env, current = providers.env(store, parent.folder), versions(store)[parent.name][-1]
    _register(store, parent.name, spec, env, "tuned")
    new = versions(store)[parent.name][-1]
    judges.register(store, current.name, current.spec, current.sha, current.folder, "suite")
    return new


@writes
def use(store: Store, label: str) -> tuple[JudgeVersion, list[str]]:
    """Makes a version its name's current one. Also returns the suites that define that name."""
    if (version := find(store, label)) is None:
        raise InputError(
            f'There is no judge "{label}". {suggest(label, versions(store), "Judges")}'
        )
    owners = [each.suite for each in _suites_defining(store, version.name)]
    for suite in owners:
        own = suite.definition.written()["judges"] | {version.name: version.spec.written()}
        editing.edit_checked(store, suite.name, partial(editing.redefined, judges=own))
    origin = "suite" if owners else "edit"
    judges.register(store, version.name, version.spec, version.sha, version.folder, origin)
    return version, [suite.name for suite in owners]


def recorded_sha(name: str) -> str:
    return digest({"recorded": name.lower()})


@reads
def standings(store: Store) -> list[JudgeStanding]:
    """Every version of every judge, newest first, and the built-in one last."""
    known = versions(store)
    called = [
        JudgeStanding(name, each, each.sha, trust_in(store, each.sha), each is history[-1])
        for name, history in sorted(known.items(), key=lambda item: (item[0] == "nli", item[0]))
        for each in reversed(history)
    ]
    sheets = (audit_set.load_sheet(store, row.sheet) for row in audit_sets.every(store))
    columns = {name for sheet in sheets for name in sheet.items[0].recorded}
    recorded = [
        JudgeStanding(name, None, recorded_sha(name), trust_in(store, recorded_sha(name)), True)
        for name in sorted(columns - {name.lower() for name in known})
    ]
    return [*recorded, *called]
