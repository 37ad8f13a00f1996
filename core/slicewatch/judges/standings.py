"""Every judge with its state, for lists."""

from slicewatch.judges import audit_set
from slicewatch.judges.roster import recorded_sha, versions
from slicewatch.judges.trust import trust_in
from slicewatch.model.actor import reads
from slicewatch.model.judge_standing import JudgeStanding
from slicewatch.store import audit_sets
from slicewatch.store.database import Store


@reads
def standings(store: Store) -> list[JudgeStanding]:
    """Every version of every judge, newest first, and the built-in one last."""
    known = versions(store)
    called = [
        JudgeStanding(name, each, each.sha, trust_in(store, each.sha), each is history[-1])
        for name, history in sorted(known.items(), key=lambda item: (item[0] == "nli", item[0]))
        for each in reversed(history)
    ]
    sheets = (audit_set.load_sheet(store, row.sheet) for row in audit_sets.every(store))
    columns = {name for sheet in sheets for name in sheet.items[0].recorded}
    recorded = [
        JudgeStanding(name, None, recorded_sha(name), trust_in(store, recorded_sha(name)), True)
        for name in sorted(columns - {name.lower() for name in known})
    ]
    return [*recorded, *called]
