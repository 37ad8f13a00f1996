"""A judge as a scorer, and what its hash covers. It must earn trust against people."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal

from pydantic import Field

from slicewatch.model import limits
from slicewatch.model.defaults import STORAGE
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.environment import Address, Environment, KeyVariable
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.judge import CONNECTION, NLI, NLI_MODEL, NLI_REVISION, JudgeSpec, rubric_text
from slicewatch.model.phrases import suggest
from slicewatch.model.scorer import (
    Answer,
    Bound,
    Inapplicable,
    Score,
    Scorer,
    ScoringContext,
    Unscored,
)
from slicewatch.model.spec import derived
from slicewatch.model.target import Params, Price, Reply, Request
from slicewatch.model.transcript import words_of
from slicewatch.providers.failures import CallFailed, KeyRefused, Unavailable
from slicewatch.scorers import judge_replies, nli
from slicewatch.scorers.python import score_with_function
from slicewatch.scorers.tools import Tools
from slicewatch.targets.functions import function_at
from slicewatch.targets.model import ModelSpec

#: Raise this with any change to how a judge is asked or its reply is read.
_PROTOCOL = 1
#: The name of the judge that a scorer gets if it names none.
SIMILARITY = "similarity"
NOT_ASKED = "the judge could not be asked"
_TRIES_FOR_A_READABLE_VERDICT = 2


def model_of(judge: JudgeSpec, **params: Any) -> ModelSpec:
    settings = judge.model_dump(
        include={*CONNECTION, "temperature", "max_tokens", "price", "batch"}
    )
    return derived(ModelSpec, **settings, params=judge.params | params)


def identity_of(judge: JudgeSpec, env: Environment) -> dict[str, Any]:
    identity: dict[str, Any] = {"protocol": _PROTOCOL, "pass_mark": judge.pass_mark}
    if judge.model == "nli":
        return identity | {"model": NLI_MODEL, "revision": NLI_REVISION}
    identity["scale"] = judge.steps and str(judge.steps)
    if judge.python:
        sources = function_at(judge.python, env.folder, judge.interpreter).sources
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


class Judge(Scorer):
    is_slow: ClassVar[bool] = True
    type: Literal["judge"] = "judge"
    judge: str = STORAGE["Judge"]["judge"]
    #: These set up the similarity judge. Its model is by default the run's own.
    model: str | None = None
    api_base: Address | None = None
    api_key_env: KeyVariable | None = None
    temperature: float | None = None
    price: Price | None = None
    params: Params = Field(default_factory=dict)

    def objection(self, expected: str, rubric: str) -> str | None:
        if self.judge != SIMILARITY or expected.strip() or rubric.strip():
            return None
        return 'the judge needs an expected answer or a rubric. Fill in "expected" or "rubric".'

    def document(self) -> dict[str, Any]:
        # Left out, a threshold means the judge's own pass mark and not the usual 0.85.
        return super().document() | self.model_dump(include={"threshold"} & self.model_fields_set)

    def own_spec(self) -> JudgeSpec:
        settings = self.model_dump(include={*CONNECTION, "temperature", "price", "params"})
        return derived(JudgeSpec, rubric="builtin/similarity", **settings)

    def bind(self, setting: ScoringContext) -> Bound:
        known = {"nli": NLI, **setting.env.judges, SIMILARITY: self.own_spec()}
        if self.judge not in known:
            raise InputError(
                f'There is no judge "{self.judge}". Define it under "judges", or on the '
                f"Calibration page. {suggest(self.judge, known, 'Judges')}"
            )
        spec = known[self.judge]
        if spec.model is None and spec.python is None:
            if not isinstance(setting.target, ModelSpec):
                raise InputError(
                    "The judge has no model, and the target is not one that it could borrow. "
                    'Give it one, such as "model: ollama/llama3.2".'
                )
            spec = spec.model_copy(
                update={name: getattr(setting.target, name) for name in (*CONNECTION, "price")}
            )
        threshold = self.threshold if self._has_own_threshold else spec.pass_mark
        chosen = {"threshold": threshold, "negate": self.negate}
        return BoundJudge(name=self.judge, spec=spec, sha=sha_of(spec, setting.env), **chosen).bind(
            setting
        )

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        raise RuntimeError("a judge is bound before it scores")


class BoundJudge(Scorer):
    """One version of a judge. Only runs store it; users never write it."""

    is_slow: ClassVar[bool] = True
    type: Literal["bound-judge"] = "bound-judge"
    name: str
    spec: JudgeSpec
    sha: str

    def bind(self, setting: ScoringContext) -> Bound:
        rule = {"type": "judge", "threshold": self.threshold, "negate": self.negate}
        return Bound(self, rule | identity_of(self.spec, setting.env))

    def check(self, setting: ScoringContext) -> None:
        if self.spec.python:
            function_at(self.spec.python, setting.env.folder, self.spec.interpreter).load()
        elif self.spec.is_local:
            nli.load()
        else:
            model_of(self.spec).open(setting.env).check([])

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored | Inapplicable:
        if not answer.context and DIMENSIONS[answer.dimension].needs_context:
            return Inapplicable("there is no context to be faithful to")
        if not answer.context and self.spec.by_claims:
            return Unscored("this judge needs a context")
        if self.spec.python:
            return await self._from_function(self.spec.python, answer, tools)
        key = self.judgement_key(answer)
        async with tools.turn_for(key):  # equal repeats wait for one verdict
            if cached := tools.recall(key):
                return Score(*cached)
            verdict = await (
                nli.score(answer, tools) if self.spec.is_local else self._ask(answer, tools)
            )
            if isinstance(verdict, Score):
                tools.remember(key, verdict.value, verdict.reason)
            return verdict

    @property
    def reads_the_transcript(self) -> bool:
        return not self.spec.is_local

    def judgement_key(self, answer: Answer) -> str:
        facts = judge_replies.facts_of(answer)
        # A verdict that was given on an image's base64 as text is none on the image.
        return digest([self.sha, facts, *["seen"] * judge_replies.has_files(facts)])

    async def _from_function(self, function: str, answer: Answer, tools: Tools) -> Score | Unscored:
        scale = self.spec.steps
        span = (scale.low, scale.high) if scale else (0, 1)
        loaded = tools.function(function, self.spec.interpreter)
        return await score_with_function(loaded, answer, tools, *span)

    async def _ask(self, answer: Answer, tools: Tools) -> Score | Unscored:
        messages = judge_replies.messages_for(self.spec, answer)
        if answer.messages and len(words_of(messages[-1])) > limits.JUDGED_TRANSCRIPT_CHARACTERS:
            return Unscored(
                f"the transcript is over the {limits.JUDGED_TRANSCRIPT_CHARACTERS:,} characters "
                "that a judge is sent, and a part of it would prove nothing"
            )

        def read(reply: str) -> Score | Unscored:
            if self.spec.by_claims:
                return judge_replies.read_claims(reply, answer.text)
            return judge_replies.read_score(reply, answer.text, self.spec.steps)

        return await self.ask(messages, judge_replies.shape_of(self.spec), read, tools)

    async def ask(
        self,
        messages: list[dict[str, Any]],
        shape: dict[str, Any],
        read: Callable[[str], Score | Unscored],
        tools: Tools,
    ) -> Score | Unscored:
        """`shape` is the JSON Schema of a reply."""
        for _ in range(_TRIES_FOR_A_READABLE_VERDICT):
            try:
                async with tools.room(self.sha, partial(model_of, self.spec)):
                    reply = await self._call(Request("", 0, {}, messages), shape, tools)
            except KeyRefused:
                raise
            except CallFailed as failure:
                return Unscored(f"{NOT_ASKED}: {failure}")
            if isinstance(verdict := read("" if reply.truncated else reply.output), Score):
                break
        return replace(verdict, reason=tools.redacted(verdict.reason))

    async def _call(self, request: Request, shape: dict[str, Any], tools: Tools) -> Reply:
        """Asks for structured output. No list says which servers have it, so a refusal does."""
        if self.sha not in tools.without_structured_output:
            structured = model_of(self.spec, response_format=judge_replies.response_format(shape))
            try:
                return await tools.ask(structured, request)
            except (KeyRefused, Unavailable):
                raise
            except CallFailed:
                pass
        reply = await tools.ask(model_of(self.spec), request)
        tools.without_structured_output.add(self.sha)
        return reply
