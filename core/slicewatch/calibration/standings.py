"""Every judge with its state, for lists."""

from dataclasses import dataclass
from typing import Any

from slicewatch.calibration import audit_set
from slicewatch.calibration.roster import JudgeVersion, recorded_sha, versions
from slicewatch.calibration.trust import Trust, trust_in
from slicewatch.store import audits
from slicewatch.store.database import Store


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
