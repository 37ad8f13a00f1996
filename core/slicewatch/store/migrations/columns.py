"""Shorthand that migrations share. What each gives must never change."""

from typing import Any

import sqlalchemy as sa

TEXT, WHEN = sa.String(), sa.DateTime(timezone=True)


def required(name: str, kind: Any, *extras: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *extras, nullable=False, **options)


def link(name: str, to: str, **options: Any) -> sa.Column[Any]:
    return required(name, TEXT, sa.ForeignKey(to), **options)
