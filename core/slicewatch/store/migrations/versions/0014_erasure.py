"""What forgetting and pruning need, and long texts compressed."""

import sqlalchemy as sa
from alembic import op

from slicewatch.clock import today
from slicewatch.store.migrations.columns import WHEN, required

revision = "0014"
down_revision = "0013"

_PACKED = {
    "sample": ("output", "details"),
    "score": ("reason",),
    "version": ("body",),
    "trace": ("body",),
    "verdict": ("reason",),
}


def upgrade() -> None:
    store = op.get_bind()
    op.add_column("run", sa.Column("pruned_at", WHEN))
    op.add_column("version", required("is_redacted", sa.Boolean, server_default=sa.false()))
    op.create_index("ix_version_redacted", "version", ["is_redacted"])
    for table in ("embedding", "verdict"):
        op.add_column(table, required("day", sa.Integer, server_default="0"))
        op.execute(f"UPDATE {table} SET day = {today()}")
    (link,) = sa.inspect(store).get_foreign_keys("receipt")
    with op.batch_alter_table("receipt", naming_convention={"fk": "unnamed"}) as receipt:
        receipt.drop_constraint(link["name"] or "unnamed", type_="foreignkey")
    if store.dialect.name == "sqlite":
        with op.batch_alter_table(
            "score", recreate="always", table_kwargs={"sqlite_with_rowid": False}
        ):
            pass
        for table, columns in _PACKED.items():
            for name in columns:
                op.execute(
                    f"UPDATE {table} SET {name} = packed({name}) "
                    f"WHERE length(CAST({name} AS BLOB)) >= 256"
                )
