"""A receipt keeps the signed word that nothing has come after it, for exports to carry."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("receipt", sa.Column("absences", sa.JSON))
