"""The columns of a case table that are no variables."""

ORIGIN, VARIANT_OF = "case:origin", "case:variant_of"
RESERVED_COLUMNS = (
    "id",
    "title",
    "expected",
    "rubric",
    "context",
    "bucket",
    "critical",
    "scorer",
    "threshold",
    "checks",
    "temperature",
    ORIGIN,
    VARIANT_OF,
)
TAG_PREFIX, EXPECTED_PREFIX = "tag:", "expected:"


def variable_name(name: str) -> str:
    """For another tool's variable, since a reserved column can't be one."""
    is_taken = name.lower() in RESERVED_COLUMNS or name.lower().startswith(TAG_PREFIX)
    return f"{name.replace(':', '_')}_text" if is_taken and name != "context" else name
