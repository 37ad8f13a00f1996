"""A bundle's signed word on what has left the store since its receipt was signed."""

from collections.abc import Mapping
from typing import Any

from slicewatch.model.phrases import joined
from slicewatch.model.release import Release
from slicewatch.receipts import keys
from slicewatch.receipts.envelope import enclose
from slicewatch.store import audit_log, runs
from slicewatch.store.database import Store

TYPE = "application/vnd.slicewatch.redaction+json"
_DID = {"forget": "something was forgotten", "prune": "its answers were pruned"}


def statement(store: Store, release: Release, files: Mapping[str, str]) -> str | None:
    """`files` are those that differ, with their present hashes. None if nothing explains that."""
    sides = release.baseline, release.candidate, release.anchor, release.replay
    pruned = [runs.get(store, side.run).pruned_at for side in sides if side and side.run]
    since = (
        [{"action": "prune", "at": max(filter(None, pruned)).isoformat()}] if any(pruned) else []
    )
    since += [
        {"action": event.action, "at": event.at.isoformat(), "entry": str(event.number)}
        for event in audit_log.checked(store)[0]
        if event.at >= release.created_at
        and (event.action == "forget" or (event.action, event.suite) == ("delete", None))
    ]
    said = {"release": release.release, "files": dict(files), "since": since}
    return enclose(TYPE, said, keys.signing_key()) if since else None


def sentence(said: Mapping[str, Any]) -> str:
    causes = (
        f"{_DID.get(each['action'], 'an audit set was deleted')} on {each['at'][:10]}"
        for each in said["since"]
    )
    return (
        f"Redacted: {joined(list(said['files']))}, since {joined(list(dict.fromkeys(causes)))}. "
        "The same key has signed what is left of them."
    )
