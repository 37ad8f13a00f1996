"""What is stored with a run beside its samples: all that it takes to go on, or to read it right."""

from dataclasses import dataclass, field
from typing import Any

from slicewatch.model.depth import Depth


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    #: The target's spec and the bound scorers, as bundles hold them.
    target: dict[str, Any]
    scorers: dict[str, Any]
    repeats: int
    #: True if `repeats` is the first look of `repeats: auto`.
    auto: bool = False
    concurrency: int = 1
    #: The hash of the user whom the target talked with. Empty for recorded answers, where it is
    #: not known, and None if the suite has none.
    user: str | None = None
    #: The ids of the cases, if not all.
    only: list[str] | None = None
    #: True if it tries a prompt that is not the suite's or the target's.
    variant: bool = False
    #: The repeats that redraws and a pin have added.
    deeper: dict[str, int] = field(default_factory=dict)
    pinned_repeats: int | None = None
    #: The depth that it had when it first finished. Errors within it are not drawn again.
    settled: dict[str, Any] | None = None
    #: Of a baseline from a file: the file's hash, the edits that it accepts, and its anchor.
    imported: str | None = None
    accepted: list[dict[str, Any]] = field(default_factory=list)
    anchor: str | None = None
    #: Of a gate's candidate: the traces that were replayed, and the run of the removed cases.
    replay: dict[str, Any] | None = None
    unedited: str | None = None
    #: The run whose answers it scores anew.
    rescores: str | None = None
    #: The comparison that it was drawn for.
    comparison: str | None = None
    #: Of a run that explains a release: that release, and the inputs that are new in it.
    explains: str | None = None
    new: list[str] = field(default_factory=list)
    asked_repeats: int | None = None

    @property
    def depth(self) -> Depth:
        return Depth(self.pinned_repeats or self.repeats, self.deeper)

    @property
    def is_deterministic(self) -> bool:
        return bool(self.target.get("deterministic"))

    @property
    def parts(self) -> list[str]:
        """The runs that serve this one's gate."""
        return list(filter(None, [(self.replay or {}).get("run"), self.unedited]))
