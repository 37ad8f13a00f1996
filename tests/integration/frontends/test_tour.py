"""Commands as a person reads them. Most other tests ask for --json."""

import shlex
from datetime import UTC, datetime

from tests.support.files import write_csv
from tests.support.judged import JudgedSuite
from tests.support.programs import cli

#: A command, and words that it prints.
TOUR = """
estimate tiny -t t | calls
traces import t.csv --suite tiny | Imported 12 traces
traces list tiny | t11
traces expire tiny --keep-days 30 | 0 traces
coverage tiny | kind=a
restratify tiny -o proposal.csv | proposal.csv
gate tiny -t t --layer replay | Passed
drift tiny | quality
drift tiny --kind production | kind=a
runs | {run}
samples {run} | q1
regressions | tiny
releases | {blocked}
releases {blocked} | Blocked
review {blocked} --real --name lead | real
override {blocked} --name lead --reason Known | override is kept
false-alarms tiny | false alarm
thresholds tiny max_drop.task=0.1 | would be
baseline list tiny | run-
baseline export tiny -o baseline.json | baseline.json
baseline promote {passed} --repeats 3 | Pinned
receipt export {passed} -o receipt.json | receipt.json
receipt bundle {passed} -o bundle.zip | bundle.zip
receipt verify bundle.zip | Valid
receipt verify | chain
receipt reproduce {passed} | Reproduced
receipt chain -o chain.jsonl | chain.jsonl
receipt head | sha256:
receipt settings --address https://example.test/r | example.test
incidents add tiny Wrong --trace 3 | Recorded
incidents list tiny | Wrong
calibrate strict --audit-set set --suite tiny | Trusted
judges save mine --model ollama/big | mine@1
judges list | strict
audit draw {run} --name drawn --dimension task --rater a --rater b | drawn
audit label drawn item-1 --rater a --value 1 | Saved
audit freeze drawn | drawn
audit export drawn -o labels.csv | labels.csv
audit list | drawn
cases save tiny id=new q=new expected=new | new
cases duplicate tiny new | new-2
cases tag tiny kind=b new | Tagged
cases archive tiny new | Archived
cases accept {run} c1 | c1
cases list tiny | kind=a
cases export tiny -o all.csv | all.csv
suite create second --prompt "{{{{q}}}}" | second
suite scoring second --scorer exact | Saved
cases import second all.csv | 13 added
suite prompt second | Version 1
suite export second -o second | second
suite revert tiny | file
jobs add coverage tiny | coverage:tiny
jobs list | coverage:tiny
jobs remove coverage:tiny | not run again
alerts add hook --kind webhook --address http://127.0.0.1:1/hook | hook
alerts list | hook
alerts remove hook | hook
tokens create ci | sw_
tokens list | ci: read
tokens revoke ci | ci
providers add lab --address {address}/v1 | lab
providers test lab | small
providers list | lab
providers remove lab | lab
log | override
store copy other.db | Copied
backup kept.db | kept.db
restore kept.db | kept.db
"""


def test_each_command_says_what_it_did(workspace, provider):
    judged, now = JudgedSuite(provider), datetime.now(UTC)
    passed = workspace.gate(judged.file, target="t")
    judged.broken = True
    blocked = workspace.gate(judged.file, target="t")
    judged.broken = False
    traces = [{"id": n, "timestamp": now, "q": f"t{n}", "tag:kind": "a"} for n in range(12)]
    write_csv("t.csv", traces)
    names = {"passed": passed.release, "blocked": blocked.release, "run": passed.candidate.run}
    for line in TOUR.format(**names, address=provider.address).strip().splitlines():
        command, words = line.split(" | ")
        result = cli(*shlex.split(command))
        assert result.returncode == 0, (command, result.stderr)
        assert words in result.stdout, command
