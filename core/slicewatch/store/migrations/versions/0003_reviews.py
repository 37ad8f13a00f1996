"""Layers, promotions, reviews of releases and overruled answers."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, WHEN, link, required

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("baseline", sa.Column("release", TEXT))
    op.add_column("release", required("layer", TEXT, server_default="full"))
    op.create_table(
        "review",
        required("id", sa.Integer, primary_key=True),
        link("release", "release.id", index=True),
        required("kind", TEXT),
        required("name", TEXT),
        required("reason", TEXT),
        required("created_at", WHEN),
    )
    op.create_table(
        "overrule",
        link("suite", "suite.name", primary_key=True),
        required("answer", TEXT, primary_key=True),
        required("case_id", TEXT),
        required("name", TEXT),
        required("reason", TEXT),
        required("created_at", WHEN),
    )
