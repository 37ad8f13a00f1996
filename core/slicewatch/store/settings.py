"""Named values that belong to a store."""

from typing import Any

from slicewatch.model.actor import Need
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import SettingRow

SAMPLE_DATA = "sample_data"
EMBEDDER = "embedder"
RECEIPT_ADDRESS = "receipt_address"
TIMESTAMP_AUTHORITY = "timestamp_authority"
LAST_MODEL = "last_model"
COPIES = "copies"
#: Changes whenever a document is redacted, so that no process goes on using its copy.
REDACTED = "redacted"
#: The marks of forgotten traces, which keep an import from bringing them back.
FORGOTTEN_TRACES = "forgotten_traces"


def get(store: Store, name: str, default: Any = None) -> Any:
    with store.reading() as session:
        row = session.get(SettingRow, name)
    return default if row is None else row.value


def put(store: Store, name: str, value: Any, need: Need = "admin") -> None:
    with store.writing(need) as session:
        session.merge(SettingRow(name=name, value=value))
