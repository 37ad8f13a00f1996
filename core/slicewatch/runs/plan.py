"""Everything about a run that is settled before its first call, and the hashes behind it."""

import secrets
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from slicewatch.disk.digests import digest_path
from slicewatch.disk.git import state_of
from slicewatch.model import limits
from slicewatch.model.attachments import PDF, attachments_in
from slicewatch.model.case import CONVERSATION
from slicewatch.model.environment import Environment
from slicewatch.model.erasure import FORGOTTEN
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import USER, Version, digest, manifest_of
from slicewatch.model.job import RunJob
from slicewatch.model.messages import warn
from slicewatch.model.phrases import joined, suggest
from slicewatch.model.run import UNLIMITED, Depth, Git, RunKind, RunPlan, SampleKey, side_branch_of
from slicewatch.model.scorer import ScoringContext
from slicewatch.model.spec import derived
from slicewatch.model.suite import Suite
from slicewatch.model.target import Prompt, Request, Target, TargetSpec, from_text, parse_target
from slicewatch.model.transcript import text_of
from slicewatch.scorers.graders import Bindings
from slicewatch.scorers.reported import RecordedScore
from slicewatch.store import jobs, judges, masking, providers, runs, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow
from slicewatch.targets.attachments import content_of
from slicewatch.targets.recorded import RecordedSpec, RecordedTarget
from slicewatch.targets.user_code import check_room_for
from slicewatch.targets.users import User

#: Characters. Providers cache a prompt's start from about 1,024 tokens on.
CACHED_FROM = 4_096


@dataclass(frozen=True)
class SuiteSource:
    """A suite that has been read and checked, but not yet stored."""

    suite: Suite
    env: Environment
    file: Path | None = None
    is_from_python: bool = False

    @cached_property
    def git(self) -> Git | None:
        return state_of(self.env.folder)

    def save(self, store: Store) -> None:
        if self.file is None and not self.is_from_python:
            return
        name, path = self.suite.name, self.env.folder / self.file.name if self.file else None
        if not suites.follows(store, name, branch := side_branch_of(self.git)):
            suites.keep_apart(store, self.suite)
            return
        old = suites.get(store, name) if name in suites.names(store) else None
        origin = str(self.file or "This suite")
        if old and old.path and old.path != str(path) and Path(old.path).is_file():
            warn("name_shared", file=origin, other=old.path, suite=name)
        if not suites.save_from_file(store, self.suite, path, branch):
            warn("file_differs", file=origin, suite=name)
        elif store.actor.role == "admin":
            masking.follow_suite(store, name, self.suite.definition.traces.mask)


def manifest_versions(
    suite: Suite,
    spec: TargetSpec,
    target: Target,
    bindings: Bindings,
    folder: Path,
    user: User | None,
) -> dict[str, Version]:
    """The document behind each hash. They are stored, so that a change can be shown later."""
    model = dict(target.identity)
    if spec.version:
        model["version"] = spec.version
    if spec.answer_after:
        model["answer_after"] = spec.answer_after
    if spec.weights:
        model["weights"] = digest_path(folder / spec.weights)
    elif weights := target.weights_digest():
        model["weights"] = weights
    return {
        "model": Version.of(model),
        "prompt": suite.prompt_for(spec).version,
        "retrieval": Version.of(_retrieval(spec, folder)),
        **({"tools": Version.of(target.tools_identity)} if target.tools_identity else {}),
        **ruler_versions(suite, bindings, user),
    }


def ruler_versions(suite: Suite, bindings: Bindings, user: User | None) -> dict[str, Version]:
    """The parts that say how answers are scored, and not who gave them."""
    judge = {**_scorers(suite, bindings), **({USER: user.identity} if user else {})}
    return {
        "judge": Version.of(judge),
        "dataset": Version.of({case.id: case.version.sha for case in suite.cases}),
    }


def _retrieval(spec: TargetSpec, folder: Path) -> dict[str, Any]:
    retrieval = spec.retrieval.document() if spec.retrieval else {}
    if "index" in retrieval:
        retrieval["index"] = digest_path(folder / retrieval["index"])
    return retrieval


def _scorers(suite: Suite, bindings: Bindings) -> dict[str, list[dict[str, Any]]]:
    """Each dimension's distinct scorers. Which case uses which is part of the dataset."""
    scorers: dict[str, list[dict[str, Any]]] = {}
    for dimension in suite.definition.dimensions:
        if bound := {each.sha: each for each in map(bindings.of, suite.scorers(dimension))}:
            scorers[dimension] = [bound[sha].identity for sha in sorted(bound)]
    return scorers


@dataclass(frozen=True)
class Plan:
    source: SuiteSource
    target_name: str
    spec: TargetSpec
    target: Target
    repeats: int
    concurrency: int
    bindings: Bindings
    #: The ids of the cases to run, if not all.
    only: tuple[str, ...] | None = None
    #: True if it tries a prompt that is not the suite's or the target's.
    variant: bool = False
    #: The repeats of the cases that were redrawn.
    deeper: Mapping[str, int] = field(default_factory=dict)
    #: True if `repeats` is the first look of `repeats: auto`.
    auto: bool = False

    @property
    def suite(self) -> Suite:
        return self.source.suite

    @cached_property
    def characters_of(self) -> Callable[[str], int]:
        """Of a case's prompt. Remembered, since a job is estimated more than once."""
        return cache(lambda case: len(self.text_of(case)))

    def text_of(self, case: str) -> str:
        return "".join(map(text_of, self.suite.messages(self.suite.by_id[case], self._prompt)))

    @cached_property
    def _prompt(self) -> Prompt:
        return self.suite.prompt_for(self.spec)

    @cached_property
    def user(self) -> User | None:
        """Recorded answers need none."""
        spec = self.suite.definition.user
        return User(spec, self.source.env) if spec and self.target.is_live else None

    @property
    def user_sha(self) -> str | None:
        """As in `RunPlan`."""
        return (
            digest(self.user.identity) if self.user else "" if self.suite.definition.user else None
        )

    @cached_property
    def versions(self) -> dict[str, Version]:
        return manifest_versions(
            self.suite, self.spec, self.target, self.bindings, self.source.env.folder, self.user
        )

    @cached_property
    def manifest(self) -> dict[str, str]:
        return {name: version.sha for name, version in self.versions.items()}

    @cached_property
    def repeats_by_case(self) -> dict[str, int]:
        depth = Depth(self.repeats, self.deeper)
        cases = self.only or self.suite.by_id
        return {case: self.target.repeats(case, depth.of(case)) for case in cases}

    def calls_to_reach(self, depths: Mapping[str, int]) -> dict[str, int]:
        """The further samples that each of these cases needs, and can get."""
        have = self.repeats_by_case if self.target.is_live else {}
        return {case: n - have[case] for case, n in depths.items() if n > have.get(case, n)}

    def check(self) -> None:
        """Raises InputError for whatever would waste the run. It loads code and models."""
        self.target.check(list(self.suite.by_id))
        if self.target.needs_threads:
            check_room_for(min(self.concurrency, sum(self.repeats_by_case.values())))
        self._check_recorded_scores()
        self._check_files()
        if self.user:
            self.user.check()
        if doubt := self.suite.doubt_about(self.suite.prompt_for(self.spec)):
            warn("prompt_doubt", cause=doubt)
        self.bindings.check(ScoringContext(self.source.env))
        self.versions  # noqa: B018 - reads the index and weights, which may be missing

    def requests(self, stored: Container[SampleKey]) -> Iterator[Request]:
        """Every case once before any case twice, so that a run cut short covers most cases.

        Prompts that begin alike go together, for the provider's cache. That goes by the cases'
        order, and so favours neither side of a gate.
        """
        prompt, groups = self._prompt, dict[int, list[str]]()
        for at, case_id in enumerate(self.repeats_by_case):
            is_long = self.spec.takes_messages and self.characters_of(case_id) >= CACHED_FROM
            start = hash(self.text_of(case_id)[:CACHED_FROM]) if is_long else at
            groups.setdefault(start, []).append(case_id)
        ordered = [(c, self.repeats_by_case[c]) for group in groups.values() for c in group]
        for repeat in range(max(self.repeats_by_case.values())):
            for case_id, repeats in ordered:
                if repeat < repeats and (case_id, repeat) not in stored:
                    case = self.suite.by_id[case_id]
                    values, messages = self.suite.values(case), self.suite.messages(case, prompt)
                    yield Request(
                        case.id, repeat, values, messages, case.temperature, case.recording
                    )

    def _check_files(self) -> None:
        if not self.target.is_live:
            return
        for attachment, case in self.suite.files.items():
            if content_of(attachment, self.source.env) is None:
                raise InputError(
                    f'The {attachment.noun} of the case "{case}" is not in this store. Import the '
                    'case with its "file:" column, or attach it on Goldens.'
                )
            if attachment.media_type == PDF and self.target.provider.startswith("ollama"):
                raise InputError(f'The case "{case}" has a PDF, and Ollama takes only images.')
        prompt = self.suite.prompt_for(self.spec)
        for own in self.suite.cases if self.suite.files and self.spec.takes_messages else ():
            turns = self.suite.messages(own, prompt)
            if attachments_in(text_of(t) for t in turns if t["role"] != "user"):
                raise InputError(
                    f'The prompt puts a file of the case "{own.id}" outside a user\'s message, '
                    "where no model takes one. Move its variable."
                )

    def _check_recorded_scores(self) -> None:
        recorded = self.target.scored_dimensions if isinstance(self.target, RecordedTarget) else []
        for dimension in (n for n in self.suite.definition.dimensions if n.lower() not in recorded):
            if any(isinstance(check, RecordedScore) for check in self.suite.scorers(dimension)):
                raise InputError(
                    f'{self.target.model}: the {dimension} scorer is "recorded", but this target '
                    f'has no "score:{dimension}" column. Add it, or choose another scorer.'
                )


def plan_run(
    source: SuiteSource,
    target: str,
    repeats: int | None = None,
    concurrency: int | None = None,
    *,
    cases: Sequence[str] = (),
    prompt: str | None = None,
) -> Plan:
    """`cases` limits the run to those ids. `prompt` tries a variant, and leaves the suite alone."""
    check_repeats(repeats)
    _check_range("concurrency", concurrency, limits.CONCURRENCY)
    suite = source.suite
    spec = suite.target(target)
    variant = prompt is not None and prompt != suite.prompt_for(spec).text
    if prompt is not None and variant:
        spec = derived(type(spec), **spec.document() | {"prompt": from_text(prompt)})
    _check_cases(source, spec)
    if repeats is None and isinstance(spec, RecordedSpec):
        repeats = UNLIMITED
    opened = spec.open(source.env)
    only = tuple(dict.fromkeys(suite.case(case).id for case in cases))
    bindings = Bindings.make(suite.every_scorer(), ScoringContext(source.env, spec))
    _check_nothing_is_forgotten(suite, spec, bindings)
    return Plan(
        source,
        target,
        spec,
        opened,
        repeats or (1 if spec.deterministic else suite.definition.gate.first_repeats),
        concurrency or spec.concurrency or opened.usual_concurrency,
        bindings,
        only if 0 < len(only) < len(suite.cases) else None,
        variant,
        auto=repeats is None and suite.definition.gate.is_auto,
    )


def _check_nothing_is_forgotten(suite: Suite, spec: TargetSpec, bindings: Bindings) -> None:
    """A scorer that looks for "[forgotten]" would pass what it was written to stop."""
    parts = {
        "the prompt": suite.prompt_for(spec).text,
        "the target": spec.document(),
        "the user": suite.definition.user,
        "a scorer": [each.document() for each in suite.every_scorer()],
        "a judge": bindings.document(),
    }
    if part := next((name for name, each in parts.items() if FORGOTTEN in str(each)), None):
        raise InputError(
            f'In "{suite.name}", {part} has {FORGOTTEN} in the place of a text that was erased. '
            "Write something else there, and run again."
        )


def _check_cases(source: SuiteSource, spec: TargetSpec) -> None:
    """A file was checked when it was read, but a stored suite is edited piece by piece."""
    suite = source.suite
    if not suite.cases:
        raise InputError(f'The suite "{suite.name}" has no cases. Add or import some.')
    prompt = suite.prompt_for(spec)
    # A file may leave a column empty on purpose, but not all that the prompt uses.
    on_purpose = (source.file or source.is_from_python) and suite.filled_variables.intersection(
        prompt.variables
    )
    if unfilled := suite.unfilled_in(prompt, suite.variables if on_purpose else ()):
        raise InputError(unfilled)
    _check_user(suite)
    if spec.takes_messages:
        for case in (each for each in suite.cases if CONVERSATION in each.variables):
            if flaw := suite.definition.unsendable(case, spec):
                raise InputError(f'In the case "{case.id}", {flaw}')


def _check_user(suite: Suite) -> None:
    if (user := suite.definition.user) is None:
        return
    for name in filter(None, (user.script, *user.variables())):
        if name not in suite.filled_variables:
            advice = suggest(name, sorted(suite.filled_variables), "Variables")
            raise InputError(f'The suite\'s user needs "{name}", but no case has it. {advice}')
    for case in suite.cases if user.script else ():
        try:
            user.script_of(case.variables)
        except ValueError as flaw:
            raise InputError(
                f'In the case "{case.id}", "{user.script}" is no script: {flaw}. Write it as '
                '["Second turn", "Third turn"].'
            ) from None


def create_run(
    store: Store,
    plan: Plan,
    kind: RunKind = "golden",
    job: Callable[..., RunJob] | None = None,
    **purpose: Any,
) -> str:
    """`purpose` is further fields of its stored plan.

    `job` makes the spec of the job that begins it, given `run`. The two are stored together, so
    that a gate which is killed here can't be resumed as a mere run.
    """
    row = RunRow(
        id=f"run-{secrets.token_hex(5)}",
        suite=plan.suite.name,
        suite_version=plan.suite.version.sha,
        folder=str(plan.source.env.folder),
        target=plan.target_name,
        provider=plan.target.provider,
        model=plan.target.model,
        manifest=plan.manifest,
        plan=RunPlan(
            target=plan.spec.document(),
            repeats=plan.repeats,
            auto=plan.auto,
            user=plan.user_sha,
            concurrency=plan.concurrency,
            scorers=plan.bindings.document(),
            only=list(plan.only) if plan.only else None,
            variant=plan.variant,
            **purpose,
        ),
        planned=sum(plan.repeats_by_case.values()),
        status="queued",
        kind=kind,
        **runs.git_columns(plan.source.git),
    )
    plan.source.save(store)
    for judge in plan.bindings.judges():
        judges.register(store, judge.name, judge.spec, judge.sha, plan.source.env.folder, "suite")
    is_stored = kind in ("golden", "explain", "rescore")  # the others' cases are in no stored suite
    own = [] if is_stored else [plan.suite.version, *(c.version for c in plan.suite.cases)]
    began = jobs.new_row(store, row.id, job(run=row.id), row.id) if job else None
    runs.create(store, row, [*plan.versions.values(), *own], job=began)
    return row.id


def replan(store: Store, run: RunRow, concurrency: int | None = None) -> Plan:
    """The plan of a stored run, refused if its target's files have changed since."""
    _check_range("concurrency", concurrency, limits.CONCURRENCY)
    runs.with_answers(store, run.id)
    if run.plan.is_foreign:
        origin = (
            "was published from elsewhere" if run.plan.published else "came from a baseline file"
        )
        raise InputError(f"{run.id} {origin}, and is never called again.")
    depth = run.plan.depth
    source = SuiteSource(
        suites.load(store, run.suite_version), providers.env(store, Path(run.folder))
    )
    spec = parse_target(run.plan.target)
    plan = Plan(
        source,
        run.target,
        spec,
        spec.open(source.env),
        depth.repeats,
        concurrency or run.plan.concurrency,
        Bindings.from_document(run.plan.scorers),
        tuple(run.plan.only) if run.plan.only else None,
        deeper=depth.deeper,
        auto=run.plan.auto,
    )
    if moved := manifest_of(plan.manifest).moved_since(manifest_of(run.manifest)):
        raise InputError(
            f'The {joined(moved)} of "{run.target}" changed since {run.id} began, and a run never '
            "mixes two versions. Restore the files, or start a new run."
        )
    return plan


def check_repeats(repeats: int | None) -> None:
    _check_range("repeats", repeats, limits.REPEATS)


def _check_range(name: str, value: int | None, most: int) -> None:
    if value is not None and not 1 <= value <= most:
        raise InputError(f"{name} is {value}. Choose a number from 1 to {most:,}.")
