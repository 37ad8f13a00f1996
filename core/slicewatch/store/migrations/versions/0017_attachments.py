"""Cases' images and PDFs."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import required

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "attachment",
        sa.Column("sha", sa.String, primary_key=True),
        required("content", sa.LargeBinary),
    )
