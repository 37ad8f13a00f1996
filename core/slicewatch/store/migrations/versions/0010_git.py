"""The commit and branch of each run."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, required

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("run", sa.Column("git_commit", TEXT))
    op.add_column("run", sa.Column("git_branch", TEXT))
    op.add_column("run", required("git_dirty", sa.Boolean, server_default=sa.false()))
    op.add_column("run", required("main_line", sa.Boolean, server_default=sa.true()))
