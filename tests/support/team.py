"""A server with its own store and key, a repository, and CI jobs that start from nothing."""

import os
import subprocess
from contextlib import chdir, contextmanager
from itertools import count
from pathlib import Path
from unittest import mock

import httpx

from slicewatch.context import Context, account
from tests.support.programs import (
    SLICEWATCH,
    answers,
    cli_json,
    free_port,
    program,
    running,
    wait_until,
)


def git(*arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    done = subprocess.run([program("git"), *who, *arguments], check=True, capture_output=True)
    return done.stdout.decode().strip()


class Team:
    def __init__(self, db=None):
        self.root, self._port, self._jobs = Path.cwd(), free_port(), count()
        (self.root / "server").mkdir()
        self.db, self.url = db or str(self.root / "server/s.db"), f"http://127.0.0.1:{self._port}"
        self.tokens = {
            scope: cli_json("tokens", "create", scope, "--scope", scope, "--db", self.db)["token"]
            for scope in ("read", "write", "ci")
        }
        self.ctx = Context(self.db, account())

    @contextmanager
    def serving(self):
        command = [*SLICEWATCH, "serve", "--port", self._port, "--db", self.db]
        env = os.environ | {"SLICEWATCH_HOME": str(self.root / "server/home")}
        with running(command, cwd=self.root / "server", env=env, start_new_session=True) as process:
            wait_until(lambda: answers(f"{self.url}/health"))
            yield process

    def request(self, method, path, scope="write", **sent):
        headers = {"Authorization": f"Bearer {self.tokens[scope]}"}
        return httpx.request(method, self.url + path, headers=headers, timeout=60, **sent)

    @contextmanager
    def working_in(self, folder, scope="write", **variables):
        own = {"SLICEWATCH_TOKEN": self.tokens[scope], **variables}
        with chdir(self.root / folder), mock.patch.dict(os.environ, own):
            yield

    def job(self, branch, *words, status=0, target="new"):
        """In a clone of its own, with an empty store and a new key."""
        folder = self.root / f"job-{next(self._jobs)}"
        git("clone", self.root / "origin", folder)
        variables = {"SLICEWATCH_HOME": str(folder / ".home"), "CI_DEFAULT_BRANCH": "main"}
        if branch != "main":
            variables |= {"GITHUB_HEAD_REF": branch, "GITHUB_REF": "refs/pull/7/merge"}
        with self.working_in(folder, "ci", **variables):
            git(
                "checkout",
                *["--detach"] * (branch != "main"),
                f"{'origin/' * (branch != 'main')}{branch}",
            )
            shared = "--baseline", self.url, "--publish", self.url
            return cli_json("gate", "suite.yaml", "-t", target, *shared, *words, status=status)
