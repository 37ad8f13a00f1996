"""The tables. A change here needs a migration, and `make docs` for `new_store.sql`.

Each takes milliseconds to define, so a command loads only the modules that it uses.
"""

from importlib import import_module

from sqlalchemy import MetaData, Table
from sqlmodel import SQLModel


class StoredRow(SQLModel):
    # Rows are never validated, and building each table's validator slows every command.
    model_config = {"defer_build": True}


def whole() -> MetaData:
    for name in ("suites", "runs", "releases", "curation", "traces", "live", "judges", "server"):
        import_module(f"{__name__}.{name}")
    return SQLModel.metadata


def owned_by_a_suite() -> list[Table]:
    """In an order in which their rows can be deleted."""
    tables = reversed(whole().sorted_tables)
    return [each for each in tables if "suite" in each.c and each.c.suite.foreign_keys]
