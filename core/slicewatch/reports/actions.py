"""Each action, as a command's user and as a page's user takes it."""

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
        "Decide against the new baseline does that with no call.",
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
        "Win the loss back, or press Make the baseline the anchor.",
    ),
    "unset_limit": (
        'Or remove "{setting}" under "gate".',
        "Or empty its limit under Gate → Thresholds, and press Decide again.",
    ),
    "weigh_churn": (
        'Read the broken and fixed cases, then gate again with --override REASON, or set "churn: '
        'allow".',
        "Read the broken and fixed cases below, then override it under Review.",
    ),
    "pin_deeper": (
        "Pin a deeper one: slicewatch baseline pin {suite!q} --target {target!q} --repeats 20",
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
