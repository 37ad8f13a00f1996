"""Prints the statements that make a new SQLite store."""

from sqlalchemy.dialects import sqlite
from sqlalchemy.schema import CreateIndex, CreateTable

from slicewatch.store import schema

if __name__ == "__main__":
    print("-- Written by `make docs` from the modules beside it.")
    for table in schema.whole().sorted_tables:
        indexes = map(CreateIndex, sorted(table.indexes, key=lambda each: each.name))
        for each in (CreateTable(table), *indexes):
            print(*str(each.compile(dialect=sqlite.dialect())).split(), end=";\n")
    print("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY);")
