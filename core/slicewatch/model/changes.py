"""What the audit log says of each use case that may change the store."""

import inspect
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from string import Formatter
from typing import Any

from slicewatch.model.phrases import listing, one_line

#: By action, and by use case. A field names an argument, and `:suite` marks the one that is a
#: suite. Only names and ids go here, never users' texts.
_WORDS = {
    "edit": {
        "curation.api.make_a_slice": "Tagged the cases of a pattern in {found.suite:suite}",
        "curation.api.vary": "Drafted variants for {suite:suite}",
        "curation.drafts.accept": "Accepted drafts as cases of {name:suite}",
        "curation.drafts.reject": "Rejected drafts of {name:suite}",
        "judges.roster.change_judge": "Changed the judge {name}",
        "judges.roster.use": "Made {label} the current version",
        "improve.api.accept": "Accepted the prompt of {job} for {suite:suite}",
        "curation.api.inject": "Drafted prompt injections for {suite:suite}",
        "judges.roster.save_judge": "Saved the judge {name}",
        "suites.api.add_rows": "Added or replaced cases of {suite:suite}",
        "suites.api.change_case": "Saved a case of {suite:suite}",
        "suites.api.create": "Created {name:suite}",
        "suites.api.duplicate_case": "Copied {case} of {suite:suite}",
        "suites.api.import_planned": "Imported cases into {planned.suite:suite}",
        "suites.case_import.from_promptfoo": "Moved {name:suite} over from promptfoo",
        "suites.editing.accept_output": "Expects of {case_id} what {run} answered",
        "suites.editing.archive_cases": "Archived {ids} of {name:suite}",
        "suites.editing.restore_cases": "Restored {ids} of {name:suite}",
        "suites.editing.save_case": "Saved {editing} of {name:suite}",
        "suites.editing.set_length_tag": "Set whether {name:suite} is sliced by length",
        "suites.editing.set_live": "Set how {name:suite} scores its traffic",
        "monitoring.follow_up.fill_reserve": "Filled the reserve of {fall.suite:suite} from traces",
        "monitoring.follow_up.make_incident": "Made an incident of a fall in {fall.suite:suite}",
        "suites.editing.set_metric": "Set the metric {metric} of {name:suite}",
        "suites.editing.set_prompt": "Saved the prompt of {name:suite}",
        "suites.editing.set_scorer": "Set the {dimension} scorer of {name:suite}",
        "suites.editing.set_trace_settings": "Set how {name:suite} takes traces",
        "suites.editing.tag_cases": "Tagged {ids} of {name:suite}",
        "suites.editing.undo": "Undid the last edit of {name:suite}",
        "suites.history.bring_edits_back": "Brought the dropped edits of {name:suite} back",
        "suites.history.follow_file": "Dropped the edits of {name:suite} for its file",
        "suites.history.restore_prompt": "Restored prompt {number} of {name:suite}",
        "suites.renaming.rename": "Renamed {name} to {new:suite}",
        "traces.api.record_incident": "Recorded an incident of {suite:suite}",
        "traces.api.save_settings": "Set how {suite:suite} takes traces, and how long they stay",
        "traces.backfill.accept": "Added cases from traces to {suite:suite}",
        "traces.incidents.change": "Changed the incident {incident}",
        "traces.incidents.make_case": "Made a case of the incident {incident}",
        "traces.inference.adopt": "Made a slice of traces of {name:suite}",
    },
    "labels": {
        "curation.api.note": "Reviewed answers of {run}",
        "judges.api.draw_audit_set": "Drew the audit set {name} from {run}",
        "judges.api.import_planned": "Imported the audit set {planned.audit}",
        "judges.api.serve_labels": "Drew more answers into {name}",
        "judges.api.open_labelling": "Drew the answers of {release} to label",
        "monitoring.api.label_disputed": "Drew the disputed answers of {suite:suite} to label",
        "monitoring.follow_up.draw_disputed": "Drew the audit set {name} from {suite:suite}",
        "judges.audit_set.freeze": "Froze the audit set {name}",
        "judges.audit_set.give_labels": "Labelled items of {name}",
        "judges.audit_set.join": "Joined the raters of {name}",
        "judges.audit_set.remove_rater": "Removed the rater {rater} from {name}",
    },
    "run": {
        "baselines.api.pin_run": "Started pinning {run}",
        "baselines.api.pin_target": "Started pinning {target} for {suite:suite}",
        "compare.api.compare": "Started a comparison on {suite:suite}",
        "compare.api.gate_entry": "Started gating an entry of {comparison}",
        "compare.api.try_prompt": "Tried a prompt on cases of {comparison}",
        "curation.api.generate": "Asked {model} for drafts for {suite:suite}",
        "curation.api.rescore": "Tried another scorer on {run}",
        "gate.api.decide_on_run": "Decided on {run}",
        "gate.api.explain": "Started explaining {release}",
        "gate.api.gate": "Started gating {target} on {suite:suite}",
        "gate.api.score_again": "Started scoring {release} again",
        "gate.api.settle": "Took {taken} into the reserve of {run}",
        "jobs.api.cancel": "Cancelled {name}",
        "jobs.api.resume": "Resumed {name}",
        "judges.api.calibrate": "Started calibrating {names} on {audit_set}",
        "judges.api.tune": "Started tuning {judge} on {audit_set}",
        "improve.api.improve": "Started a search for a better prompt of {suite:suite}",
        "team.api.receive": "Published a release",
        "team.api.receive_baseline": "Published a baseline",
        "receipts.api.run_again": "Started reproducing {release}",
        "monitoring.api.score": "Scored the traces of {suite:suite}",
        "runs.api.run": "Started {target} on {suite:suite}",
        "traces.api.import_files": "Started importing traces into {suite:suite}",
        "traces.api.infer_tags": "Started tagging the traces of {suite:suite}",
        "traces.api.start_suite": "Started {name:suite} from traces",
    },
    "settings": {
        "admin.api.choose_embedder": "Chose the embedding model",
        "monitoring.alerts.dismiss": "Resolved alert {number}",
        "monitoring.api.accept_fall": "Accepted the new level after {fall}",
        "monitoring.schedules.switch": "Switched the schedule {name} {on}",
        "receipts.timestamps.set_anchors": "Set where receipts are published and timestamped",
        "receipts.timestamps.stamp": "Had the receipt of {release} timestamped",
        "store.backups.set_encrypted": "Set whether the store is encrypted",
    },
    "delete": {
        "store.traces.remove_incident": "Deleted the incident {incident}",
        "traces.importer.expire": "Deleted the traces of {suite:suite} past {keep_days} days",
    },
}
LOGGED = {name: (action, said) for action, own in _WORDS.items() for name, said in own.items()}


@dataclass
class Change:
    """A use case under way. Its first write is logged, unless it makes an entry of its own."""

    use_case: str
    act: Callable[..., Any]
    given: tuple[Any, ...]
    named: Mapping[str, Any]
    is_logged: bool = False

    @property
    def action(self) -> str:
        return LOGGED[self.use_case][0]

    def entry(self) -> tuple[str | None, str, str]:
        """Its suite, its subject and its sentence."""
        bound = inspect.signature(self.act).bind(*self.given, **self.named)
        bound.apply_defaults()
        said, suite, values = "", None, []
        for text, field, mark, _ in Formatter().parse(LOGGED[self.use_case][1]):
            value = _named(Formatter().get_field(field, (), bound.arguments)[0]) if field else ""
            said, suite = said + text + value, value if mark else suite
            values.append(value)
        return suite, one_line(values[0], 60), said


UNDER_WAY: ContextVar[Change | None] = ContextVar("change", default=None)


def _named(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Collection) and not isinstance(value, str):
        return listing(value, 5)
    value = getattr(value, "suite", value)
    name = getattr(value, "name", None) or getattr(value, "id", None) or value
    return "a new case" if name is None else one_line(str(name), 200)
