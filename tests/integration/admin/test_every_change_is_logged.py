"""Whatever a signed-in admin changes is in the audit log under their name."""

import importlib
import inspect
import pkgutil
from datetime import UTC, datetime, timedelta
from string import Formatter

import slicewatch
from slicewatch import curation, judges, monitoring, runs, store, suites, traces
from slicewatch.judges.audit_set import RaterLabel
from slicewatch.model.actor import Actor
from slicewatch.model.changes import LOGGED
from slicewatch.model.definition import TraceSettings
from slicewatch.store import alerts, audit_log
from tests.support.files import echo_cases, write_csv, write_suite_in_store
from tests.support.programs import cli_json

#: These write an entry of their own.
OWN_ENTRY = """baselines.api.anchor_and_decide_again erasure.api.allow_again erasure.api.delete
erasure.api.forget erasure.api.forget_what_returned erasure.api.prune gate.api.accept_edits
gate.api.decide_again gate.api.record gate.api.review gate.thresholds.save
monitoring.alerts.save_channel monitoring.api.remove_channel monitoring.schedules.remove
monitoring.schedules.save releases.reviews.overrule store.providers.remove store.providers.save
store.tokens.create store.tokens.revoke suites.write_back.write_own"""
#: These are for admins since they cost something or show a secret. At most they fill a cache.
NO_CHANGE = """admin.api.back_up admin.api.backup_content admin.api.copy admin.api.described
admin.api.examine admin.api.remember_model baselines.api.open_edits curation.api.retitled
erasure.api.deletable gate.api.check_signature jobs.api.load_models judges.api.sheet
monitoring.alerts.send_test monitoring.schedules.every store.alerts.channels
store.providers.test_connection store.tokens.every suites.write_back.plan_own
team.api.fetch_baseline team.api.take_what_was_said team.api.publish team.api.publish_or_keep"""
#: A worker, the scheduler, an app's exporter or the server's own terminal calls these.
BY_NO_VISITOR = """admin.api.restore jobs.api.carry_out monitoring.alerts.deliver
monitoring.api.run_due suites.api.keep_all traces.receiver.receive_otlp
traces.receiver.receive_records traces.receiver.expect_spans traces.feedback.receive
monitoring.api.watch_all"""


def use_cases_that_may_write():
    for module in pkgutil.walk_packages(slicewatch.__path__, "slicewatch."):
        if not any(each in module.name for each in ("frontends", "migrations", "__main__")):
            for name, act in vars(importlib.import_module(module.name)).items():
                is_own = inspect.isfunction(act) and act.__module__ == module.name
                if is_own and getattr(act, "need", None) in ("admin", "rater"):
                    yield f"{module.name.removeprefix('slicewatch.')}.{name}", act


def test_each_use_case_has_its_words_or_a_reason_to_have_none():
    found = dict(use_cases_that_may_write())
    assert sorted(found) == sorted([*LOGGED, *f"{OWN_ENTRY} {NO_CHANGE} {BY_NO_VISITOR}".split()])
    for name, (action, said) in LOGGED.items():
        fields = {field.partition(".")[0] for _, field, _, _ in Formatter().parse(said) if field}
        assert fields <= inspect.signature(found[name]).parameters.keys(), name
        assert action in audit_log.ACTIONS


def test_changes_are_logged_under_the_name_and_a_look_is_not(workspace, provider):
    owner = workspace._context
    ctx = owner.copy_with(actor=Actor("ada", "admin", signed_in=True))
    write_suite_in_store(owner, "tiny", echo_cases(3))
    store.providers.save(owner, "local", address=provider.address + "/v1")
    then = datetime.now(UTC) - timedelta(9)
    write_csv("t.csv", [{"id": "t", "timestamp": then, "q": "A secret wish", "output": "a"}])
    workspace.import_traces("tiny", "t.csv")
    write_csv("set.csv", [{"id": "i", "input": "q", "output": "a", "rater:ada": "", "rater:b": 1}])
    cli_json("audit", "import", "set.csv", "--name", "set", "--dimension", "task")
    monitoring.schedules.save(owner, "coverage", "tiny", "0 0 * * *")
    alerts.settle(owner, "job x", "It failed.")
    before = audit_log.count(owner)

    suites.editing.save_case(ctx, "tiny", {"q": "A secret", "expected": "b"})
    suites.editing.archive_cases(ctx, "tiny", ["c0", "c1"])
    suites.editing.set_length_tag(ctx, "tiny", True)  # as it was
    run = runs.api.run(ctx, "tiny", "local/m")
    curation.api.note(ctx, run, "c2", text="A secret too")
    monitoring.schedules.switch(ctx, "coverage:tiny", on=False)
    monitoring.alerts.dismiss(ctx, 1)
    incident = traces.api.record_incident(ctx, "tiny", "A secret again", "all")
    store.traces.remove_incident(ctx, incident)
    assert traces.api.save_settings(ctx, "tiny", TraceSettings(keep_days=1)) == 1
    for value in (0, 1):
        judges.audit_set.give_labels(ctx, "set", "ada", [("i", RaterLabel(value))])
    judges.audit_set.remove_rater(ctx, "set", "b")
    monitoring.overview.summaries(ctx)

    entries, flaws = audit_log.checked(owner)
    assert ({each.who for each in entries[before:]}, flaws) == ({"ada"}, [])
    assert [each.summary for each in entries[before:]] == [
        "Saved a new case of tiny",
        "Archived c0, c1 of tiny",
        "Started local/m on tiny",
        f"Reviewed answers of {run}",
        "Switched the schedule coverage:tiny off",
        "Resolved alert 1",
        "Recorded an incident of tiny",
        f"Deleted the incident {incident}",
        "Set how tiny takes traces, and how long they stay",
        "Labelled items of set",
        "Removed the rater b from set",
    ]
    assert entries[before].suite == "tiny"
