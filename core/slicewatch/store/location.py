"""Where a store is: a SQLite file, or a PostgreSQL database."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from slicewatch.disk.home import home
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest

DEFAULT_PATH = Path(".slicewatch/slicewatch.db")
_SERVER_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg")


@dataclass(frozen=True)
class Location:
    #: A path or a URL. It may hold a password, so only str() is ever shown.
    address: str = field(repr=False)
    file: Path | None

    def __str__(self) -> str:
        if self.file:
            return str(self.file)
        parts = urlsplit(self.address)
        return f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def may_exist(self) -> bool:
        return self.file is None or self.file.exists()

    @property
    def work_folder(self) -> Path:
        """For providers' limits, the logs of background runs, and a file's locks."""
        if self.file:
            return self.file.with_name(f"{self.file.name}-runs")
        return home() / "stores" / digest(str(self))[:16]

    @property
    def worker_log(self) -> Path:
        return self.work_folder / "worker.log"

    @property
    def uploads(self) -> Path:
        return self.work_folder / "uploads"


def locate(db: str | os.PathLike[str] | None) -> Location:
    address = os.fspath(db or os.environ.get("SLICEWATCH_DB") or DEFAULT_PATH)
    scheme, sign, _ = address.removeprefix("sqlite:///").partition("://")
    if not sign:
        file = Path(scheme).expanduser().resolve()
        return Location(str(file), file)
    if scheme not in _SERVER_SCHEMES:
        raise InputError("The store must be a SQLite file's path, or postgresql://HOST/DATABASE.")
    return Location(address, None)
