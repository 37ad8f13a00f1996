"""The gate without a store: baseline files, the comment, JUnit and the workflows."""

import json
import os
import shlex
import shutil
import subprocess
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from string import Template

import pytest
import time_machine
from junitparser import Error, Failure, JUnitXml
from markdown_it import MarkdownIt
from ruamel.yaml import YAML

from slicewatch import InputError, Workspace
from slicewatch.clock import now
from slicewatch.model.errors import SlicewatchWarning
from slicewatch.reports import markdown
from tests.integration.gate.test_gate import cell, gate, outputs, two_slices
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.programs import CHECKOUT, cli, cli_json, program

WORKFLOW = CHECKOUT / "docs/ci/github.yml"


def judge_or_answer(call):
    """The model "bad" fails slice a. The judge "strict" wants a word that no answer has."""
    model = call.body["model"]
    if model in ("judge", "strict"):
        passes = model == "judge" and "wrong" not in call.prompt
        return json.dumps({"reason": "read", "score": int(passes)})
    return "wrong" if model == "bad" and int(call.prompt[1:]) < 8 else call.prompt


@pytest.fixture
def judged(workspace, provider):
    """Writes a suite whose judge is trusted, and exports its baseline."""
    provider.answer = judge_or_answer

    def write(judge="judge", **gate_settings):
        return write_suite(
            two_slices(),
            "repo",
            scorers={"task": {"type": "judge", "judge": "j"}},
            judges={"j": provider.target(model=f"openai/{judge}", rubric="Right?", scale="binary")},
            targets={name: provider.target(model=f"openai/{name}") for name in ("good", "bad")},
            gate=gate_settings,
        ).absolute()

    labels = [
        {"id": n, "input": f"q{n}", "output": "fine" if n % 2 else "wrong", "rater:a": n % 2}
        for n in range(120)
    ]
    write_csv("labels.csv", labels)
    cli_json("audit", "import", "labels.csv", "--name", "set", "--dimension", "task")
    cli_json("calibrate", "j", "--audit-set", "set", "--suite", write())
    workspace.pin_baseline(write(), target="good", repeats=5)
    cli_json("baseline", "export", write(), "-o", "repo/baseline.json")
    return write


def gate_in_an_empty_folder(monkeypatch, suite, target, name):
    monkeypatch.chdir(shutil.copytree(suite.parent, suite.parents[1] / name))
    return Workspace().gate("suite.yaml", target=target, baseline="baseline.json")


def decided(release):
    return release.verdict, [each for each in release.cells if each.dimension != "latency"]


def calls_to(provider, model):
    return sum(call.body["model"] == model for call in provider.calls)


@pytest.mark.parametrize(("target", "verdict"), [("good", "pass"), ("bad", "block")])
def test_a_baseline_file_gives_the_stores_verdict_also_a_month_later(
    workspace, provider, judged, monkeypatch, target, verdict
):
    suite = judged()
    from_store = workspace.gate(suite, target=target)
    assert from_store.verdict == verdict
    for days, calibrated in ((0, 0), (30, 120)):
        provider.calls.clear()
        with time_machine.travel(now() + timedelta(days=days)):
            release = gate_in_an_empty_folder(monkeypatch, suite, target, f"ci{days}")
        assert decided(release) == decided(from_store)
        assert release.judges[0].state == "trusted"
        # Only answers that the baseline never gave are judged, and each of them once.
        assert calls_to(provider, "judge") == calibrated + 8 * (target == "bad")


def test_a_judge_that_has_drifted_since_the_export_holds(provider, judged, monkeypatch):
    suite = judged()
    provider.answer = lambda call: '{"score": 1}' if call.body["model"] == "judge" else call.prompt
    with time_machine.travel(now() + timedelta(days=30)):
        release = gate_in_an_empty_folder(monkeypatch, suite, "good", "ci")
    assert (release.verdict, release.judges[0].state) == ("hold", "retired")


def test_a_changed_judge_never_shows_as_a_model_regression(workspace, judged, monkeypatch):
    suite = judged("strict", allow_uncalibrated=True)
    for release in (
        workspace.gate(suite, target="good"),
        gate_in_an_empty_folder(monkeypatch, suite, "good", "ci"),
    ):
        assert (release.verdict, release.moved) == ("hold", ("judge",))
        assert cell(release, "all").cause == "blind"
        assert (cell(release, "all").baseline, cell(release, "all").candidate) == (0, 0)


def test_the_file_is_stable_has_a_line_a_case_and_holds_no_key(workspace, provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-very-secret")
    suite = write_suite(echo_cases(3), targets={"t": provider.target(api_key_env="MY_KEY")})
    workspace.pin_baseline(suite, target="t")
    for name in ("a.json", "b.json"):
        workspace.export_baseline(suite, name)
    text = Path("a.json").read_text()
    assert text == Path("b.json").read_text()
    assert json.loads(text)["format"] == 2
    assert sum('"output": "q' in line for line in text.splitlines()) == 3
    assert "sk-very-secret" not in text
    assert str(Path.cwd()) not in text
    first, second = (workspace.gate(suite, target="t", baseline="a.json") for _ in range(2))
    assert (first.verdict, first.baseline.run) == ("pass", second.baseline.run)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "not a whole baseline file"),
        (lambda text: "<<<<<<< HEAD\n" + text, "line 1: this is not a whole"),
        (lambda text: "{}", "no baseline file"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "Upgrade Slicewatch"),
        (lambda text: text.replace('"expected": "q1"', '"expected": "x"'), "its dataset no longer"),
        (
            lambda text: text.replace('"repeats": [[[', '"repeats": [[], [['),
            "do not match its cases",
        ),
        (lambda text: text.replace('"value": 1.0', '"value": 7'), "changed after its export"),
        (lambda text: text.replace('"suite": "tiny"', '"suite": "other"'), 'baseline of "other"'),
    ],
)
def test_a_damaged_file_is_refused_before_any_work(workspace, damage, message):
    answers = outputs(echo_cases(2))
    suite = write_recorded_suite(echo_cases(2), answers, answers)
    workspace.pin_baseline(suite, target="old")
    workspace.export_baseline(suite, "b.json")
    Path("b.json").write_text(damage(Path("b.json").read_text()))
    with pytest.raises(InputError, match=message):
        Workspace("new.db").gate(suite, target="new", baseline="b.json")
    assert not Path("new.db").exists()


def test_exporting_warns_of_a_judge_that_would_hold(workspace, provider):
    provider.answer = judge_or_answer
    suite = write_suite(
        echo_cases(1),
        scorers={"task": {"type": "judge", "judge": "j"}},
        judges={"j": provider.target(model="openai/judge", rubric="Right?", scale="binary")},
        targets={"t": provider.target()},
    )
    workspace.pin_baseline(suite, target="t", repeats=1)
    with pytest.warns(SlicewatchWarning, match='"j" is not trusted'):
        workspace.export_baseline(suite, "b.json")


HOSTILE = "a|b `c` ![](http://h.test/x) <script>1</script> @team #12 www.h.test **d** $e$ \x1b"


def test_users_text_stays_text_in_the_comment_and_junit():
    cases = echo_cases(8, **{"tag:k": HOSTILE[:-2], "title": HOSTILE})
    answer = f"{HOSTILE}\n\n```\n</pre></details>\n\n# big"
    suite = write_recorded_suite(cases, outputs(cases), {case["id"]: answer for case in cases})
    words = ("gate", suite, "gone.yaml", "--baseline", "old", "--target", "new")
    assert cli(*words, "--markdown", "out/c.md", "--junit", "out/j.xml").returncode == 2
    comment = Path("out/c.md").read_text()
    page = MarkdownIt("gfm-like").render(comment)
    for absent in ("<script", "<img", "<a ", "<h1", "<strong>d", "@team", "\x1b"):
        assert absent not in page
    assert page.count("<details>") == page.count("</details>") == 5
    assert page.count("<td") == 2 * 9
    for said in ("What moved:</strong> model", "How sure", "-100.0", "gone.yaml was not gated"):
        assert said in page
    gated, failed = JUnitXml.fromfile("out/j.xml")
    assert [(case.name, type(case.result[0])) for case in (*gated, *failed)] == [
        ("all task", Failure),
        (f"k={HOSTILE[:-2]} task", Failure),
        ("gate", Error),
    ]


def test_junit_never_passes_a_stopped_release(workspace):
    first, second = echo_cases(2)
    answers = {"c0": "q0", "c1": "wrong"}
    workspace.pin_baseline(write_recorded_suite([first], answers, answers), target="old")
    suite = write_recorded_suite([first, second | {"critical": "true"}], answers, answers)
    assert cli_json("gate", suite, "--target", "new", "--junit", "j.xml", status=1)["examples"]
    report = JUnitXml.fromfile("j.xml")
    assert (report.tests, report.failures) == (2, 1)


def test_the_comment_keeps_within_githubs_limit(workspace):
    cases = [case | {"tag:k": f"{n // 2}{'<' * 150}"} for n, case in enumerate(echo_cases(200))]
    new = {case["id"]: "<&>" * 5000 for case in cases}
    release = gate(workspace, cases, outputs(cases), new, gate={"rule": "threshold"})
    for copies in (1, 5, 150):
        comment = markdown.comment([release] * copies)
        assert len(comment) <= 65_536
        assert "Blocked" in comment
    assert markdown.comment([release]).count("<details>") == 5


def test_the_workflow_passes_actionlint():
    program("shellcheck")  # actionlint checks the scripts only if it finds this
    checked = subprocess.run([program("actionlint"), WORKFLOW], capture_output=True, text=True)
    assert (checked.returncode, checked.stdout) == (0, "")


def test_the_workflow_updates_one_comment_in_place():
    program("jq")
    comments = [{"id": n, "user": {"type": "User"}, "body": markdown.MARKER} for n in range(150)]

    class GitHub(BaseHTTPRequestHandler):
        def do_GET(self):
            page = int(self.path.rpartition("=")[2])
            self.reply(comments[100 * (page - 1) : 100 * page])

        def do_POST(self):
            comments.append({"id": len(comments), "user": {"type": "Bot"}, **self.sent()})
            self.reply({})

        def do_PATCH(self):
            comments[int(self.path.removeprefix("/repos/o/r/issues/comments/"))] |= self.sent()
            self.reply({})

        def sent(self):
            return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

        def reply(self, document):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    script = YAML().load(WORKFLOW)["jobs"]["gate"]["steps"][-1]["run"]
    with HTTPServer(("127.0.0.1", 0), GitHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"PATH": os.environ["PATH"], "GITHUB_REPOSITORY": "o/r", "NUMBER": "1", "TOKEN": "t"}
        env["GITHUB_API_URL"] = f"http://127.0.0.1:{server.server_port}"
        for verdict in ("first", 'second "$(false)"'):
            Path("slicewatch.md").write_text(f"{markdown.MARKER}\n{verdict}")
            subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=env, check=True)
        server.shutdown()
    assert [each["body"] for each in comments[150:]] == [f'{markdown.MARKER}\nsecond "$(false)"']


def test_the_gitlab_jobs_command_runs(workspace):
    job = YAML().load(Path(cli_json("init", "evals", "--ci", "gitlab")["files"][0]))["slicewatch"]
    words = shlex.split(Template(job["script"][-1]).substitute(job["variables"]))
    workspace.pin_baseline("evals/suite.yaml", target="current")
    workspace.export_baseline("evals/suite.yaml", "evals/baseline.json")
    assert "Blocked" in cli(*words[1:], "--db", "ci.db").stdout
    assert JUnitXml.fromfile(job["artifacts"]["reports"]["junit"]).failures > 0
