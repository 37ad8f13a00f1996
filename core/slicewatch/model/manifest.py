"""The hashes behind a run."""

from collections.abc import Mapping
from dataclasses import dataclass

#: What an answer depends on. The other two parts say how it is judged.
SYSTEM_PARTS = ("model", "prompt", "retrieval", "tools")
#: In the document behind `judge`, the key of the suite's `user`. No metric can have this name.
USER = "(user)"


@dataclass(frozen=True)
class Manifest:
    model: str
    prompt: str
    retrieval: str
    judge: str
    dataset: str

    def moved_since(self, earlier: "Manifest") -> list[str]:
        return moved_between(vars(earlier), vars(self))


@dataclass(frozen=True)
class AgentManifest(Manifest):
    """Of a target that has tools."""

    tools: str


def manifest_of(hashes: Mapping[str, str]) -> Manifest:
    return AgentManifest(**hashes) if "tools" in hashes else Manifest(**hashes)


def moved_between(earlier: Mapping[str, str], later: Mapping[str, str]) -> list[str]:
    parts = (*SYSTEM_PARTS, "judge", "dataset")
    return [part for part in parts if earlier.get(part) != later.get(part)]


def system_of(hashes: Mapping[str, str]) -> dict[str, str]:
    return {part: hashes[part] for part in SYSTEM_PARTS if part in hashes}
