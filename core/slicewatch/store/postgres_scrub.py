"""Overwrites what was erased from PostgreSQL, and checks that the server really did."""

import time
from typing import Any

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import OperationalError

from slicewatch.store import schema

_STATISTICS = "pg_statistic"
_FILES = text(
    "SELECT name, pg_relation_filenode(quote_ident(name)::regclass) FROM unnest(CAST(:names AS "
    "text[])) AS name"
)
_NOT_OURS = text(
    "SELECT name FROM unnest(CAST(:names AS text[])) AS name JOIN pg_class ON oid = "
    "quote_ident(name)::regclass "
    "WHERE NOT pg_has_role(relowner, 'USAGE')"
)
# A table without rows gets no new statistics, and keeps the samples of its old ones.
_SAMPLED = text(
    "SELECT tablename, attname FROM pg_stats WHERE schemaname = current_schema() "
    "AND tablename = ANY(CAST(:names AS text[])) AND (most_common_vals IS NOT NULL OR "
    "histogram_bounds IS NOT NULL)"
)
_OLDER = text(
    "SELECT count(*) FROM (SELECT age(backend_xmin) FROM pg_stat_activity "
    "WHERE datname = current_database() AND pid <> pg_backend_pid() "
    "UNION ALL SELECT age(backend_xid) FROM pg_stat_activity "
    "UNION ALL SELECT age(transaction) FROM pg_prepared_xacts "
    "UNION ALL SELECT age(xmin) FROM pg_replication_slots "
    "UNION ALL SELECT age(backend_xmin) FROM pg_stat_replication) AS held(age) "
    "WHERE age > age(CAST(CAST(:since AS text) AS xid))"
)
_HELD = "An open transaction or a replica holds them. The first command after it ends them."


def scrub(engine: Engine, seconds: float) -> str | None:
    """Says why the old bytes stay, if they do. It waits so many seconds for those who hold them."""
    tables = schema.whole().tables
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as server:
        if server.execute(_NOT_OURS, {"names": list(tables)}).first():
            return _only("the tables")
        server.exec_driver_sql(f"SET lock_timeout = {int(seconds * 1000)}")
        try:
            _renew_statistics(server, tables)
            if not _outlive_readers(server, seconds):
                return _HELD
            return None if _rewrite(server, [*tables, _STATISTICS]) else _only("the database")
        except OperationalError as error:
            if "lock timeout" not in str(error):
                raise
            return _HELD
        finally:
            server.exec_driver_sql("RESET lock_timeout")


def _renew_statistics(server: Connection, tables: Any) -> None:
    for table, column in server.execute(_SAMPLED, {"names": list(tables)}).all():
        if server.exec_driver_sql(f'SELECT 1 FROM "{table}" LIMIT 1').first() is None:
            kind = tables[table].c[column].type.compile(server.dialect)
            server.exec_driver_sql(f'ALTER TABLE "{table}" ALTER "{column}" TYPE {kind}')
    server.exec_driver_sql(f"ANALYZE {_listed(tables)}")


def _outlive_readers(server: Connection, seconds: float) -> bool:
    """VACUUM keeps each row that an older transaction could still see, and says nothing of it."""
    since, deadline = (
        server.scalar(text("SELECT txid_current() % 4294967296")),
        time.monotonic() + seconds,
    )
    while (older := server.scalar(_OLDER, {"since": since})) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not older


def _rewrite(server: Connection, names: list[str]) -> bool:
    """VACUUM skips what its role does not own, with no error."""
    before = set(server.execute(_FILES, {"names": names}).all())
    server.exec_driver_sql(f"VACUUM FULL {_listed(names)}")
    return before.isdisjoint(server.execute(_FILES, {"names": names}).all())


def _listed(names: Any) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _only(owned: str) -> str:
    return f"Only the owner of {owned} can overwrite them. Run the same command as that role."
