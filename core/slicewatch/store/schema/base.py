"""What all tables share."""

from sqlmodel import SQLModel


class StoredRow(SQLModel):
    # Rows are never validated, and building each table's validator slows every command.
    model_config = {"defer_build": True}
