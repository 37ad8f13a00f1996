"""The model behind a judge, and what the hash of a judge's version covers."""

from typing import Any

from slicewatch.model.environment import Environment
from slicewatch.model.hashing import digest
from slicewatch.model.judge import CONNECTION, NLI_MODEL, NLI_REVISION, JudgeSpec, rubric_text
from slicewatch.model.spec import derived
from slicewatch.targets.functions import function_at
from slicewatch.targets.model import ModelSpec

#: Raise this with any change to how a judge is asked or its reply is read.
_PROTOCOL = 1


def model_of(judge: JudgeSpec, **params: Any) -> ModelSpec:
    settings = judge.model_dump(include={*CONNECTION, "temperature", "max_tokens", "price"})
    return derived(ModelSpec, **settings, params=judge.params | params)


def identity_of(judge: JudgeSpec, env: Environment) -> dict[str, Any]:
    identity: dict[str, Any] = {"protocol": _PROTOCOL, "pass_mark": judge.pass_mark}
    if judge.model == "nli":
        return identity | {"model": NLI_MODEL, "revision": NLI_REVISION}
    identity["scale"] = judge.steps and str(judge.steps)
    if judge.python:
        sources = function_at(judge.python, env.folder).sources
        return identity | {"function": judge.python, "sources": sources}
    model = model_of(judge).open(env).identity
    return identity | {"model": model, "rubric": rubric_text(judge.rubric)}


def sha_of(judge: JudgeSpec, env: Environment) -> str:
    return digest(identity_of(judge, env))


def portable_judge(judge: JudgeSpec, env: Environment) -> JudgeSpec:
    """The same judge, written so that it needs no saved provider."""
    if judge.model is None or judge.is_local:
        return judge
    portable = model_of(judge).open(env).portable()
    return judge.model_copy(
        update={name: getattr(portable, name) for name in (*CONNECTION, "price")}
    )
