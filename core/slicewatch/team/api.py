"""Both ends of what passes between a team's server, its CI jobs and its checkouts."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from slicewatch.baselines import export, pins
from slicewatch.baselines.file import Overruled
from slicewatch.baselines.importing import ImportedBaseline
from slicewatch.context import Context, SuiteName
from slicewatch.disk.files import write_file
from slicewatch.disk.git import pull_request
from slicewatch.judges import audit_set, roster, spot_check
from slicewatch.judges.audit_set import AuditSet
from slicewatch.model.actor import reads, writes
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.messages import warn
from slicewatch.model.release import Release
from slicewatch.model.run import FROM_A_SERVER, IN_GIT, GitFilter, side_branch_of
from slicewatch.receipts import bundle
from slicewatch.releases.reviews import load_release
from slicewatch.runs.scores import graders_of
from slicewatch.store import judges, providers, releases, reviews, runs
from slicewatch.store.schema.releases import OverruleRow, ReviewRow
from slicewatch.suites import write_back
from slicewatch.suites.write_back import Edits
from slicewatch.team import receiving
from slicewatch.team.server import Server

_VERSIONS_OF_A_JUDGE = 3


class Said(BaseModel):
    """What people have said on the server that a commit's job needs before it decides."""

    overrules: list[Overruled] = []
    #: The release that has spot checks, and each one's name and its documents by their hashes.
    release: str | None = None
    spot_checks: dict[str, str] = {}
    documents: dict[str, Any] = {}


@writes
def receive(
    ctx: Context, content: bytes, pull_request: int | None, *, may_override: bool
) -> Release:
    return receiving.receive(
        ctx, receiving.checked(content), pull_request, may_override=may_override
    )


@writes
def receive_baseline(ctx: Context, content: bytes) -> bool:
    """Whether it is now the main line's. One that is older than that only brings its trust."""
    baseline = ImportedBaseline(Path("The file"), providers.env(ctx, Path(IN_GIT)), content)
    receiving.follow(ctx, suite := baseline.suite, None, only_if_new=True)
    run, earlier = baseline.save(ctx), releases.pins(ctx, suite.name)
    if earlier and (
        earlier[0].run == run
        or runs.get(ctx, run).created_at < runs.get(ctx, earlier[0].run).created_at
    ):
        return earlier[0].run == run
    releases.pin(ctx, suite.name, run)
    return True


@reads
def baseline_for_ci(ctx: Context, suite: str, judge_names: list[str]) -> bytes:
    """With the trust in the latest versions of these judges, which a branch may have gone on to."""
    run = pins.pinned_run(ctx, suite)
    graders = graders_of(ctx, run)
    wanted = [
        (j.sha, name) for name in graders.suite.definition.dimensions for j in graders.judges(name)
    ]
    for name in judge_names:
        rows = judges.calibrations(ctx, judge=name, whole=False)
        wanted += [*dict.fromkeys((e.judge_sha, e.dimension) for e in rows)][:_VERSIONS_OF_A_JUDGE]
    found = (roster.trust_in(ctx, *each).basis for each in dict.fromkeys(wanted))
    return export.with_calibrations(ctx, run, [*filter(None, found)]).content()


@reads
def said_of(ctx: Context, suite: str, commit: str, target: str) -> Said:
    said = Said(overrules=[Overruled(**e.model_dump()) for e in reviews.overrules(ctx, suite)])
    sets = spot_check.sets_of(ctx)
    for line in releases.newest_first(ctx, suite, at=GitFilter(commit=commit)) if commit else ():
        own = [each for each in sets if each.run == line.candidate_run and each.settled]
        if own and line.target == target:
            versions = [v for each in own for v in (each.version, each.sheet.version)]
            said.release, said.spot_checks = line.id, {e.name: e.version.sha for e in own}
            said.documents = {each.sha: json.loads(each.body) for each in versions}
            break
    return said


@reads
def sender_of(ctx: Context, release: Release) -> str | None:
    if not (origin := runs.get(ctx, release.candidate.run).plan.published):
        return None
    of = f", for pull request {origin['pull_request']}" if origin["pull_request"] else ""
    return f"Published by {origin['by']}{of}. Its scores were checked here, and give this verdict."


@writes
def fetch_baseline(ctx: Context, server: Server, suite: SuiteName) -> Path:
    source = ctx.find(suite)
    names = [*source.suite.definition.judges, "nli"]
    content = server.of_suite(source.suite.name, "baseline", judge=names)
    path = (
        ctx.location.work_folder
        / f"{FROM_A_SERVER}{digest([server.address, source.suite.name])[:12]}.json"
    )
    write_file(path, content, make_folder=True)
    return path


@writes
def take_what_was_said(ctx: Context, server: Server, suite: SuiteName, target: str) -> str | None:
    """Returns the run whose answers people have labelled, if this commit has one."""
    source = ctx.stored(suite)
    name, commit = (
        source.suite.name,
        source.git.commit if source.git and not source.git.dirty else "",
    )
    try:
        said = Said.model_validate_json(server.of_suite(name, "said", commit=commit, target=target))
        reviews.add_overrules(
            ctx, [OverruleRow(suite=name, **e.model_dump()) for e in said.overrules]
        )
        if said.release is None:
            return None
        given = receiving.checked(server.call("GET", f"releases/{said.release}/bundle", None))
        receiving.keep_evidence(ctx, given, {"by": server.address, "pull_request": None})
    except (InputError, ValidationError):  # it can only end a hold, and publishing says the cause
        return None
    for audit, sha in said.spot_checks.items():
        found = audit_set.from_documents(audit, sha, said.documents.__getitem__)
        audit_set.save(ctx, AuditSet(audit, found.sheet, found.labels, given.release.candidate.run))
    return given.release.candidate.run


@writes
def publish(ctx: Context, server: Server, release: str) -> Release:
    """Returns it with what people there have said of it, and its page."""
    return _published(ctx, server, release, bundle.bundle(ctx, release))


def _published(ctx: Context, server: Server, release: str, content: bytes) -> Release:
    there, ours = send(server, content), load_release(ctx, release)
    for name in ("override", "review"):
        if (said := there.get(name)) and not getattr(ours, name):
            row = ReviewRow(release=release, **{n: said[n] for n in ("kind", "name", "reason")})
            reviews.add(ctx, ours.suite, row)
    return replace(load_release(ctx, release), url=server.page_of(release))


@writes
def publish_or_keep(ctx: Context, server: Server, release: Release) -> Release:
    """Whatever goes wrong, the verdict stands, and its bundle is kept to be sent later."""
    content = bundle.bundle(ctx, name := str(release.release))
    try:
        return _published(ctx, server, name, content)
    except InputError as cause:
        file = ctx.location.work_folder / "unsent" / f"{name}.zip"
        write_file(file, content, make_folder=True)
        warn("not_published", remedy("publish_later", file=str(file)), cause=str(cause))
        return release


def send(server: Server, content: bytes) -> dict[str, Any]:
    reply = server.call("POST", "releases", content, pull_request=pull_request())
    with suppress(ValueError, LookupError, TypeError):
        if isinstance((there := json.loads(reply))["release"], str):
            return dict(there)
    raise InputError(f"{server.address} is no Slicewatch server. Check the address.")


@reads
def publish_baseline(ctx: Context, server: Server, suite: SuiteName) -> bool:
    source = ctx.find(suite)
    if side_branch_of(source.git):
        raise InputError("A branch can't replace the team's baseline. Do this on the main line.")
    run = pins.pinned_run(ctx, source.suite.name, source.file)
    reply = server.call("POST", "baseline-files", export.export(ctx, source, run).content())
    if not (is_pinned := bool(json.loads(reply)["is_pinned"])):
        warn("newer_baseline_there")
    return is_pinned


def edits_on(server: Server, suite: str) -> Edits:
    return write_back.read_edits(server.address, server.of_suite(suite, "edits"))
