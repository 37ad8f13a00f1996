"""Notes on samples, and drafts of cases."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, WHEN, link, required

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "note",
        link("run", "run.id", primary_key=True),
        required("case_id", TEXT, primary_key=True),
        required("repeat", sa.Integer, primary_key=True),
        required("category", TEXT),
        required("note", TEXT),
        required("author", TEXT),
        required("changed_at", WHEN),
    )
    op.create_table(
        "draft",
        link("suite", "suite.name", primary_key=True),
        required("id", TEXT, primary_key=True),
        required("origin", TEXT),
        required("cells", sa.JSON),
        required("is_rejected", sa.Boolean),
        required("created_at", WHEN),
    )
