import json
from pathlib import Path

import pytest

from tests.support.files import write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json
from tests.support.provider import Answer

CASES = [
    {"id": f"c{n}", "q": f"Where should parcel {n} arrive?", "expected": "home", "tag:topic": topic}
    for n, topic in enumerate(["post"] * 20 + ["tax"] * 2)
]
GOOD = {"q": "Do you charge duty on gifts?", "expected": "no"}


def listed():
    return {case["id"]: case for case in cli_json("cases", "list", "tiny")["cases"]}


def generate(provider, reply, *options, status=0):
    provider.answer = lambda call: reply
    suite = write_suite(CASES, targets={"m": provider.target(retries=0)})
    return cli_json("cases", "generate", suite, "--model", "m", "-n", 5, *options, status=status)


def test_a_draft_has_its_origin_and_slice_and_counts_only_once_accepted(provider):
    sneaky = GOOD | {
        "id": "c0",
        "critical": True,
        "checks": [{"type": "python", "function": "os:x"}],
    }
    reply = f"Here you go:\n```json\n{json.dumps({'cases': [sneaky]})}\n```"
    (draft,) = generate(provider, reply, "--slice", "topic=tax")["drafts"]
    assert {each["q"] for each in json.loads(provider.calls[0].prompt)["examples"]} == {
        c["q"] for c in CASES[20:]
    }
    assert len(listed()) == len(CASES)
    assert cli_json("cases", "drafts", "tiny", "--accept", "all")["drafts"] == []
    assert listed()[draft["id"]] == {
        "id": draft["id"],
        "variables": {"q": GOOD["q"]},
        "expected": "no",
        "tags": {"topic": ["tax"]},
        "origin": "written by m, for topic=tax",
        "status": "never run",
    }
    assert cli("cases", "drafts", "tiny", "--accept", draft["id"]).returncode == 2


@pytest.mark.parametrize(
    ("reply", "refused"),
    [
        ("Certainly! Here are five ideas: ask about taxes.", {"unreadable reply": 1}),
        ('{"cases": [{"q": "Cut off in the mid', {"unreadable reply": 1}),
        (
            json.dumps([{"expected": "no"}, {"q": "Why?"}, {"q": " ", "expected": "x"}]),
            {"incomplete": 3},
        ),
        (json.dumps([{"q": "\ud83d", "expected": "x"}]), {"incomplete": 1}),
        (
            json.dumps([CASES[0], CASES[1] | {"q": "where shoud parcel 1 arrive?"}]),
            {"duplicate": 2},
        ),
        (Answer("overloaded", 500), {"failed call": 1}),
    ],
)
def test_a_bad_reply_adds_nothing_and_is_counted(provider, reply, refused):
    found = generate(provider, reply, status=2 * ("failed call" in refused))
    assert (found["drafts"], found["refused"]) == ([], refused)
    assert cli_json("cases", "drafts", "tiny")["drafts"] == []


def test_repeats_and_rejected_drafts_are_not_offered_again(provider):
    found = generate(provider, json.dumps([GOOD] * 3))
    assert (len(found["drafts"]), found["refused"]) == (1, {"duplicate": 2})
    cli("cases", "drafts", "tiny", "--reject", "all")
    assert generate(provider, json.dumps([GOOD]))["refused"] == {"duplicate": 1}


def test_drafts_from_a_document_name_it(provider):
    Path("duty.md").write_text("Gifts are free of duty.")
    (draft,) = generate(provider, json.dumps(GOOD), "--from", "duty.md")["drafts"]
    assert json.loads(provider.calls[0].prompt)["passage"] == "Gifts are free of duty."
    assert draft["origin"] == "written by m, from duty.md"


def test_variants_keep_the_answer_and_come_once():
    drafts = cli_json("cases", "generate", write_suite(CASES), "--slice", "topic=tax")["drafts"]
    typo, case, spacing = (each["cells"]["q"] for each in drafts[:3])
    asked = CASES[20]["q"]
    assert (sorted(typo), case.lower(), spacing.split()) == (
        sorted(asked),
        asked.lower(),
        asked.split(),
    )
    assert len({asked, typo, case, spacing}) == 4
    assert {(e["cells"]["expected"], e["cells"]["case:variant_of"]) for e in drafts} == {
        ("home", "c20"),
        ("home", "c21"),
    }
    cli("cases", "drafts", "tiny", "--accept", "all")
    assert cli_json("cases", "generate", "tiny", "--slice", "topic=tax")["drafts"] == []
    assert {each["kind"] for each in cli_json("cases", "lint", "tiny")["findings"]} == {"thin"}
    cli("cases", "save", "tiny", "id=c20", "expected=work")
    assert cli("cases", "lint", "tiny").returncode == 1


def gate_with_variants(workspace, variants, broken):
    cases = [*CASES, *variants]
    old = {case["id"]: "home" for case in cases}
    suite = write_recorded_suite(cases, old, old | dict.fromkeys(broken, "lost"))
    release = workspace.gate(suite, baseline="old", target="new")
    return release.verdict, {c.slice: (c.cases, c.broken) for c in release.cells}


def variant(n, of, kind):
    return CASES[of] | {
        "id": f"v{n}",
        "q": f"v{n}",
        "case:variant_of": f"c{of}",
        "tag:variant": kind,
    }


def test_many_variants_of_one_case_prove_no_more_than_that_case(workspace):
    variants = [variant(n, 0, f"kind{n}") for n in range(12)]
    verdict, cells = gate_with_variants(workspace, variants, ["c0", *(v["id"] for v in variants)])
    assert (cells["all"], cells["topic=post"]) == ((22, 1), (20, 1))
    assert verdict != "block"


def test_a_release_that_fails_only_on_variants_is_blocked_in_their_slice(workspace):
    variants = [variant(n, n, "typo") for n in range(20)]
    verdict, cells = gate_with_variants(workspace, variants, [each["id"] for each in variants])
    assert (verdict, cells["all"], cells["variant=typo"]) == ("block", (22, 0), (20, 20))


def test_calling_broken_cases_variants_is_an_edit_that_holds(workspace):
    old = {case["id"]: "home" for case in CASES}
    new = old | {f"c{n}": "lost" for n in range(1, 11)}
    cases = [case | {"tag:own": n % 11} for n, case in enumerate(CASES)]
    workspace.pin_baseline(write_recorded_suite(cases, old, new), target="old")
    hidden = [c | {"case:variant_of": "c0"} if new[c["id"]] == "lost" else c for c in cases]
    release = workspace.gate(write_recorded_suite(hidden, old, new), target="new")
    assert (release.verdict, {each.kind for each in release.edits}) == ("hold", {"retagged"})
