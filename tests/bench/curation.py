"""Patterns on planted faults, and lint at two sizes: python -m tests.bench.curation"""

import contextlib
import json
import random
import tempfile

from slicewatch import Workspace, curation
from tests.bench.harness import COMMAND
from tests.bench.measure import measure
from tests.support import planted
from tests.support.files import write_recorded_suite, write_suite
from tests.support.programs import cli_json

FAULTS = [
    ("refund", 160, planted.TOPIC),
    ("pending", 130, ("change_pin", "pin_blocked", "passcode_forgotten")),
    ("atm", 200, ("verify_my_identity", "why_verify_identity", "unable_to_verify_identity")),
    ("please", 110, ("card_arrival", "card_delivery_estimate")),
    ("app", 180, ("terminate_account",)),
    ("transfer", 150, ("top_up_failed", "top_up_reverted", "pending_top_up")),
    ("declined", 140, ("lost_or_stolen_card", "lost_or_stolen_phone", "compromised_card")),
    (
        "fee",
        120,
        ("virtual_card_not_working", "getting_virtual_card", "get_disposable_virtual_card"),
    ),
    ("money", 170, ("activate_my_card",)),
    ("why", 130, ("atm_support", "cash_withdrawal_charge", "declined_cash_withdrawal")),
]


def patterns():
    """A real classifier's own mistakes stay in, as noise."""
    for seed, fault in enumerate(FAULTS):
        cases = random.Random(seed).sample(planted.questions(), 3000)
        faults = planted.faults_in(cases, *fault)
        run = Workspace().run(planted.write_faulty(cases, faults, seed), target="new").run
        found = cli_json("patterns", run)["patterns"][:5]
        fits = {name: planted.best_match(found, ids) for name, ids in faults.items()}
        print(*(f"{n} {p:.2f}/{r:.2f}" for n, (p, r) in fits.items()), [e["title"] for e in found])


def at_random(runs=200):
    workspace, cases, claims = Workspace(), random.Random(0).sample(planted.questions(), 1000), 0
    for seed in range(runs):
        draw = random.Random(seed)
        said = {c["id"]: "wrong" if draw.random() < 0.15 else c["expected"] for c in cases}
        run = workspace.run(write_recorded_suite(cases, said, said), target="new").run
        claims += bool(curation.api.find_failures(workspace._context, run).patterns)
    print(f"failures at random: {claims} of {runs} runs claim a pattern")


def lint():
    """The larger set pairs each question with ten others, so that the same words come often."""
    asked, draw, taken = planted.questions(), random.Random(0), []
    for copies in (1, 10):
        cases = [
            case | {"id": f"{case['id']}-{n}", "q": f"{case['q']} {draw.choice(asked)['q']}"}
            for n in range(copies)
            for case in asked
        ]
        cases, known = planted.with_repeats(cases)
        command = ["cases", "lint", write_suite(cases), "--db", "none.db"]
        taken.append(used := measure([COMMAND, *command], statuses=(1,)))
        found = cli_json(*command, status=1)["findings"]
        shares = {kind: planted.share_found(found, kind, known) for kind in known}
        print(f"{len(cases):,} cases: {used.wall:.1f} s, {used.mib:.0f} MiB, {json.dumps(shares)}")
    print(f"ten times the cases take {taken[1].wall / taken[0].wall:.1f} times as long")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        patterns()
        lint()
        at_random()
