"""The `traces` section of a suite."""

from collections.abc import Iterable
from typing import Self

from pydantic import Field

from slicewatch.model.errors import InputError
from slicewatch.model.spec import Spec, derived


class TraceSettings(Spec):
    #: From a trace's field to a variable, a reserved column or `tag:KEY`.
    map: dict[str, str] = Field(default_factory=dict)
    mask: bool = False
    keep_days: int | None = Field(None, ge=1, le=36_500)

    def changed(self, pairs: Iterable[str], mask: bool | None, keep_days: int | None) -> Self:
        """`pairs` are written FIELD=NAME."""
        mapping = dict(self.map)
        for pair in pairs:
            field, _, name = (part.strip() for part in pair.rpartition("="))
            if not field or not name:
                raise InputError(
                    f'"{pair}" is not a mapping. Write FIELD=NAME, such as input=question or '
                    "metadata.plan=tag:plan."
                )
            mapping[field] = name
        return derived(
            type(self),
            map=mapping,
            mask=self.mask if mask is None else mask,
            keep_days=self.keep_days if keep_days is None else keep_days,
        )
