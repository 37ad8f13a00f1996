"""Exit statuses, and errors as one message without a traceback."""

import os
import sys
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import TYPE_CHECKING, NoReturn

from slicewatch import context, model
from slicewatch.model.errors import RunStopped, SlicewatchError
from slicewatch.model.phrases import printable

if TYPE_CHECKING:
    from slicewatch.model.release import Release


class Exit(IntEnum):
    DONE = 0
    BLOCK = 1
    BAD_INPUT = 2
    HOLD = 3
    FAULT = 4
    INTERRUPTED = 130

    @classmethod
    def of(cls, release: "Release") -> "Exit":
        stopped = cls.BLOCK if release.verdict == "block" else cls.HOLD
        return stopped if release.stops else cls.DONE


_GRAVEST_FIRST = [Exit.FAULT, Exit.BAD_INPUT, Exit.BLOCK, Exit.HOLD, Exit.DONE]


def report(error: Exception) -> Exit:
    if not isinstance(error, SlicewatchError):
        return _report_fault(error)
    waiting = isinstance(error, RunStopped) and not error.misconfigured
    print(
        f"{'Stopped' if waiting else 'Error'}: {printable(model.messages.explained(error))}",
        file=sys.stderr,
    )
    return Exit.HOLD if waiting else Exit.BAD_INPUT


def for_each_suite(suites: Iterable[str], work: Callable[[str], Exit]) -> NoReturn:
    """One suite's failure stops no other. The gravest status is the command's."""
    statuses = []
    for suite in suites:
        try:
            statuses.append(work(suite))
        except Exception as error:
            statuses.append(report(error))
    sys.exit(min(statuses, key=_GRAVEST_FIRST.index))


def _report_fault(error: Exception) -> Exit:
    import traceback

    if os.environ.get("SLICEWATCH_DEBUG"):
        message = "".join(traceback.format_exception(error))
    else:
        message = (
            f"Internal fault: {type(error).__name__}: {error}\n"
            "This is a bug in Slicewatch. SLICEWATCH_DEBUG=1 shows where."
        )
    print(printable(context.without_keys(message)), file=sys.stderr)
    return Exit.FAULT
