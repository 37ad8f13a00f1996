"""The five hashes behind a run."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from slicewatch.hashing import Version, digest_path
from slicewatch.scoring.base import SCORED_DIMENSIONS
from slicewatch.scoring.binding import Bindings
from slicewatch.suites.suite import Suite
from slicewatch.targets.base import Target, TargetSpec

#: What an answer depends on. The other two parts say how it is judged.
SYSTEM_PARTS = ("model", "prompt", "retrieval")


@dataclass(frozen=True)
class Manifest:
    model: str
    prompt: str
    retrieval: str
    judge: str
    dataset: str

    def moved_since(self, earlier: "Manifest") -> list[str]:
        return [name for name, sha in asdict(self).items() if sha != getattr(earlier, name)]


def manifest_versions(
    suite: Suite, spec: TargetSpec, target: Target, bindings: Bindings, folder: Path
) -> dict[str, Version]:
    """The document behind each hash. They are stored, so that a change can be shown later."""
    model = dict(target.identity)
    if spec.version:
        model["version"] = spec.version
    if spec.weights:
        model["weights"] = digest_path(folder / spec.weights)
    elif weights := target.weights_digest():
        model["weights"] = weights
    return {
        "model": Version.of(model),
        "prompt": suite.prompt_for(spec).version,
        "retrieval": Version.of(_retrieval(spec, folder)),
        "judge": Version.of(_scorers(suite, bindings)),
        "dataset": Version.of({case.id: case.version.sha for case in suite.cases}),
    }


def _retrieval(spec: TargetSpec, folder: Path) -> dict[str, Any]:
    retrieval = spec.retrieval.document() if spec.retrieval else {}
    if "index" in retrieval:
        retrieval["index"] = digest_path(folder / retrieval["index"])
    return retrieval


def _scorers(suite: Suite, bindings: Bindings) -> dict[str, list[dict[str, Any]]]:
    """Each dimension's distinct scorers. Which case uses which is part of the dataset."""
    scorers: dict[str, list[dict[str, Any]]] = {}
    for dimension in SCORED_DIMENSIONS:
        if bound := {each.sha: each for each in map(bindings.of, suite.scorers(dimension))}:
            scorers[dimension] = [bound[sha].identity for sha in sorted(bound)]
    return scorers
