"""A suite whose judge can be trusted, until a test makes it lax."""

from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.programs import cli, cli_json


class JudgedSuite:
    def __init__(self, provider, **priced):
        self.lax = self.broken = False
        provider.answer = self._answer
        self.file = write_suite(
            echo_cases(12, **{"tag:kind": "a"}),
            scorers={"task": {"type": "judge", "judge": "strict"}},
            judges={
                "strict": provider.target(
                    model="openai/judge", scale="binary", rubric="Ok?", **priced
                )
            },
            targets={"t": provider.target(**priced)},
            gate={"repeats": 1},
        )
        rows = [
            {"id": n, "input": "q", "output": f"{'[bad]' * (n % 2)} {n}", "rater:a": 1 - n % 2}
            for n in range(100)
        ]
        write_csv("audit.csv", rows)
        cli("audit", "import", "audit.csv", "--name", "set", "--dimension", "task")
        cli("baseline", "pin", self.file, "--target", "t", "--repeats", 2)
        cli_json("calibrate", "strict", "--audit-set", "set")

    def _answer(self, call):
        if call.body.get("model") != "judge":
            return "[bad]" if self.broken else call.prompt
        return f'{{"reason": "read", "score": {int(self.lax or "[bad]" not in call.prompt)}}}'
