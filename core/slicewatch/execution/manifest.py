"""The documents behind a run's hashes."""

from pathlib import Path
from typing import Any

from slicewatch.disk.files import digest_path
from slicewatch.model.hashing import USER, Version
from slicewatch.model.suite import Suite
from slicewatch.model.target import Target, TargetSpec
from slicewatch.scorers.graders import Bindings
from slicewatch.targets.users import User


def manifest_versions(
    suite: Suite,
    spec: TargetSpec,
    target: Target,
    bindings: Bindings,
    folder: Path,
    user: User | None,
) -> dict[str, Version]:
    """The document behind each hash. They are stored, so that a change can be shown later."""
    model = dict(target.identity)
    if spec.version:
        model["version"] = spec.version
    if spec.answer_after:
        model["answer_after"] = spec.answer_after
    if spec.weights:
        model["weights"] = digest_path(folder / spec.weights)
    elif weights := target.weights_digest():
        model["weights"] = weights
    return {
        "model": Version.of(model),
        "prompt": suite.prompt_for(spec).version,
        "retrieval": Version.of(_retrieval(spec, folder)),
        **({"tools": Version.of(target.tools_identity)} if target.tools_identity else {}),
        **ruler_versions(suite, bindings, user),
    }


def ruler_versions(suite: Suite, bindings: Bindings, user: User | None) -> dict[str, Version]:
    """The parts that say how answers are scored, and not who gave them."""
    judge = {**_scorers(suite, bindings), **({USER: user.identity} if user else {})}
    return {
        "judge": Version.of(judge),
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
    for dimension in suite.definition.dimensions:
        if bound := {each.sha: each for each in map(bindings.of, suite.scorers(dimension))}:
            scorers[dimension] = [bound[sha].identity for sha in sorted(bound)]
    return scorers
