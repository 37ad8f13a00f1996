"""The cells of releases that smoke stopped, for the drift charts; and a provider's timeout."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.cells import rows_of

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("provider", sa.Column("timeout", sa.Integer))
    store = op.get_bind()
    cell = sa.Table("cell", sa.MetaData(), autoload_with=store)
    stops = sa.text("SELECT document FROM release WHERE layer = 'smoke' AND verdict <> 'pass'")
    for document in store.scalars(stops.columns(document=sa.JSON)).all():
        store.execute(cell.delete().where(cell.c.release == document["release"]))
        op.bulk_insert(cell, rows_of(document))
