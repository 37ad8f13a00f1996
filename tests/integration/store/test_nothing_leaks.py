"""Personal data and keys reach no store and no export, and what is forgotten stays so."""

import json
import random
import string
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest

from slicewatch import InputError, RunStopped, Workspace
from slicewatch.store import door, leftovers, settings
from slicewatch.suites import editing
from slicewatch.traces import backfill
from tests.support.everywhere import PADDING, bring_in, exported, held_by, run
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json, sql, wait_until

CARD, KEY = "4111 1111 1111 1111", "sk-proj-" + "a1B2" * 8
NAME = "Zoë Quixby"
#: A sentence, and the digit 0 in its script.
SCRIPTS = [
    ("My card is {}, call {} or write to {}, with the key {}.", "0"),
    ("カードは{}で電話は{}でメールは{}で鍵は{}です", "０"),
    ("بطاقتي {} وهاتفي {} وبريدي {} ومفتاحي {}", "٠"),
    ("मेरा कार्ड {} और फ़ोन {} और ईमेल {} और कुंजी {} है", "०"),
]


def secrets_of(seed):
    """A valid card, a phone number, an address and a key, with the digits of that script."""
    draw, zero = random.Random(seed), SCRIPTS[seed][1]
    digits = [4, *draw.choices(range(10), k=14)]
    doubled = sum(sum(divmod(d * (2 - at % 2), 10)) for at, d in enumerate(digits))
    card = "".join(map(str, [*digits, -doubled % 10]))
    card = draw.choice([" ", "-", ""]).join(card[at : at + 4] for at in range(0, 16, 4))
    phone = draw.choice(["090-0000-{}", "+44 20 7946 {}", "(415) 555-{}"])
    phone = phone.format(draw.randrange(1000, 10_000))
    word = "".join(draw.choices(string.ascii_letters, k=30))
    script = {ord("0") + n: ord(zero) + n for n in range(10)}
    return card.translate(script), phone.translate(script), f"{word[:9]}@example.org", f"sk-7{word}"


@pytest.mark.parametrize("seed", range(len(SCRIPTS)))
def test_no_card_phone_number_address_or_key_is_stored_or_exported(workspace, provider, seed):
    planted = secrets_of(seed)
    releases = bring_in(workspace, provider, SCRIPTS[seed][0].format(*planted))
    masked = SCRIPTS[seed][0].format("[card]", "[phone]", "[email]", "[hidden key]")
    for found in (held_by(workspace), exported(workspace, releases)):
        assert masked in found
        assert [each for each in planted if each in found] == []


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_forgotten_text_is_in_no_value_and_comes_back_by_no_way(kind, request, provider):
    if kind == "postgres":
        request.getfixturevalue("on_postgres")
    workspace, draw = Workspace(), random.Random(kind)
    word = "".join(draw.choices(string.ascii_lowercase, k=9))
    text = f"It is Zoë {word.title()}, and where is my parcel?"
    releases = bring_in(workspace, provider, text)
    run("cases", "note", releases[0].candidate.run, "c2", text)
    run("override", releases[0].release, "--name", "me", "--reason", text)
    workspace.export_baseline("tiny", "baseline.json")
    run("backup", "before.backup")
    assert word in held_by(workspace).lower()

    cli_json("forget", "--text", f"zoë {word}", "--yes")
    assert word not in (held_by(workspace) + exported(workspace, releases)).lower()

    provider.calls.clear()
    provider.answer = lambda call: json.dumps({"reason": "Fine", "score": 1})
    workspace.gate("tiny", target="model", baseline="baseline.json")
    assert provider.calls
    assert not any(word in json.dumps(call.body).lower() for call in provider.calls)
    again = workspace.gate("tiny", target="answer")
    assert workspace.import_traces("tiny", "t.csv", "t.jsonl", "t.json").imported == 0
    run("cases", "note", again.candidate.run, "c2", text.upper())
    assert cli("cases", "save", "tiny", f"q={text}", "expected=a").returncode == 2
    assert cli("suite", "prompt", "tiny", "--prompt", text + "{{q}}").returncode == 2
    assert word not in held_by(workspace).lower()

    run("restore", "before.backup")
    for kept in workspace._context.location.work_folder.glob("*.backup"):
        kept.unlink()
    assert word not in held_by(workspace).lower()


def traces(*asked, suite=None, options=(), **columns):
    now = datetime.now(UTC)
    rows = [
        {"id": n, "timestamp": now, "q": q, "output": "a", **columns} for n, q in enumerate(asked)
    ]
    write_csv("t.csv", rows)
    return cli_json("traces", "import", "t.csv", "--suite", suite or "suite.yaml", *options)


def asked_in_traces(suite="suite.yaml"):
    return [each["variables"] for each in cli_json("traces", "list", suite)["traces"]]


def test_an_answer_is_scored_as_it_was_given_and_what_its_case_holds_stays(workspace):
    cases = [{"id": "a", "q": "Hotline?", "expected": "+1 415 555 0132"}]
    cases += [{"id": "b", "q": "Card?", "expected": "No"}]
    said = {"a": "Call +1 415 555 0132", "b": f"No, not {CARD}"}
    scorers = {"task": "contains", "safety": {"type": "regex", "pattern": "4111", "negate": True}}
    suite = write_recorded_suite(cases, said, said, scorers=scorers)
    done = workspace.run(suite, target="old").run
    found = [(each.output, each.scores) for each in workspace.samples(done)]
    assert found == [
        (said["a"], {"task": 1, "safety": 1}),
        ("No, not [card]", {"task": 1, "safety": 0}),
    ]
    trial = cli_json("rescore", done)["run"]
    assert [each.scores["safety"] for each in workspace.samples(trial)] == [1, None]


@pytest.mark.parametrize("way", ["the file", "the option", "the page"])
def test_turning_masking_on_masks_what_is_stored(workspace, way):
    write_suite(echo_cases(1), traces={"mask": False})
    traces(f"It is {CARD}")
    assert asked_in_traces() == [{"q": f"It is {CARD}"}]
    if way == "the file":
        write_suite(echo_cases(1))
        run("cases", "tag", "suite.yaml", "k=v", "c0")
    elif way == "the option":
        run("traces", "import", "t.csv", "--suite", "tiny", "--mask")
    else:
        turned_on = workspace._context.find("tiny").suite.definition.traces.changed((), True, None)
        editing.set_trace_settings(workspace._context, "tiny", turned_on)
    assert asked_in_traces() == [{"q": "It is [card]"}]
    assert CARD not in held_by(workspace)


def test_traces_from_before_masking_was_usual_stay_whole_and_leave_masked(workspace):
    write_suite(echo_cases(1))
    traces(f"It is {CARD}", options=["--no-mask"])
    settings.put(workspace._context, settings.MASKING, {})
    run("restratify", "suite.yaml", "-o", "proposal.csv")
    assert "It is [card]" in Path("proposal.csv").read_text()
    assert CARD in held_by(workspace)


def test_only_what_the_suite_names_of_a_log_is_stored(workspace):
    write_suite(echo_cases(1))
    traces("Why?", session_token="s3ss10n", user_name="Quixby", input="Quixby asks")
    run("suite", "from-traces", "fresh", "t.csv", "--map", "q=question")
    assert (asked_in_traces(), asked_in_traces("fresh")) == (
        [{"q": "Why?"}],
        [{"question": "Why?"}],
    )
    assert not any(each in held_by(workspace) for each in ("s3ss10n", "Quixby"))
    write_csv("t.csv", [{"timestamp": datetime.now(UTC), "a": "x", "token": "y", "output": "z"}])
    assert "Which column holds" in cli("suite", "from-traces", "other", "t.csv").stderr


@pytest.mark.parametrize(
    ("cases", "written"),
    [
        (
            {},
            {"targets": {"t": {"http": {"url": "http://a", "body": {"auth": {"api_key": "abc"}}}}}},
        ),
        ({}, {"targets": {"t": {"http": {"url": "http://a", "body": [KEY]}}}}),
        ({}, {"targets": {"t": {"model": "a/b", "params": {"user": "from-the-environment-1"}}}}),
        ({}, {"prompt": KEY + " {{q}}"}),
        ({"rubric": f"Use {KEY}"}, {}),
    ],
)
def test_a_key_is_refused_anywhere_in_a_suite(cases, written, monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", "from-the-environment-1")
    refused = cli("cases", "list", write_suite(echo_cases(1, **cases), **written))
    assert (refused.returncode, "holds a key" in refused.stderr) == (2, True)
    assert not any(each in refused.stderr for each in (KEY, "from-the-environment"))


def test_a_key_of_the_environment_that_a_function_echoes_is_hidden(workspace, monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", "from-the-environment-1")
    Path("bot.py").write_text("import os\ndef echo(v): return os.environ['SHOP_SECRET']")
    suite = write_suite(
        echo_cases(1), targets={"t": {"python": "bot:echo"}}, traces={"mask": False}
    )
    (sample,) = workspace.samples(workspace.run(suite, target="t", repeats=1).run)
    assert sample.output == "[hidden key]"


def test_a_backfill_that_was_open_cannot_add_a_trace_that_was_forgotten(workspace):
    write_suite(echo_cases(1))
    traces("Where is it?")
    ctx = workspace._context
    (proposed,) = backfill.propose(ctx, ctx.find("tiny").suite)
    cli_json("forget", "--trace", "0", "--yes")
    with pytest.raises(InputError, match="forgotten"):
        backfill.accept(ctx, "tiny", [proposed.with_output_expected()])
    assert "Where is it?" not in held_by(workspace)


def test_a_gate_that_read_its_suite_before_an_erasure_sends_nothing(workspace, provider, pinned):
    suite = pinned([*echo_cases(3), {"id": "z", "q": NAME, "expected": NAME}], repeats=1)
    read_before = workspace._context.find(suite)
    cli_json("forget", "--text", NAME, "--yes")
    provider.calls.clear()
    with pytest.raises((RunStopped, InputError), match="forgotten"):
        workspace.gate(read_before, target="t")
    assert not any(NAME in call.prompt for call in provider.calls)
    assert NAME not in held_by(workspace)


def test_a_trace_goes_from_each_version_of_an_audit_set_that_holds_its_answer(workspace):
    write_suite(echo_cases(1))
    traces(question := "What became of my order?", output=f"It went to {NAME}{PADDING}")
    rows = [{"id": "a", "input": question, "output": f"It went to {NAME}{PADDING}", "rater:a": ""}]
    write_csv("set.csv", [*rows, {"id": "b", "input": "q", "output": "a", "rater:a": ""}])
    for _ in range(2):
        run(
            "audit",
            "import",
            "set.csv",
            "--name",
            "set",
            "--dimension",
            "task",
            "--scale",
            "binary",
        )
        write_csv("set.csv", [{"id": "b", "rater:joined": ""}])
    cli_json("forget", "--trace", "0", "--yes")
    assert NAME not in held_by(workspace)


def test_a_text_can_be_allowed_again(workspace):
    write_suite(echo_cases(1))
    traces(f"I am {NAME}")
    cli_json("forget", "--text", NAME, "--yes")
    assert door.of(workspace._context).holds(json.dumps({"who": "ZOË\n quixby"}))
    assert traces("Hello", f"{NAME} again")["skipped"] >= 1
    run("forget", "--text", NAME, "--allow")
    assert not door.of(workspace._context).holds(NAME)


@pytest.fixture
def on_disk(on_postgres, monkeypatch):
    """Says whether the name is in any file of the database."""
    monkeypatch.setattr(leftovers, "_SECONDS_FOR_READERS", 0.5)
    write_suite(echo_cases(1))
    traces(*[f"I am {NAME}"] * 5)

    def look():
        with psycopg.connect(on_postgres, autocommit=True) as server:
            server.execute("CHECKPOINT")
            (found,) = server.execute(
                "SELECT bool_or(position('Quixby' IN pg_read_binary_file(path || '/' || name)) > "
                "0) "
                "FROM (SELECT 'base/' || oid AS path FROM pg_database "
                "WHERE datname = current_database()) AS own, pg_ls_dir(path) AS name"
            ).fetchone()
        return found

    assert look()
    return look


def forget_until_it_is_gone():
    """Another test's transaction on the same server may hold it up."""
    return wait_until(lambda: cli("forget", "--text", NAME, "--yes").returncode == 0)


def test_on_postgres_its_statistics_lose_it_too(on_postgres, on_disk):
    with psycopg.connect(on_postgres, autocommit=True) as server:
        server.execute("ANALYZE")
    assert forget_until_it_is_gone()
    assert not on_disk()


def test_on_postgres_an_open_snapshot_is_said_to_hold_it(on_postgres, on_disk):
    with psycopg.connect(on_postgres) as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        reader.execute("SELECT 1")
        held = cli("forget", "--text", NAME, "--yes")
        assert (held.returncode, "Gone" in held.stdout, on_disk()) == (3, False, True)
        assert "An open transaction" in held.stdout
    assert forget_until_it_is_gone()
    assert not on_disk()


def test_on_postgres_a_role_that_owns_nothing_is_told_who_can(on_postgres, on_disk):
    role = on_postgres.rpartition("/")[2]
    with psycopg.connect(on_postgres, autocommit=True) as server:
        server.execute(f"CREATE ROLE {role} LOGIN")
        for kind in ("TABLES", "SEQUENCES"):
            server.execute(f"GRANT ALL ON ALL {kind} IN SCHEMA public TO {role}")
    as_guest = on_postgres.replace("tests@", f"{role}@")
    said = cli_json("forget", "--text", NAME, "--yes", "--db", as_guest, status=3)
    assert (said["lingers"], "Only the owner" in said["lingers_since"], on_disk()) == (True,) * 3
    assert forget_until_it_is_gone()
    assert not on_disk()


@pytest.mark.parametrize(("table", "column"), [("sample", "output"), ("trace", "body")])
def test_a_flipped_bit_is_named_and_erasure_goes_on(workspace, table, column):
    said = {"c0": NAME + PADDING, "c1": f"Dear {NAME}"}
    done = workspace.run(write_recorded_suite(echo_cases(2), said, said), target="old").run
    traces(NAME + PADDING)
    packed = f"FROM {table} WHERE typeof({column}) = 'blob'"
    ((row, value),) = sql(store := ".slicewatch/slicewatch.db", f"SELECT rowid, {column} {packed}")
    flipped = value[:20] + bytes([value[20] ^ 1]) + value[21:]
    sql(store, f"UPDATE {table} SET {column} = ? WHERE rowid = ?", flipped, row)
    named = f"the sample with run {done}, case_id c0" if table == "sample" else "suite tiny, id 0"
    assert named in cli_json("doctor", status=1)["checks"][0]["detail"]
    reading = cli(*(["samples", done] if table == "sample" else ["traces", "list", "tiny"]))
    assert (reading.returncode, named in reading.stderr) == (2, True)
    assert named in cli_json("forget", "--text", NAME)["damaged"][0]
    assert named in cli_json("forget", "--text", NAME, "--yes")["damaged"][0]
    assert NAME not in held_by(workspace)
    assert cli_json("doctor")["checks"][0]["status"] == "ok"


def test_a_text_is_forgotten_in_a_link_too(workspace):
    write_suite(echo_cases(1))
    links = "See /u?name=Zo%C3%AB%20Quixby", "See /u?name=Zo%C3%AB+Quixby"
    traces(*links)
    cli_json("forget", "--text", NAME, "--yes")
    assert traces("Hello", "Hi", *links)["imported"] <= 2
    assert "Quixby" not in held_by(workspace)
