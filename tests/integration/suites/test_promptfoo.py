import asyncio
import json
import re
from pathlib import Path

import pytest

from slicewatch.model.scorer import Answer, parse_scorer
from slicewatch.scorers.grading import grade
from slicewatch.suites.promptfoo import assertions
from slicewatch.suites.promptfoo.config import convert
from slicewatch.suites.suite_file import read_suite_file
from tests.support.files import write_suite
from tests.support.programs import cli, cli_json, public_data
from tests.support.provider import Answer as Reply

CONFIG = """
description: Translation
prompts: [file://prompts.txt, "prompt.py:make"]
providers:
  - {id: "openai:chat:small", config: {temperature: 0, apiBaseUrl: ADDRESS/v1, apiKey: sk-secret}}
  - id: http
    config: {url: ADDRESS/ask, body: {q: "{{prompt}}"}, transformResponse: json.answer.text}
  - "python:provider.py"
defaultTest:
  metadata: {team: docs}
  assert: [{type: not-icontains, value: sorry}, {type: latency, threshold: 60000}]
tests:
  - description: Two languages
    vars: {title: file://title.txt, language: [French, German]}
    assert:
      - {type: contains, value: "{{language}}"}
      - {type: javascript, value: "require('fs').openSync('ran', 'w')"}
  - file://more.csv
"""


def test_both_example_tables_import_with_their_checks_and_tags():
    exports = public_data("exports")
    cli("suite", "create", "topics", "--prompt", "Explain {{topic}}")
    found = cli_json("cases", "import", "topics", exports / "promptfoo-metadata.csv")
    assert (found["added"], found["left_out"]) == (3, [])
    case = cli_json("cases", "list", "topics")["cases"][1]
    anywhere = {"type": "contains", "value": "quantum", "whole_words": False}
    assert case["checks"] == [anywhere, {"type": "judge"}]
    assert case["rubric"] == "Does this describe quantum physics accurately?"
    assert case["tags"] == {
        "category": ["science"],
        "tags": ["advanced,theory", "physics", "quantum"],
    }

    prompt = ["--prompt", "{{name}} asks: {{question}}"]
    cli_json("suite", "from-promptfoo", exports / "promptfoo-rubric.csv", "-o", "shop", *prompt)
    cases = read_suite_file(Path("shop/suite.yaml")).cases
    assert (len(cases), cases[0].variables["name"], cases[0].checks[0].type) == (10, "Bob", "judge")
    assert {c.rubric for c in cases} == {"Do not mention that you are an AI or chat assistant"}


def test_a_configuration_moves_over_in_one_command_and_runs(provider):
    Path("promptfooconfig.yaml").write_text(CONFIG.replace("ADDRESS", provider.address))
    Path("prompts.txt").write_text("Say {{title}} in {{language}}\n---\nTranslate {{ title }}\n")
    Path("title.txt").write_text("Hello\n")
    Path("more.csv").write_text("title,language,__expected\nSorry,Dutch,starts-with: Say\n")
    found = cli_json("suite", "from-promptfoo", "promptfooconfig.yaml", "-o", "moved")
    assert found["targets"] == ["small", "small-prompt-2", "app", "app-prompt-2"]
    for named in ("is code", "prompt.py:make", "used where it is", "apiKey"):
        assert any(named in line for line in found["left_out"]), named
    passed = [
        cli_json("run", found["file"], "-t", name, "--repeats", 1)["passed"]
        for name in found["targets"]
    ]
    assert passed == [2, 0, 2, 0]
    assert provider.calls[0].prompt == "Say Hello in French"
    assert "sk-secret" not in Path(found["file"]).read_text()
    assert not Path("ran").exists()


def test_what_would_change_its_meaning_is_left_out_and_a_key_stays_a_variable():
    config = b"""
prompts: ["{{q}}"]
providers:
  - {id: "https://app.example/ask", config: {headers: {Authorization: "Bearer {{env.APP_KEY}}"}}}
tests:
  - {vars: {q: a}, assert: [{type: contains, value: a}, {type: contains, value: b, weight: 0}]}
  - {vars: {q: b}, assert: [{type: equals, value: b}], options: {transform: output.trim()}}
"""
    found = convert("config.yaml", config, "app", None, folder=Path())
    assert [[check.value for check in case.checks] for case in found.suite.cases] == [["a"]]
    assert found.suite.target("app").api_key_env == "APP_KEY"
    assert all(word in " ".join(found.left_out) for word in ("weight 0", "transformed"))


def test_an_upload_reads_no_file_and_names_no_address():
    Path("title.txt").write_text("private")
    tests = [
        {"vars": {"q": text}, "assert": [{"type": "is-json"}]} for text in ("a", "file://title.txt")
    ]
    provider = {"id": "openai:m", "config": {"apiKeyEnvar": "HOME"}}
    config = {
        "prompts": ["{{q}}"],
        "providers": [provider, "ollama:chat:llama3:8b"],
        "tests": tests,
    }
    found = convert("config.json", json.dumps(config).encode(), "up", None, folder=None)
    assert [case.variables for case in found.suite.cases] == [{"q": "a"}]
    assert [each.model for each in found.suite.definition.targets.values()] == ["ollama/llama3:8b"]


@pytest.mark.parametrize(
    ("cell", "passing", "failing"),
    [
        ("Note: plain text", "Note: plain text", "plain text"),
        ("equals:4", "4", "44"),
        ("icontains: ROME", "in Rome", "in Paris"),
        ("not-contains:a.c", "abc", "a.c"),
        ('contains-any: a+b, "x, y"', "x, y", "aab x"),
        ("icontains-all:red,blue", "Blue and red", "red"),
        ("not-contains-all:red,blue", "red", "blue\nred"),
        ("starts-with:Yes", "Yes.", "Oh Yes"),
        (r"regex:^\d+$", "12", "12a"),
        ("is-json", "[1]", "[1"),
    ],
)
def test_an_assertion_means_what_it_meant(cell, passing, failing):
    checks = list(map(parse_scorer, assertions.as_checks(assertions.from_cell(cell))))
    verdicts = [
        asyncio.run(grade(checks, Answer(text), None)).passed for text in (passing, failing)
    ]
    assert verdicts == [True, False]


def test_similar_keeps_its_threshold():
    found = [assertions.as_checks(assertions.from_cell(f"similar{t}:hi")) for t in ("", "(0.6)")]
    assert [checks[0]["threshold"] for checks in found] == [0.8, 0.6]


def converted(**config):
    whole = {"prompts": ["{{q}}"], "providers": ["openai:gpt-4o"], **config}
    return convert("config.json", json.dumps(whole).encode(), "s", None, folder=Path())


@pytest.mark.parametrize(
    ("assertion", "passing", "failing"),
    [
        ({"type": "is-json"}, "{}", "```json\n{}\n```"),
        ({"type": "contains", "value": " no "}, "say no more", "nothing"),
        ({"type": "equals", "value": "4"}, "4", "4\n"),
        ({"type": "contains-any", "value": "red, blue"}, "blue", "green"),
    ],
)
def test_an_assertion_is_as_strict_as_it_was(assertion, passing, failing):
    checks = list(map(parse_scorer, assertions.as_checks(assertion)))
    verdicts = [asyncio.run(grade(checks, Answer(t), None)).passed for t in (passing, failing)]
    assert verdicts == [True, False]


def test_variables_name_each_other_patterns_expand_and_a_test_may_drop_the_defaults():
    for name in "ab":
        Path(f"{name}.txt").write_text(name)
    own = {"assert": [{"type": "llm-rubric", "value": "Kind", "provider": "ollama:chat:judge"}]}
    tests = [
        {"vars": {"q": "Say {{word}}", "word": "file://*.txt"}},
        {"vars": {"q": "c"}, "options": {"disableDefaultAsserts": True}, **own},
    ]
    found = converted(tests=tests, defaultTest={"assert": [{"type": "is-json", "metric": "Form"}]})
    assert [(c.variables["q"], [k.type for k in c.checks]) for c in found.suite.cases] == [
        ("Say a", ["json", "weighted"]),
        ("Say b", ["json", "weighted"]),
        ("c", ["judge"]),
    ]
    assert found.suite.cases[2].checks[0].model == "ollama/judge"
    assert (found.left_out, list(found.suite.definition.metrics)) == ([], ["Form"])


def test_providers_and_prompts_keep_their_meaning_or_are_listed():
    app = {"id": "https://app.example", "config": {"body": '{"text": "{{q}}"}'}}
    others = ["openai:text-embedding-3-small", "openai:completion:davinci-002", {"embedding": "x"}]
    pictures = json.dumps([{"role": "user", "content": [{"type": "image_url"}]}])
    found = converted(
        prompts=[
            "- role: system\n  content: Be brief.\n- role: user\n  content: '{{q}}'",
            pictures,
        ],
        providers=["openai:gpt-4o", "openai:o3", app, *others],
        tests=[{"vars": {"q": "a"}}],
    )
    targets = found.suite.definition.targets
    assert list(targets) == ["gpt-4o", "o3", "app"]
    assert (targets["gpt-4o"].temperature, targets["o3"].temperature) == (0, None)
    assert targets["app"].http.body == {"text": "{{q}}"}
    assert [each.role for each in found.suite.definition.prompt] == ["system", "user"]
    said = " ".join(found.left_out)
    assert all(
        w in said
        for w in (
            "gate on this will hold",
            "more than texts",
            "provider 4, provider 5",
            "without an id",
        )
    )


def moved(**config):
    Path("config.json").write_text(json.dumps({"prompts": ["{{q}}"], **config}))
    return cli_json("suite", "from-promptfoo", "config.json")


def samples_of(target):
    run = cli_json("run", "suite.yaml", "-t", target, "--repeats", 1)["run"]
    return cli_json("samples", run)["samples"]


def served(provider, **config):
    return {"id": "openai:small", "config": {"apiBaseUrl": f"{provider.address}/v1", **config}}


def test_weights_and_a_threshold_decide_and_a_named_metric_is_a_mean(provider):
    asserted = [
        {"type": "contains", "value": "a", "weight": 3, "metric": "Form"},
        {"type": "contains-all", "value": "b, c", "metric": "Form"},
        {"type": "contains", "value": "z", "weight": 0, "metric": "safety"},
    ]
    tests = [{"vars": {"q": q}, "threshold": 0.7} for q in ("a", "bc")]
    tests += [{"vars": {"q": q}} for q in ("ab", "abc")]
    found = moved(providers=[served(provider)], defaultTest={"assert": asserted}, tests=tests)
    assert found["left_out"] == []
    assert [(each["outcome"], each["scores"]) for each in samples_of("small")] == [
        ("passed", {"task": 0.75, "Form": 0.75, "safety score": 0}),
        ("failed", {"task": 0.25, "Form": 0.25, "safety score": 0}),
        ("failed", {"task": 0.75, "Form": 0.75, "safety score": 0}),
        ("passed", {"task": 1, "Form": 1, "safety score": 0}),
    ]


def test_a_named_metric_is_gated_where_it_is_asserted_and_editing_it_away_holds(provider):
    kind = {"type": "contains", "value": "please", "weight": 0, "metric": "Tone"}
    tests = [
        {"vars": {"q": f"q{n}"}, "assert": [{"type": "contains", "value": "q"}, *[kind] * (n % 2)]}
        for n in range(24)
    ]
    moved(providers=[served(provider)], tests=tests)
    suite = Path("suite.yaml")
    written = re.sub(r"(?s)\ngate:.*", "\ngate: {repeats: 1}", suite.read_text())
    suite.write_text(written.replace("temperature: 0.0", "deterministic: true"))
    provider.answer = lambda call: f"{call.prompt}, please"
    cli_json("baseline", "pin", suite, "-t", "small")
    assert cli_json("gate", suite, "-t", "small")["verdict"] == "pass"
    provider.answer = lambda call: call.prompt
    cells = cli_json("gate", suite, "-t", "small", status=1)["cells"]
    assert [(c["dimension"], c["cases"]) for c in cells if c["status"] == "regressed"] == [
        ("Tone", 12)
    ]
    Path("cases.jsonl").write_text(Path("cases.jsonl").read_text().replace("please", "q"))
    assert cli_json("gate", suite, "-t", "small", status=3)["unedited"]["holds"]


def test_a_threshold_over_assertions_that_are_lost_asks_for_all_the_rest():
    asserted = [{"type": "contains", "value": v} for v in "ab"] + [{"type": "rouge-n"}]
    found = converted(tests=[{"vars": {"q": "a"}, "threshold": 0.5, "assert": asserted}])
    assert [check.type for check in found.suite.cases[0].checks] == ["contains", "contains"]
    assert ("all must pass" in found.left_out[1], found.assertions) == (True, (2, 3))


def test_weights_that_fit_no_checks_are_refused():
    checks = [{"type": "exact", "value": "a"}, {"type": "weighted", "weights": [1, 2]}]
    suite = write_suite([{"q": "a", "checks": json.dumps(checks)}])
    assert "a number for each of the other 1" in cli("cases", "list", suite).stderr


def test_tool_calls_time_and_cost_are_asserted(provider):
    schema = {"type": "object", "required": ["id"]}
    tools = [{"type": "function", "function": {"name": n, "parameters": schema}} for n in "xy"]
    Path("tools.json").write_text(json.dumps(tools))
    answers = {"fits": Reply(tool=("x", {"id": 1})), "misfits": Reply(tool=("x", {}))}
    provider.answer = lambda call: answers.get(call.prompt, Reply("words", delay=0.1))
    valid, f1 = {"type": "is-valid-openai-tools-call"}, {"type": "tool-call-f1", "value": "x, y"}
    wanted = [
        *[("fits", valid, "passed"), ("misfits", valid, "failed"), ("none", valid, "failed")],
        *[("fits", f1, "failed"), ("fits", f1 | {"threshold": 0.66}, "passed")],
        ("slow", {"type": "latency", "threshold": 50}, "failed"),
        ("slow", {"type": "latency", "threshold": 60_000}, "passed"),
        ("unpriced", {"type": "cost", "threshold": 1}, "unscored"),
    ]
    tests = [{"vars": {"q": q}, "assert": [each]} for q, each, _ in wanted]
    moved(providers=[served(provider, tools="file://tools.json")], tests=tests)
    assert [each["outcome"] for each in samples_of("small")] == [each[2] for each in wanted]


def test_python_is_carried_over_unrun_and_its_files_are_used_where_they_are():
    Path("my-bot.py").write_text(
        "open('ran', 'w').close()\n"
        "def call_api(prompt, options, context):\n"
        "    return {'output': prompt * options['config']['times'], 'cost': 0.5}\n"
    )
    Path("long.py").write_text(
        "def get_assert(output, context):\n"
        "    return {'pass': len(output) > context['vars']['expected'], 'score': 1}\n"
    )
    wanted = [
        ("output == '{{q}}' * 2", {}, "passed"),
        ("n = len(output)\nreturn n / 10\n", {"threshold": 0.5}, "failed"),
        ("len(output) / 10", {}, "passed"),
        ("file://long.py", {}, "passed"),
        ("1 / 0", {}, "unscored"),
    ]
    asserted = [{"type": "python", "value": code, **more} for code, more, _ in wanted]
    asserted += [{"type": "cost", "threshold": 0.4}]
    tests = [{"vars": {"q": "ab", "expected": 3}, "assert": [each]} for each in asserted]
    bot = {"id": "file://my-bot.py", "config": {"times": 2, "apiKey": "sk-secret"}}
    assert moved(providers=[bot], tests=tests)["targets"] == ["my-bot"]
    assert not Path("ran").exists()
    assert "sk-secret" not in Path("promptfoo_providers.py").read_text()
    outcomes = [each["outcome"] for each in samples_of("my-bot")]
    assert outcomes == [*(each[2] for each in wanted), "failed"]
    Path("my-bot.py").write_text("def call_api(*_):\n    return {'error': 'Down'}\n")
    assert "Down" in samples_of("my-bot")[0]["error"]


def test_an_upload_brings_no_code():
    tests = [{"vars": {"q": "a"}, "assert": [{"type": "python", "value": "True"}]}]
    found = convert("c.json", json.dumps({"tests": tests}).encode(), "up", None, folder=None)
    assert (found.code, found.suite.cases[0].checks) == ({}, ())
