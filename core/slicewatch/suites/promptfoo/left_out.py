"""What could not be carried over."""

from slicewatch.model.phrases import listing


class NoEquivalent(Exception):
    """Its message is the reason, the same for everything of that kind."""


class LeftOut:
    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, place: str, reason: str) -> None:
        self._places.setdefault(reason, {})[place] = None

    @property
    def lines(self) -> list[str]:
        """Each reason once, with its places."""
        return [f"{reason} ({listing(places, 5)})." for reason, places in self._places.items()]
