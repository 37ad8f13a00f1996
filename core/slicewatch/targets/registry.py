"""Tells the kinds of target apart by the key that a spec holds."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from slicewatch.spec import unknown_key
from slicewatch.targets.base import TargetSpec
from slicewatch.targets.http import HttpSpec
from slicewatch.targets.model import ModelSpec
from slicewatch.targets.python import PythonSpec
from slicewatch.targets.recorded import RecordedSpec

_KINDS: dict[str, type[TargetSpec]] = {
    "model": ModelSpec,
    "http": HttpSpec,
    "python": PythonSpec,
    "recorded": RecordedSpec,
}


def parse_target(written: Any) -> TargetSpec:
    if isinstance(written, TargetSpec):
        return written
    keys = list(written) if isinstance(written, dict) else []
    kinds = [kind for kind in _KINDS if kind in keys]
    if len(kinds) == 1:
        return _KINDS[kinds[0]].model_validate(written)
    known = list(dict.fromkeys(key for spec in _KINDS.values() for key in spec.known_keys()))
    if unknown := [key for key in keys if key not in known]:
        raise unknown_key(unknown[0], list(dict.fromkeys([*_KINDS, *known])))
    raise ValueError(f"a target needs exactly one of {', '.join(_KINDS)}, as in {{model: NAME}}.")


AnyTarget = Annotated[
    TargetSpec, PlainValidator(parse_target), PlainSerializer(lambda spec: spec.document())
]
