"""A pin that is made on a side branch is that branch's alone."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("baseline", sa.Column("branch", TEXT))
