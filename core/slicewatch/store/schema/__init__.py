"""The tables. A change here needs a migration, and `make docs` for `new_store.sql`.

Each takes milliseconds to define, so a command loads only the modules that it uses.
"""

from importlib import import_module

from sqlalchemy import MetaData
from sqlmodel import SQLModel


def whole() -> MetaData:
    for name in ("suites", "runs", "releases", "curation", "traces", "judges", "server"):
        import_module(f"{__name__}.{name}")
    return SQLModel.metadata
