"""The demo: real runs of a sample support bot, in a store of its own."""

from slicewatch.bundled import DATA
from slicewatch.errors import InputError
from slicewatch.gate.release import Release
from slicewatch.store import settings, suites
from slicewatch.store.database import DEFAULT_PATH
from slicewatch.workspace import Workspace

DEFAULT_STORE = str(DEFAULT_PATH.with_name("demo.db"))
SUITE = DATA / "demo" / "suite.yaml"


def run_demo(workspace: Workspace) -> Release:
    """Gates the bot's second version against its first."""
    store = workspace._store
    if suites.names(store) and not settings.get(store, settings.SAMPLE_DATA):
        raise InputError(
            f"{store.path} holds your own suites, and the demo keeps to a store of its own. "
            "Leave out --db."
        )
    settings.put(store, settings.SAMPLE_DATA, True)
    workspace.pin_baseline(SUITE, target="v1")
    return workspace.gate(SUITE, target="v2")
