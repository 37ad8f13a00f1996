"""The five hashes behind a run."""

from dataclasses import asdict, dataclass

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
