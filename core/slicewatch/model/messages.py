"""Findings, errors and actions in words, and the way that a warning takes to whoever listens."""

import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from string import Formatter
from typing import Any, Literal

from slicewatch.model.errors import Action, Finding, SlicewatchError, SlicewatchWarning
from slicewatch.model.phrases import count, joined, listing, one_line

#: `!q` quotes a value for a shell, and `!o` makes it the value of --baseline, if there is one.
ACTIONS: dict[str, tuple[str, str]] = {
    "accept_edits": (
        'Undo the edits, or look them over and accept them with "slicewatch baseline accept '
        '{suite!q}{baseline!o} --name NAME --reason WHY", and gate again.',
        "Undo the edits and gate again, or look them over below and accept them.",
    ),
    "add_cases_from_traces": (
        'Add cases on the Traces page or with "slicewatch restratify {suite!q}", and gate again.',
        "Add cases under Traces → Backfill, and gate again.",
    ),
    "calibrate": (
        'Run "slicewatch calibrate {judge!q} --audit-set {audit_set!q}", then decide again with no '
        'new call: "slicewatch gate {suite!q} --run {run} --baseline {baseline}". Or set '
        '"allow_uncalibrated: true" under "gate".',
        "Calibrate it, and then press Decide again.",
    ),
    "label_and_calibrate": (
        'Label an audit set if you have none ("slicewatch audit draw {run} --name NAME --dimension '
        '{dimension}"), run "slicewatch calibrate {judge!q} --audit-set {audit_set!q}", then '
        'decide again with no new call: "slicewatch gate {suite!q} --run {run} --baseline '
        '{baseline}". Or set "allow_uncalibrated: true" under "gate".',
        "Label an audit set if you have none, calibrate the judge, and then press Decide again.",
    ),
    "rewrite_judge": (
        'Write a better version, run "slicewatch calibrate {judge!q} --audit-set {audit_set!q}", '
        "and gate again.",
        "Write a better version on Calibration, calibrate it, and press Score it again here.",
    ),
    "cancel": ('Wait, or end it with "slicewatch cancel {job}".', "Wait, or press Cancel."),
    "cap_by_calls": ("Or cap with --max-calls.", "Or cap the calls under Gate → Thresholds."),
    "decide_against_pinned": (
        'To decide against that, with no call: "slicewatch gate {suite!q} --run {run}".',
        "Decide against the baseline does that with no call.",
    ),
    "decide_again": (
        '"slicewatch gate {suite!q} --run {run} --baseline {baseline}" does that.',
        'Choose its two runs on Releases, and press "Record as a release".',
    ),
    "export_again": (
        'Write it again with "slicewatch baseline export {suite!q} -o FILE", and commit it.',
        "Download it again under Gate → Baselines.",
    ),
    "export_baseline": (
        'Restore it, or write it again with "slicewatch baseline export".',
        "Download it again under Gate → Baselines.",
    ),
    "write_back_elsewhere": (
        'In a checkout, run "slicewatch cases write-back SUITE.yaml --from URL".',
        'On Goldens, "Not yet in git" says how a checkout takes them.',
    ),
    "publish_later": (
        'Send it with "slicewatch releases {file!q} --publish URL".',
        "Send it from a command line.",
    ),
    "on_the_server": (
        "Accept that on this release's page on the server, and run this job again.",
        "Accept that below, and run its job again.",
    ),
    "gate_full": ("Gate with --layer full.", "Launch it up to the full layer."),
    "gate_replay": ("Gate its target with --layer replay.", "Launch it up to the replay layer."),
    "gate_target": (
        'Gate the target itself, with "slicewatch gate {suite!q} --target {target!q}".',
        "Launch the target on Runs.",
    ),
    "import_traces": (
        'Run "slicewatch traces import FILE --suite {suite!q}", or gate with --layer full.',
        "Import traces on Traces, or launch it up to the full layer.",
    ),
    "label_both_sides": (
        'Draw them with "slicewatch audit draw RELEASE --name NAME --dimension {dimension!q} '
        '--rater YOU", label them in the browser or through "audit export" and "audit import", '
        'then decide again: "slicewatch gate {suite!q} --run {run} --baseline {baseline}".',
        "Press Label the answers.",
    ),
    "pin_old_version": (
        "Go back to the baseline's own code and model first, or this would pin the candidate. Then "
        "run: slicewatch baseline pin {suite!q} --target {target!q}",
        "Go back to the baseline's own code and model, launch it, and pin that run.",
    ),
    "take_again": (
        'Draw on with "slicewatch gate {suite!q} --run {run} --reserve {source}".',
        "Press Draw more from the reserve.",
    ),
    "record_reserve": (
        'Name a table of more cases under "reserve", record both sides\' answers to them, pin '
        "again and gate again.",
        'Name a table of more cases under "reserve" in the suite file, and record their answers.',
    ),
    "take_into_reserve": (
        'Import traces of it if the suite lacks them, then run "slicewatch gate {suite!q} --run '
        '{run} --reserve traces". "--reserve drafts" takes what "cases generate" wrote. Or name a '
        'table under "reserve" in the suite, and gate the target again.',
        "Take traces or drafts into the reserve, and the gate decides again.",
    ),
    "map_field": (
        "Name the field that holds it with --map COLUMN={name}.",
        'Under "Fields to map", write COLUMN={name}.',
    ),
    "mend_candidate": (
        'See "slicewatch samples {run} --outcome {outcome}", mend that, then gate again.',
        "Open its run to see the samples, mend that, and launch it again.",
    ),
    "mend_baseline": (
        'See "slicewatch samples {run} --outcome {outcome}", mend that, then run: slicewatch '
        "baseline pin {suite!q} --target {target!q}",
        "Open the baseline's run to see the samples, mend that, and pin a new run.",
    ),
    "override": (
        "To override it: slicewatch override {release} --name NAME --reason WHY",
        "Review on Releases overrides it.",
    ),
    "pin": (
        "Pin one with: slicewatch baseline pin {suite!q} --target {target!q}",
        "Launch a run, and press Pin as the baseline.",
    ),
    "pin_again": (
        'Win the loss back, or accept it with "slicewatch baseline pin {suite!q} --run {run}", '
        "which makes the baseline the anchor, and gate again.",
        "Win the loss back, or press Accept the loss so far.",
    ),
    "unset_limit": (
        'Or remove "{setting}" under "gate".',
        "Or empty its limit under Gate → Thresholds, and press Decide again.",
    ),
    "weigh_churn": (
        'Read the broken and fixed cases, then gate again with --override REASON, or set "churn: '
        'settle".',
        "Read the broken and fixed cases below, then override it under Review.",
    ),
    "pin_deeper": (
        "Pin one with more repeats: slicewatch baseline pin {suite!q} --target {target!q} "
        "--repeats 20",
        "Pin a new run with 20 repeats.",
    ),
    "raise_cap": (
        "Raise it (--max-cost, --max-calls) and try again.",
        "Raise it under Gate → Thresholds and try again.",
    ),
    "raise_total_drop": (
        "Win the loss back, raise max_total_drop, or gate again with --override REASON.",
        "Win the loss back, raise the limit under Gate → Thresholds, or override it under Review.",
    ),
    "replace": ("Choose another folder, or replace it with --force.", ""),
    "restore": (
        'Move it aside, with its -wal file, and run "slicewatch restore" on a backup.',
        'On the server, move it aside and run "slicewatch restore" on a backup.',
    ),
    "resume": ("To continue: slicewatch run --resume {job}", "Resume continues it."),
    # These are one option or one command, where a page has a field or a list in plain sight.
    "give": ("Give it with --{option}.", ""),
    "see": ('"slicewatch {command}" lists them.', ""),
    "use": (
        '"slicewatch {command}" does that.',
        'On the server, "slicewatch {command}" does that.',
    ),
    "check_store": ("Name the store with --db.", ""),
}
Medium = Literal["command", "page"]
_OR_THRESHOLD = 'Or set "rule: threshold" under "gate" to block on any drop past max_drop.'
#: `:noun` counts a number, `!l` lists names, and `!j` joins them with "and".
_SENTENCES = {
    # What holds a release.
    "backfill_due": "Coverage drift: the golden set is due for backfill on {slices!l}.",
    "baseline_passes_nothing": "Mend the {dimensions!j} scorer, its threshold or the expected "
    "answers, or choose a baseline that passes some cases.",
    "cap_kept_cases_out": "The cap of {cap} kept some removed cases from being run.",
    "churn_holds": 'The suite asks for a look at every such fall ("churn: hold").',
    "crept": "Small drops have added up since a person last pinned.",
    "total_under_max_drop": "The baseline is the anchor, so pinning it again would not help.",
    "edits_open": "",
    "empty_answers": 'Mend the target, or add a "task" scorer that says what an answer must hold.',
    "file_is_stale": "A new pin does not change the baseline file.",
    "judge_not_trusted": 'The {dimension} judge "{judge}" is {state}.',
    "no_case_paired": "Cases are paired by id, variables and context, so it takes a new baseline.",
    "no_context": '"{target}" returned no context where the baseline had one. Mend its retrieval '
    "and gate again. If that is meant, it takes a new baseline.",
    "no_cost": 'No price is known for "{target}". Give a model "price: {{input: DOLLARS, output: '
    'DOLLARS}}" for a million tokens, or have a function or a file report "cost". A baseline '
    "without one must then be pinned again.",
    "no_tokens": 'Both sides must report "input_tokens" and "output_tokens" alike, and "{target}" '
    "does not. An app needs its instrumentor for that, and a streamed call its usage. A baseline "
    "without them must be pinned again.",
    "nothing_scored": 'Nothing scores these answers, so no drop could show. Add "scorers" or '
    '"metrics" to the suite.',
    "other_user": "Another user holds other conversations, so it takes a new baseline.",
    "prompt_not_replayed": "The prompt is new, but {traces:trace} held only messages, which go "
    "to the model without it. Map the traces' fields to the prompt's variables.",
    "reserve_not_answered": 'The baseline has no answers to the reserve, and "{target}" can no '
    "longer be asked as it was then.",
    "reserve_of_finished_run": "A finished run draws nothing from the reserve.",
    "reserve_over_cap": "The cap of {cap} left no room for the reserve.",
    "samples_missing": '"{target}" has {errors:error}{mostly} and {unscored:,} unscored.',
    "scores_missing": "Some samples have no latency, or no score under the current scorers: a "
    "recorded file lacks it, or the answer was forgotten. Take a new baseline that has them.",
    "spot_check_due": "One person's blind labels on both sides' answers to "
    "{cases:case} would show whether the {dimension} judge can be believed.",
    "too_few_cases": "It takes more cases of {slices!l}.",
    "traces_to_label": "The sides answered {traces:trace} differently, and no scorer can tell "
    "their {dimension}. One person's blind labels would.",
    "too_few_traces": "Replay needs {fewest} or more traces from the last {days:day} and cases in "
    "the production bucket, and found {traces:trace}.",
    "traces_missing": "Too many replayed traces have no score.",
    "unknown_without_edits": "Without the edits, what is unknown counts as an error: a removed "
    "case that was not run, or a score from a scorer that is gone.",
    "unproven_by_cap": "The cap of {cap} left no room to ask again.",
    "unproven_finished": "A finished run is not asked again.",
    "unproven_recorded": f"Record more answers for each case. {_OR_THRESHOLD}",
    "unproven_shallow": "A baseline with one sample a case may just have been lucky.",
    "warn_mode_open": '"mode: warn" was set after the pin, so it counts once it is accepted.',
    # What is good to know.
    "baseline_replaced": "This is decided against {old}, but {new} has been pinned since the gate "
    "began.",
    "blocked_before": "This candidate was blocked {times:time} before ({releases!l}). As the "
    "baseline, it would hide that drop from later gates.",
    "case_archived": 'The file of "{suite}" changed, so "{case}" is archived: {objection}',
    "expected_unused": '{source}: there is no metric "{name}", so nothing reads "expected:{name}".',
    "file_differs": '{file} differs from the stored suite "{suite}", which was edited in the '
    "browser or by a command. This uses the file, and both versions are kept. Name the suite to "
    "use the edits; the Goldens page can export or drop them.",
    "forgotten_in_file": "{file} still has cases that were forgotten ({cases}). They are left out. "
    "Remove them there too.",
    "of_a_branch": "It is from the branch {branch}. As the baseline, its cases and thresholds "
    "count "
    "for every branch, so merge it first.",
    "newer_baseline_there": "The server has a newer baseline, which stays. It took the judges' "
    "trust.",
    "held_before": "This very candidate was held in {release}, since it may be worse. As the "
    "baseline, it would hide that from later gates.",
    "judge_left_stale": 'Calibrating the stale judge "{judge}" takes {takes}, which the cap of '
    "{cap} leaves no room for.",
    "judge_unreadable": 'The judge "{judge}" is left out until it is saved anew: {cause}',
    "judge_will_hold": 'The judge "{judge}" is not trusted, so a gate against this file will hold. '
    "Calibrate it and export again.",
    "name_shared": '{file} and {other} are both named "{suite}", so they share one baseline and '
    'history. If they are different suites, give one another "name".',
    "no_spans": "No span came to port {port} within {seconds:g} s of an answer. Have the app "
    "continue "
    "its traceparent, and export OTLP over HTTP to http://127.0.0.1:{port}.",
    "not_captured": "The app's calls through {libraries!j} are not captured, so what they cost, "
    "call and retrieve is not known. To capture them: {command}",
    "no_seal": "{file} has no seal, so an edit to its scores might not show.",
    "not_encrypted": "{file} is not encrypted.",
    "pin_cut_short": "The cap of {cap} keeps the baseline at {depth:repeat}, not {wanted}. The "
    "gate will miss more small drops.",
    "pin_drawn_afresh": "The target no longer answers as it did in {run}, so none of that pin's "
    "answers are taken over.",
    "pinned_as_it_is": "{run} is pinned as it is, since it can't be drawn deeper. {cause}",
    "plugin_broken": "{cause}",
    "prompt_not_sent": '"{target}" is given the variables and not the prompt, so another prompt '
    "may change nothing.",
    "put_aside": "{file} held something else, which is now in {kept}.",
    "reserve_not_pinned": "The reserve takes {takes}, which the cap of {cap} leaves no room for. A "
    "gate can then use it only while this target can still be asked.",
    "run_was_stopped": "{release} stopped this run, and nobody overrode it. {headline}.",
    "slices_alike": '{source}: "{first}" and "{other}" are two slices. If they are one, spell it '
    "one way.",
    "smoke_only": "Smoke checks only the total on a few cases.",
    "tag_unsliced": '{source}: "tag:{key}" has a value for nearly every case, so it makes '
    "no slices.",
    # The cause is what a file or a server said.
    "left_out": "{cause}",
    "not_published": "It was not published, and its verdict stands. {cause} Its bundle is kept.",
    "not_timestamped": "{cause} The receipt can be timestamped later.",
    "prompt_doubt": "{cause}",
}


class _Wording(Formatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        conversions: dict[str | None, Callable[[Any], Any]] = {
            "q": lambda text: shlex.quote(str(text)),
            "o": lambda name: f" --baseline {shlex.quote(name)}" if name else "",
            "l": lambda names: listing(names, 5),
            "j": joined,
        }
        return conversions.get(conversion, lambda same: same)(value)

    def format_field(self, value: Any, format_spec: str) -> str:
        return count(value, format_spec) if format_spec.isalpha() else format(value, format_spec)


def sentence(finding: Finding, medium: Medium = "command") -> str:
    values = dict(finding.values)
    if "mostly" in values:
        values["mostly"] = (
            f' (mostly "{one_line(error, 200)}")' if (error := values["mostly"]) else ""
        )
    return with_action(
        _Wording().format(_SENTENCES[finding.code], **values), finding.action, medium
    )


def with_action(text: str, action: Action | None, medium: Medium = "command") -> str:
    template = ACTIONS[action.code][medium == "page"] if action else ""
    return f"{text} {_Wording().format(template, **action.values if action else {})}".strip()


def explained(error: SlicewatchError, medium: Medium = "command") -> str:
    return with_action(str(error), error.action, medium)


def _as_a_warning(finding: Finding) -> None:
    warnings.warn(sentence(finding), SlicewatchWarning, stacklevel=1)


_listener: ContextVar[Callable[[Finding], None]] = ContextVar("listener", default=_as_a_warning)


def warn(code: str, action: Action | None = None, /, **values: Any) -> None:
    tell(Finding(code, values, "warning", action))


def tell(finding: Finding) -> None:
    _listener.get()(finding)


@contextmanager
def collected(*, passing_on: bool = False) -> Iterator[list[Finding]]:
    """What is told inside the block, for a page to show or a job to keep."""
    found: list[Finding] = []
    outer = _listener.get()

    def listen(finding: Finding) -> None:
        if finding not in found:
            found.append(finding)
        if passing_on:
            outer(finding)

    before = _listener.set(listen)
    try:
        yield found
    finally:
        _listener.reset(before)
