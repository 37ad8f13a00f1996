from pathlib import Path

import pytest

from slicewatch import InputError, Workspace
from slicewatch.clock import now
from slicewatch.model.errors import SlicewatchWarning
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json
from tests.support.provider import Answer
from tests.support.sliced import cell

GRADED = {"type": "recorded", "graded": True}
CASES = [case | {"tag:s": "ab"[n // 20]} for n, case in enumerate(echo_cases(40))]


def answers(**columns):
    """A column is a value, or a function of the case's number."""
    return [
        {"id": f"c{n}", "output": f"q{n}"}
        | {name: each(n) if callable(each) else each for name, each in columns.items()}
        for n in range(40)
    ]


def tone(first, second=None):
    return answers(**{"score:Tone": lambda n: first if n < 20 or second is None else second})


def gate(old, new, **settings):
    suite = write_recorded_suite(CASES, old, new, **settings)
    return Workspace().gate(suite, baseline="old", target="new")


def test_a_graded_score_that_falls_blocks_though_it_never_reached_the_threshold():
    release = gate(tone(0.8), tone(0.8, 0.2), metrics={"Tone": GRADED})
    fallen = cell(release, "s=b", "Tone")
    assert (release.verdict, fallen.status) == ("block", "regressed")
    assert (fallen.baseline, fallen.candidate) == pytest.approx((0.8, 0.2))
    assert cell(release, "s=a", "Tone").status == "ok"
    assert "Tone fell 60 points on s=b" in release.headline
    assert release.examples[0].reason == "recorded as 0.2"


@pytest.mark.parametrize(
    ("limits", "verdict"),
    [
        ({}, "block"),
        ({"max_drop": {"task": 0.5}}, "block"),
        ({"max_drop": {"Tone": 0.25}}, "pass"),
        ({"max_drop": 0.25}, "pass"),
        ({"max_drop": 0.25, "slices": {"s=b": {"max_drop": {"Tone": 0.1}}}}, "block"),
    ],
)
def test_a_metric_has_limits_of_its_own(limits, verdict):
    assert gate(tone(0.8), tone(0.8, 0.6), metrics={"Tone": GRADED}, gate=limits).verdict == verdict


def test_a_metric_is_held_to_its_own_column_and_else_to_expected(workspace):
    cases = [*echo_cases(2), {"id": "own", "q": "q9", "expected": "q9", "expected:Named": "x"}]
    said = {"c0": "q0", "c1": "q1", "own": "q9"}
    suite = write_recorded_suite(cases, said, said, metrics={"named": "contains"})
    found = workspace.samples(workspace.run(suite, target="old").run)
    assert [each.reasons["named"] for each in found][1:] == ['contains "q1"', 'lacks "x"']


def test_a_column_for_no_metric_is_warned_of(workspace):
    cases = echo_cases(1, **{"expected:tne": "x"})
    suite = write_recorded_suite(cases, {"c0": "q0"}, {"c0": "q0"}, metrics={"tone": "exact"})
    with pytest.warns(SlicewatchWarning, match='nothing reads "expected:tne"'):
        workspace.run(suite, target="old")


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"metrics": {"task": "exact"}}, '"task" is a built-in dimension'),
        ({"metrics": {"Cost": "exact"}}, '"Cost" is a built-in dimension'),
        ({"metrics": {"precision": "exact"}}, "built-in dimension"),
        ({"metrics": {"a.b": "exact"}}, "can't name a metric"),
        ({"metrics": {"f1": "exact", "F1": "exact"}}, "would share their columns"),
        ({"metrics": {f"m{n}": "exact" for n in range(51)}}, "51, over the limit of 50"),
        ({"metrics": {"tone": "exact"}, "gate": {"max_drop": {"tne": 0.1}}}, 'mean "tone"'),
        ({"gate": {"slices": {"all": {"max_total_drop": {"x": 0.1}}}}}, 'no metric "x"'),
        ({"gate": {"max_drop": {"cost": 0.1}}}, "max_cost_rise"),
        ({"gate": {"max_drop": {"precision": 0.1}}}, "Only a label scorer"),
        ({"metrics": {"tone": "exact"}, "gate": {"max_drop": {"tone": 5}}}, "less than or equal"),
        ({"scorers": {"task": "label"}, "metrics": {"again": "label"}}, "both have a label"),
        ({"scorers": {"safety": {"type": "exact", "graded": True}}}, 'can\'t be "graded"'),
        ({"metrics": {"sum": "number"}}, r'sum: the number scorer .* "expected:sum"'),
    ],
)
def test_bad_input_is_refused_before_any_call(workspace, provider, settings, said):
    suite = write_suite(echo_cases(2), targets={"t": provider.target()}, **settings)
    with pytest.raises(InputError, match=said):
        workspace.run(suite, target="t")
    assert provider.calls == []


@pytest.mark.parametrize("returned", ["1.5", "-0.1", "float('nan')", "None"])
def test_a_score_off_the_scale_is_unscored_and_holds(returned):
    Path("mine.py").write_text(f"def f(output, case): return {returned} if output == 'x' else 1")
    metric = {"type": "python", "function": "mine:f", "graded": True}
    broken = answers(output=lambda n: "x" if n > 30 else f"q{n}")
    release = gate(answers(), broken, scorers={}, metrics={"m": metric})
    assert (release.verdict, cell(release, "s=b", "m").cause) == ("hold", "missing")
    assert cell(release, "s=b", "m").candidate == 1


@pytest.mark.parametrize(
    "edit",
    [
        {"metrics": {}},
        {"metrics": {"Tone": GRADED}, "gate": {"max_drop": {"Tone": 0.9}}},
        {"metrics": {"Tone": {"type": "recorded", "threshold": 0.1}}},
    ],
)
def test_an_edit_to_a_metric_hides_no_block(workspace, edit):
    suite = write_recorded_suite(CASES, tone(0.8), tone(0.8, 0.2), metrics={"Tone": GRADED})
    workspace.pin_baseline(suite, target="old")
    write_recorded_suite(CASES, tone(0.8), tone(0.8, 0.2), **edit)
    release = workspace.gate(suite, target="new")
    assert (release.verdict, release.unedited.verdict) == ("hold", "block")
    workspace.accept_edits(suite, name="ada", reason="meant")
    assert workspace.gate(suite, target="new").verdict == "pass"


def test_editing_what_a_metric_expects_hides_no_block(workspace):
    def write(expected):
        cases = [case | {"expected:named": expected} for case in CASES]
        sides = answers(output="old new"), answers(output="new")
        return write_recorded_suite(cases, *sides, scorers={}, metrics={"named": "contains"})

    workspace.pin_baseline(write("old"), target="old")
    release = workspace.gate(write("new"), target="new")
    assert (release.verdict, release.edits[0].after) == ("hold", "expected:named: new")


def test_a_metric_reaches_the_baseline_file_every_report_the_receipt_and_drift(workspace):
    name = "answers"  # a key of the baseline file's own lines
    sides = (answers(**{f"score:{name}": each}) for each in (0.8, 0.2))
    suite = write_recorded_suite(CASES, *sides, metrics={name: GRADED})
    workspace.pin_baseline(suite, target="old")
    workspace.export_baseline(suite, "base.json")
    files = ["--junit", "r.xml", "--markdown", "r.md", "--html", "r.html", "--db", "ci.db"]
    assert cli("gate", suite, "-t", "new", "--baseline", "base.json", *files).returncode == 1
    assert f"s=b {name}" in Path("r.xml").read_text()
    assert f"| s=b | {name} | 20 | 80.0 | 20.0 |" in Path("r.md").read_text()
    assert f"<th>{name}</th>" in Path("r.html").read_text()
    (release,) = (in_ci := Workspace("ci.db")).releases()
    receipt = in_ci.export_receipt(release.release, "bundle.zip", bundle=True)
    assert receipt["scores"]["by_slice"]["s=a"][name] == pytest.approx(0.2)
    assert cli("receipt", "verify", "bundle.zip").returncode == 0
    drift = cli_json("drift", suite, "--kind", "quality", "--dimension", name, "--db", "ci.db")
    assert {each["name"] for each in drift["series"]} == {"all", "s=a", "s=b"}
    cli("suite", "export", suite, "-o", "out")
    assert (
        Workspace("other.db").run("out/suite.yaml", target="new").manifest
        == release.candidate.manifest
    )


def test_a_metric_is_replayed_unless_it_needs_a_column_that_traces_lack(workspace, provider):
    cases = [case | {"expected:own": "q"} for case in echo_cases(20)]
    metrics = {"plain": {"type": "regex", "pattern": "^q"}, "own": "contains"}
    suite = write_suite(cases, targets={"t": provider.target()}, metrics=metrics)
    rows = [{"timestamp": now(), "q": f"t{n}", "expected": f"t{n}"} for n in range(20)]
    write_csv("traces.csv", rows)
    workspace.import_traces(suite, "traces.csv")
    release = workspace.gate(suite, baseline="t", target="t", layer="replay", repeats=1)
    assert {g.dimension: g.status for g in release.replay.cells} == {
        "task": "ok",
        "plain": "regressed",
    }


def test_a_judge_behind_a_metric_must_be_calibrated_on_that_metric():
    Path("mine.py").write_text("def polite(output, case): return 'rude' not in output")
    settings = {
        "judges": {"manners": {"python": "mine:polite"}},
        "metrics": {"tone": {"type": "judge", "judge": "manners"}},
    }
    rows = [
        {"id": n, "input": "q", "output": f"{'rude' * (n % 2)} {n}", "rater:a": 1 - n % 2}
        for n in range(100)
    ]
    write_csv("audit.csv", rows)
    for dimension, verdict in (("task", "hold"), ("tone", "pass")):
        gate(answers(), answers(), **settings)
        cli("audit", "import", "audit.csv", "--name", dimension, "--dimension", dimension)
        assert cli_json("calibrate", "manners", "--audit-set", dimension)["state"] == "trusted"
        assert gate(answers(), answers(), **settings).verdict == verdict
    misspelt = cli("audit", "import", "audit.csv", "--name", "x", "--dimension", "tonne")
    assert 'Did you mean "tone"' in misspelt.stderr


def test_a_command_adds_a_metric_and_removes_it_with_its_limits():
    cli("suite", "create", "s", "--prompt", "{{q}}")
    cli("suite", "scoring", "s", "--metric", "hits", "--scorer", "retrieval", "--set", "k=5")
    assert cli("thresholds", "s", "max_drop.hits=0.2").returncode == 0
    assert 'no metric "hit"' in cli("thresholds", "s", "max_drop.hit=0.2").stderr
    cli("suite", "export", "s", "-o", "with")
    assert "k: 5" in Path("with/suite.yaml").read_text()
    cli("suite", "scoring", "s", "--metric", "hits", "--scorer", "none")
    cli("suite", "export", "s", "-o", "without")
    assert "hits" not in Path("without/suite.yaml").read_text()


def usage(factor):
    """Cases differ a hundredfold, so that doubling moves few of them past any common cut."""
    scale = lambda n: (10 + 50 * (n % 20)) * (factor if n >= 20 else 1)  # noqa: E731
    return answers(input_tokens=scale, output_tokens=scale, cost=lambda n: f"{scale(n) / 1e6:f}")


@pytest.mark.parametrize("dimension", ["tokens", "cost"])
def test_a_doubled_figure_on_one_slice_blocks_where_its_limit_is_set(dimension):
    release = gate(usage(1), usage(2), gate={f"max_{dimension}_rise": 0.5, "usual_limits": False})
    doubled = cell(release, "s=b", dimension)
    assert (release.verdict, doubled.cause) == ("block", "rise")
    mean = {"tokens": 2 * 485, "cost": 485e-6}[dimension]
    assert (doubled.baseline, doubled.candidate) == pytest.approx((mean, 2 * mean))
    assert cell(release, "s=a", dimension).status == "ok"
    assert {each.dimension for each in release.cells} == {"task", dimension}
    Workspace().export_receipt(release.release, "bundle.zip", bundle=True)
    assert cli("receipt", "verify", "bundle.zip").returncode == 0


def test_a_limit_on_one_slice_gives_only_that_a_cell():
    limits = {"slices": {"s=a": {"max_cost_rise": 0.5}}, "usual_limits": False}
    release = gate(usage(1), usage(2), gate=limits)
    assert [c.slice for c in release.cells if c.dimension == "cost"] == ["s=a"]
    assert release.verdict == "pass"


def test_the_change_in_cost_shows_without_a_limit():
    suite = write_recorded_suite(
        CASES, answers(cost="$0.002"), answers(cost=0.01), gate={"usual_limits": False}
    )
    done = cli("gate", suite, "--baseline", "old", "-t", "new", "--markdown", "r.md")
    assert done.returncode == 0
    assert "5.0 times as much. A sample takes: $0.01 (baseline: $0.002)" in done.stdout
    assert "5.0 times as much" in Path("r.md").read_text()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [({}, {}, "new"), ({"cost": 1}, {}, "new"), ({}, {"cost": 1}, "old")],
)
def test_a_limit_with_no_price_holds_and_says_so(old, new, named):
    release = gate(answers(**old), answers(**new), gate={"max_cost_rise": 0.5})
    assert release.headline.startswith("Held: the limit on cost has no price to go by")
    assert release.remedies[0].startswith(f'No price is known for "{named}"')


def test_a_candidate_that_stops_counting_its_input_holds():
    both, output_only = answers(input_tokens=90, output_tokens=10), answers(output_tokens=90)
    assert gate(both, output_only, gate={"max_tokens_rise": 0.5}).verdict == "hold"


def test_a_priced_model_is_gated_on_cost_and_one_error_does_not_hold_it(workspace, provider):
    def priced(dollars):
        return provider.target(price={"input": dollars, "output": dollars}, retries=0)

    targets = {"cheap": priced(1), "dear": priced(5)}
    suite = write_suite(echo_cases(40), targets=targets, gate={"max_cost_rise": 0.5})
    workspace.pin_baseline(suite, target="cheap", repeats=3)
    dear = workspace.gate(suite, target="dear")
    assert dear.headline.startswith("Blocked: cost rose $0.00004 overall")
    failing = iter(["{}"])
    provider.answer = lambda call: Answer(raw=next(failing, None), text=call.prompt)
    assert workspace.gate(suite, target="cheap").verdict == "pass"
