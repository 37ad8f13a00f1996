"""A suite that is about to be run, and where it came from."""

import warnings
from dataclasses import dataclass
from pathlib import Path

from slicewatch.model.environment import Environment
from slicewatch.model.errors import SlicewatchWarning
from slicewatch.model.suite import Suite
from slicewatch.store import suites
from slicewatch.store.database import Store


@dataclass(frozen=True)
class SuiteSource:
    """A suite that has been read and checked, but not yet stored."""

    suite: Suite
    env: Environment
    file: Path | None = None

    def save(self, store: Store) -> None:
        if self.file is None:
            return
        name, path = self.suite.name, self.env.folder / self.file.name
        old = suites.get(store, name) if name in suites.names(store) else None
        if old and old.path and old.path != str(path) and Path(old.path).is_file():
            _warn(
                f'{self.file} and {old.path} are both named "{name}", so they share one baseline '
                'and history. If they are different suites, give one another "name".'
            )
        if not suites.save_from_file(store, self.suite, path):
            _warn(
                f'{self.file} differs from the stored suite "{name}", which was edited in the '
                "browser or by a command. This uses the file, and both versions are kept. Name "
                "the suite to use the edits; the Goldens page can export or drop them."
            )


def _warn(message: str) -> None:
    warnings.warn(message, SlicewatchWarning, stacklevel=1)
