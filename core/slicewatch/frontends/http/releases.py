"""Routes over releases, their reports and their receipts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from slicewatch import receipts, releases, reports, store
from slicewatch.context import Context
from slicewatch.frontends.http.replies import Caller, Limit, SuiteFilter, reply
from slicewatch.model.release import Release
from slicewatch.model.run import EVERY_BRANCH, GitFilter

router = APIRouter()
Format = Literal["html", "markdown", "json", "junit", "csv", "cases"]
GitName = Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")]


@router.get("/releases")
def list_releases(
    ctx: Caller, suite: SuiteFilter, limit: Limit = 100, branch: GitName = "", commit: GitName = ""
) -> Response:
    names = ("suite", "verdict", "headline", "layer", "created_at", "git_branch", "git_commit")
    at = GitFilter(branch or EVERY_BRANCH, commit)
    found = [
        {"release": line.id, "overridden": bool(line.overridden)}
        | {name: getattr(line, name) for name in names}
        for line in store.releases.newest_first(ctx, suite, limit=limit, at=at)
    ]
    return reply({"releases": found})


@router.get("/releases/{release}", response_model=Release)
def read_release(ctx: Caller, release: str) -> Response:
    return reply(releases.reviews.load_release(ctx, release).to_dict())


@router.get("/releases/{release}/report")
def read_report(ctx: Caller, release: str, format: Format = "html") -> Response:
    return _file(ctx, release, format)


@router.get("/releases/{release}/receipt")
def read_receipt(ctx: Caller, release: str) -> Response:
    """The DSSE envelope."""
    return Response(receipts.api.get(ctx, release).envelope, media_type="application/json")


@router.get("/releases/{release}/bundle")
def read_bundle(ctx: Caller, release: str) -> Response:
    receipts.api.get(ctx, release)
    return _file(ctx, release, "bundle")


@router.get("/receipt-key")
def read_key() -> Response:
    """The public key of this server's receipts, as PEM."""
    return Response(receipts.api.public_key()[0], media_type="text/plain")


def _file(ctx: Context, release: str, kind: str) -> Response:
    found = reports.api.of_release(ctx, releases.reviews.load_release(ctx, release))[kind]
    headers = {"Content-Disposition": f'attachment; filename="{found.file_name}"'}
    return Response(found.content(), headers=headers, media_type=found.media_type)
