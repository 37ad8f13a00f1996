"""Production's scores, users' feedback, and falls. The traces that are here wait to be scored."""

import sqlalchemy as sa
from alembic import op

from slicewatch.store.migrations.columns import TEXT, WHEN, link, required

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    def of_a_trace(name: str, *more: sa.Column[object]) -> None:
        number = sa.Column("number", sa.Integer, primary_key=True)
        own = link("suite", "suite.name"), required("trace", TEXT), required("timestamp", WHEN)
        op.create_table(name, number, *own, *more)
        op.create_index(f"ix_{name}_order", name, ["suite", "timestamp", "number"])

    of_a_trace("waiting", required("created_at", WHEN))
    of_a_trace(
        "observation",
        required("slices", TEXT),
        required("scores", TEXT),
        required("made_by", sa.JSON),
        required("weight", sa.Float),
        required("reasons", sa.JSON),
    )
    op.create_index("ix_observation_trace", "observation", ["suite", "trace"], unique=True)
    op.create_table(
        "feedback",
        link("suite", "suite.name", primary_key=True),
        *(required(name, TEXT, primary_key=True) for name in ("trace", "name", "author")),
        required("value", sa.Float),
        required("comment", TEXT),
        required("timestamp", WHEN),
        required("is_new", sa.Boolean),
    )
    op.create_index("ix_feedback_new", "feedback", ["suite", "is_new"])
    op.create_table(
        "live_day",
        link("suite", "suite.name", primary_key=True),
        required("day", sa.Integer, primary_key=True),
        *(required(name, TEXT, primary_key=True) for name in ("dimension", "slice")),
        *(required(name, sa.Integer) for name in ("scored", "unscored")),
        *(required(n, sa.Float) for n in ("weight", "weight_squared", "total", "total_squared")),
    )
    op.create_table(
        "watch", link("suite", "suite.name", primary_key=True), required("state", sa.JSON)
    )
    op.create_table(
        "fall",
        required("id", TEXT, primary_key=True),
        link("suite", "suite.name", index=True),
        *(required(name, TEXT) for name in ("slice", "dimension")),
        required("since", WHEN),
        *(required(name, sa.Float) for name in ("before", "after")),
        *(required(name, TEXT) for name in ("came_in", "first", "state")),
        sa.Column("ended_at", WHEN),
        required("progress", sa.JSON),
    )
    op.create_index(
        "ix_trace_days", "trace", ["suite", "day", "tags", "inferred", "length", "timestamp"]
    )
    op.execute(
        "INSERT INTO waiting (suite, trace, timestamp, created_at) "
        "SELECT suite, id, timestamp, timestamp FROM trace ORDER BY timestamp"
    )
