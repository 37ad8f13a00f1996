"""What a use case is given: the store, who uses it, and how."""

import getpass
import logging
import os
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from slicewatch.model.actor import Actor, writes
from slicewatch.model.budget import AS_USUAL, Budget, RunOptions
from slicewatch.model.errors import InputError
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.hashing import digest
from slicewatch.model.redaction import redact, secrets_in_environment
from slicewatch.model.run import OnProgress
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import jobs
from slicewatch.store.database import Store
from slicewatch.store.location import locate
from slicewatch.suites.sources import find_suite, stored_suite

Place = str | os.PathLike[str]
#: A stored suite's name or, on the user's own machine, a suite file or a suite made in Python.
SuiteName = Place | SuiteSource
Given = ParamSpec("Given")
Result = TypeVar("Result")
_SECONDS_FOR_A_TWIN = 600
logging.getLogger("slicewatch").addHandler(logging.NullHandler())


class Context(Store):
    """The store, who uses it, and how. To a front end it is only something to pass on."""

    def __init__(self, db: Place | None, actor: Actor) -> None:
        """For a server, whose callers name no file, raise no cap, and don't wait for a job."""
        super().__init__(locate(db), actor)
        self.is_local = False
        self.on_progress: OnProgress | None = None
        #: A use case that creates something does so once for a key and its arguments.
        self.key: str | None = None
        #: By job, the typed results of those that were waited for and not yet taken.
        self.results: dict[str, Any] = {}

    @classmethod
    def local(cls, db: Place | None, on_progress: OnProgress | None = None) -> Self:
        """For a command or a script. Whoever can open the store's file can do anything with it."""
        return cls(db, account()).copy_with(is_local=True, waits=True, on_progress=on_progress)

    def find(self, suite: SuiteName) -> SuiteSource:
        if isinstance(suite, SuiteSource):
            return suite
        if self.is_local:
            return find_suite(suite, self.if_it_exists)
        return stored_suite(self, str(suite))

    def stored(self, suite: SuiteName) -> SuiteSource:
        """With its file's changes taken in."""
        source = self.find(suite)
        source.save(self)
        return source

    def name_of(self, suite: SuiteName | None) -> str | None:
        return None if suite is None else self.find(suite).suite.name

    def budget(self, gate: GateSettings, options: RunOptions = AS_USUAL) -> Budget:
        max_cost, max_calls = options.max_cost, options.max_calls
        if not self.is_local:
            max_cost = min(filter(None, (max_cost, gate.max_cost)), default=None)
            max_calls = min(filter(None, (max_calls, gate.max_calls)), default=None)
        return gate.budget(max_cost, max_calls)


def account() -> Actor:
    """Whoever runs this process."""
    try:
        return Actor(os.environ.get("SLICEWATCH_USER") or getpass.getuser(), "admin")
    except (KeyError, OSError):  # a container's user may have no name
        return Actor("unknown", "admin")


def creates(
    act: Callable[Concatenate[Context, Given], Result],
) -> Callable[Concatenate[Context, Given], Result]:
    """As `writes`, and once for an idempotency key: a repeat gets the first one's result."""

    @writes
    @wraps(act)
    def once(ctx: Context, /, *given: Given.args, **named: Given.kwargs) -> Result:
        if not ctx.key:
            return act(ctx, *given, **named)
        asked = [act.__module__, act.__name__, ascii([given, sorted(named.items())])]
        request = digest([ctx.key, ctx.actor.name, *asked])
        with ctx.lock(f"request-{request[0]}", _SECONDS_FOR_A_TWIN):
            if known := jobs.answer_to(ctx, request):
                return known.result  # type: ignore[no-any-return]
            result = act(ctx.copy_with(key=None), *given, **named)
            jobs.remember(ctx, request, result)
            return result

    return once


def without_keys(text: str) -> str:
    return redact(text, secrets_in_environment())


def log_if_asked() -> None:
    """To standard error, from the level in SLICEWATCH_LOG."""
    if not (level := os.environ.get("SLICEWATCH_LOG")):
        return
    if level.upper() not in logging.getLevelNamesMapping():
        raise InputError(f'SLICEWATCH_LOG is "{level}". Choose debug, info or warning.')
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.getLogger("slicewatch").handlers[:] = [handler]
    logging.getLogger("slicewatch").setLevel(level.upper())
