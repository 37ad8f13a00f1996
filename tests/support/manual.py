"""Follows a page of the manual as a reader would.

A block after "`NAME`:" is a file to write. A `sh` block's commands are run, and exit 0 unless a
comment says "exits N". Each line of a `text` block is in what the last command printed.
"""

import re
import shlex
from pathlib import Path

from tests.support.programs import CHECKOUT, cli

GUIDES = [
    "tutorial",
    *(f"guides/{each}" for each in ("swap", "rag", "agent", "classifier", "judge")),
]
_BLOCK = re.compile(r"(?:`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_IDS = {"RELEASE": r"release (rel-\w+)", "RUN": r"\((run-\w+)\) against"}


def follow(
    page, command=None, pip=lambda words: None, until=None, others=lambda words: None, names=()
):
    """Returns the ids that were printed last. It stops before a command that holds `until`."""
    ids, printed = dict(names), ""
    for file, language, body in _BLOCK.findall((CHECKOUT / f"docs/{page}.md").read_text()):
        if language == "text":
            assert [line for line in body.splitlines() if line not in printed] == [], printed
        elif language != "sh":
            Path(file).write_text(body)
        for line in body.splitlines() if language == "sh" else ():
            program, *words = shlex.split(line, comments=True)
            if until and until in line:
                return ids
            if program == "pip":
                pip(words)
            elif program != "slicewatch":
                others([program, *words])
            elif words != ["ui"]:
                done = cli(*(ids.get(word, word) for word in words), command=command)
                status = re.search(r"# exits (\d)", line)
                assert done.returncode == int(status[1] if status else 0), line + done.stderr
                printed = done.stdout
                ids |= {
                    n: found[1] for n, how in _IDS.items() if (found := re.search(how, printed))
                }
    return ids
