"""Images and PDFs in cases, and structured output."""

import base64
import json
from pathlib import Path

import pytest

from slicewatch import InputError, Workspace, store, suites
from slicewatch.disk import attachments
from slicewatch.model import limits
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.pictured import numbers_seen, picture, pictured_suite
from tests.support.programs import SLICEWATCH, cli, cli_json, sql, stored_bytes

KINDS = ["openai", "anthropic", "gemini", "ollama"]


@pytest.fixture
def model_of(provider, monkeypatch):
    monkeypatch.setenv("KEY", "sk-test-key")
    return lambda kind, name="small": {
        "model": f"{kind}/{name}",
        "api_base": provider.address_for(kind),
        "api_key_env": "KEY",
    }


@pytest.mark.parametrize("kind", KINDS)
def test_50_images_are_gated_and_judged(workspace, provider, model_of, kind):
    def answer(call):
        (number,) = numbers_seen(call)
        said = json.dumps(call.body)
        if "You grade" in said:
            assert "base64," not in said.replace("data:image/png;base64,", "", 1)
            is_right = f'answer\\": \\"{number}\\"' in said
            return json.dumps({"reason": "seen", "score": int(is_right)})
        return str(number if "worse" not in said + call.path or number >= 25 else -1)

    provider.answer = answer
    suite = pictured_suite(
        50,
        targets={"old": model_of(kind), "new": model_of(kind, "worse")},
        judges={"eye": model_of(kind, "judge") | {"rubric": "Right?", "scale": "binary"}},
        scorers={"task": {"type": "judge", "judge": "eye"}},
        gate={"repeats": 1, "allow_uncalibrated": True},
    )
    release = workspace.gate(suite, target="new", baseline="old")
    assert release.verdict == "block"
    assert workspace.get_run(release.baseline.run).failed == 0
    failed = {
        each.case for each in workspace.samples(release.candidate.run) if not each.scores["task"]
    }
    assert failed
    assert failed <= {f"c{n}" for n in range(25)}
    assert sql(workspace.path, "SELECT count(*) FROM attachment") == [(50,)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_pdf_goes_to_whoever_takes_one(workspace, provider, model_of, kind):
    provider.answer = lambda call: "0"
    suite = pictured_suite(1, "pdf", targets={"t": model_of(kind)})
    if kind == "ollama":
        with pytest.raises(InputError, match='"c0" has a PDF, and Ollama takes only images'):
            workspace.run(suite, target="t")
        return
    assert workspace.run(suite, target="t", repeats=1).passed == 1
    sent = json.dumps(provider.calls[0].body)
    assert base64.b64encode(Path("photos/0.pdf").read_bytes()).decode() in sent
    assert {"openai": "file_data", "anthropic": '"document"', "gemini": "inline_data"}[kind] in sent


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "there is no file"),
        (b"plain text", "is no PNG, JPEG, GIF, WebP or PDF"),
        ("large", "limit of 20 MiB"),
    ],
)
def test_a_bad_file_names_its_row_before_any_call(provider, content, said):
    suite, file = pictured_suite(3, targets={"t": provider.target()}), Path("photos/1.png")
    file.unlink()
    if content:
        file.write_bytes(picture(1) + bytes(limits.FILE_BYTES) if content == "large" else content)
    done = cli("run", suite, "-t", "t")
    assert (done.returncode, provider.calls) == (2, [])
    assert "cases.csv, row 3: file:photo: " in done.stderr
    assert said in " ".join(done.stderr.split())


def test_a_function_gets_a_path_and_an_http_app_a_data_url(workspace, provider):
    Path("bot.py").write_text(
        "from PIL import Image\ndef ask(v): return str(Image.open(v['photo']).width - 200)"
    )
    http = {"url": f"{provider.address}/ask", "body": {"q": "{{photo}}"}}
    suite = pictured_suite(2, targets={"f": {"python": "bot:ask"}, "h": {"http": http}})
    assert workspace.run(suite, target="f", repeats=1).passed == 2
    workspace.run(suite, target="h", repeats=1, concurrency=1)
    assert (
        provider.calls[0].prompt == f"data:image/png;base64,{base64.b64encode(picture(0)).decode()}"
    )


def test_they_count_in_the_manifest_by_content_and_travel_with_the_suite(workspace, provider):
    provider.answer = lambda call: str(numbers_seen(call)[0])
    suite = pictured_suite(2, targets={"t": provider.target()})
    first = workspace.run(suite, target="t", repeats=1).manifest
    Path("photos/1.png").write_bytes(picture(0))
    second = workspace.run(suite, target="t", repeats=1).manifest
    assert second.moved_since(first) == ["dataset"]
    assert sql(workspace.path, "SELECT count(*) FROM attachment") == [(2,)]
    assert cli("suite", "export", "tiny", "-o", "elsewhere").returncode == 0
    assert Workspace("other.db").run("elsewhere/suite.yaml", target="t").manifest == second
    suite.unlink()
    Path("photos/0.png").unlink()
    assert cli_json("run", "tiny", "-t", "t", "--repeats", 1, command=SLICEWATCH)["passed"] == 1


def test_one_that_is_attached_in_the_store_is_written_back(workspace):
    ctx = workspace._context
    suites.api.keep_all(ctx, [str(suite := pictured_suite(2))])
    write_csv("more.csv", [{"id": "c1", "file:photo": "new.png"}])
    Path("new.png").write_bytes(picture(7))
    assert cli("cases", "import", "tiny", "more.csv", "--yes").returncode == 0
    suites.write_back.write_own(ctx, "tiny")
    rows = Path("cases.csv").read_text().splitlines()
    assert rows[1] == "c0,photos/0.png,0"
    assert Path(rows[2].split(",")[1]).read_bytes() == picture(7)
    assert suites.suite_file.read_suite_file(suite).cases == store.suites.current(ctx, "tiny").cases


def test_a_table_that_is_sent_to_us_reaches_no_file(workspace):
    ctx = workspace._context
    suites.api.keep_all(ctx, [str(pictured_suite(1))])
    with pytest.raises(InputError, match="is no file beside the table"):
        suites.api.add_rows(ctx, "tiny", [{"file:photo": "photos/0.png", "expected": "0"}])
    url = f"data:image/png;base64,{base64.b64encode(picture(5)).decode()}"
    suites.api.add_rows(ctx, "tiny", [{"file:photo": url, "expected": "5"}])
    assert store.attachments.get(ctx, attachments.from_bytes("", picture(5)).sha) == picture(5)


def test_a_forgotten_case_takes_its_file_along_and_leaves_the_others(workspace, provider):
    provider.answer = lambda call: "0"
    suite = pictured_suite(2, targets={"t": provider.target()})
    workspace.run(suite, target="t", repeats=1)
    assert picture(1)[-200:] in stored_bytes()
    assert cli_json("forget", "--case", "tiny/c1", "--yes")["goes"]["files"] == 1
    cli("run", suite, "-t", "t")
    assert picture(1)[-200:] not in stored_bytes()
    assert picture(0)[-200:] in stored_bytes()
    cli("delete", "suite", "tiny", "--yes")
    assert sql(workspace.path, "SELECT count(*) FROM attachment") == [(0,)]


def test_a_judge_sees_an_image_that_a_conversation_holds(workspace, provider):
    url = f"data:image/png;base64,{base64.b64encode(picture(4)).decode()}"
    asked = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    provider.answer = lambda call: json.dumps(
        {"score": numbers_seen(call)[0] + len(call.body["messages"]) - 1}
    )
    judges = {"eye": provider.target(rubric="Good?")}
    suite = write_suite(
        [{"id": "c", "messages": json.dumps(asked)}],
        targets={"t": provider.target()},
        judges=judges,
        scorers={"task": {"type": "judge", "judge": "eye"}},
    )
    assert workspace.run(suite, target="t", repeats=1).passed == 1
    assert "base64" not in provider.calls[-1].prompt


@pytest.mark.parametrize("kind", KINDS)
def test_a_schema_reaches_every_provider(workspace, provider, model_of, kind):
    provider.answer = lambda call: "{}"
    Path("shape.json").write_text('{"type": "object", "properties": {"sku": {"type": "string"}}}')
    suite = write_suite(
        echo_cases(1), targets={"t": model_of(kind) | {"output_schema": "shape.json"}}
    )
    assert workspace.run(suite, target="t", repeats=1).errors == 0
    assert "sku" in json.dumps(provider.calls[-1].body)
    assert '"strict": true' not in json.dumps(provider.calls[-1].body)  # "sku" is optional
