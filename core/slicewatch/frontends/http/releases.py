"""Routes over releases, their reports and their receipts."""

from typing import Literal

from fastapi import APIRouter, Response

from slicewatch.frontends.http.replies import Limit, Stored, SuiteFilter, reply
from slicewatch.gate.decide import load_release
from slicewatch.model.release import Release
from slicewatch.receipts import keys
from slicewatch.services.downloads import downloads
from slicewatch.store import receipts, releases
from slicewatch.store.database import Store

router = APIRouter()
Format = Literal["html", "markdown", "json", "junit", "csv", "cases"]


@router.get("/releases")
def list_releases(store: Stored, suite: SuiteFilter, limit: Limit = 100) -> Response:
    names = ("suite", "verdict", "headline", "layer", "created_at")
    found = [
        {"release": line.id} | {name: getattr(line, name) for name in names}
        for line in releases.newest_first(store, suite, limit=limit)
    ]
    return reply({"releases": found})


@router.get("/releases/{release}", response_model=Release)
def read_release(store: Stored, release: str) -> Response:
    return reply(load_release(store, release).to_dict())


@router.get("/releases/{release}/report")
def read_report(store: Stored, release: str, format: Format = "html") -> Response:
    return _file(store, release, format)


@router.get("/releases/{release}/receipt")
def read_receipt(store: Stored, release: str) -> Response:
    """The DSSE envelope."""
    return Response(receipts.get(store, release).envelope, media_type="application/json")


@router.get("/releases/{release}/bundle")
def read_bundle(store: Stored, release: str) -> Response:
    receipts.get(store, release)
    return _file(store, release, "bundle")


@router.get("/receipt-key")
def read_key() -> Response:
    """The public key of this server's receipts, as PEM."""
    return Response(keys.public_pem(keys.signing_key().public_key()), media_type="text/plain")


def _file(store: Store, release: str, kind: str) -> Response:
    found = downloads(store, load_release(store, release))[kind]
    headers = {"Content-Disposition": f'attachment; filename="{found.file_name}"'}
    return Response(found.content(), headers=headers, media_type=found.media_type)
