"""A suite that is written in Python."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from slicewatch import suites

if TYPE_CHECKING:
    from slicewatch.context import Context, SuiteName


class Suite:
    """Cases, scorers and targets, to be given to a `Workspace` in the place of a suite file.

    `cases` is a DataFrame, dicts or the path of a table, with the columns of a case table.
    `scorers`, `metrics` and `targets` hold functions, or specs as in a suite file, in which a
    function may stand for "module:function". A target takes a case's variables. A scorer takes the
    output, and `expected` or the `case` if it has a second parameter. `settings` are the other keys
    of a suite file, such as `prompt` and `gate`. Bad input raises `InputError`.
    """

    def __init__(
        self,
        name: str,
        cases: Any,
        *,
        scorers: Mapping[str, Any] | None = None,
        metrics: Mapping[str, Any] | None = None,
        targets: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self.name = name
        self._cases = list(cases) if hasattr(cases, "__next__") else cases
        gate = settings.get("gate", {})
        self._settings = settings | {
            # Metrics alone must not bring in the usual scorer, which needs expected answers.
            "scorers": {} if scorers is None and metrics else scorers,
            "metrics": metrics,
            "targets": targets,
            "gate": {"repeats": "auto", **gate} if isinstance(gate, Mapping) else gate,
        }
        self._build()

    def __repr__(self) -> str:
        definition = self._suite.definition
        return (
            f"Suite({self.name!r}, {len(self._suite.cases):,} cases, scored on "
            f"{list(definition.scoring)}, targets {list(definition.targets)})"
        )

    def _build(self) -> None:
        # The earlier functions are let go only afterwards, so that unchanged ones stay loadable.
        self._suite, self._held = suites.sources.build(self.name, self._cases, self._settings)

    def _as_it_is_now(self, ctx: Context) -> SuiteName:
        """What its functions read may have changed since it was made."""
        self._build()
        return suites.api.from_python(ctx, self._suite)
