"""Signs a release, and stores it with its receipt. docs/receipts.md lists the fields."""

from collections.abc import Mapping
from importlib.metadata import version
from itertools import groupby
from typing import Any
from urllib.parse import quote

from slicewatch.model.case import ALL
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.judge import JudgeNotice, rubric_text
from slicewatch.model.messages import warn
from slicewatch.model.release import Release
from slicewatch.model.run import JSON_FORMAT
from slicewatch.receipts import envelope
from slicewatch.receipts.contents import OUTPUTS, SCORES, Contents, calibrations_behind
from slicewatch.receipts.envelope import ABSENCES, Receipt, absence, anchor_of, seal
from slicewatch.runs.scores import graders_of
from slicewatch.scorers.graders import Graders
from slicewatch.store import audit_log, receipts, releases, runs, settings, suites, traces, versions
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import ReceiptRow, ReleaseRow
from slicewatch.store.schema.runs import RunRow

_CALIBRATION_FIELDS = (
    *("calibration", "state", "created_at", "audit_set", "audit_sha", "model_labelled", "items"),
    *("spearman", "kappa", "noise_floor", "min_spearman", "min_kappa", "raters"),
)
_UNSEEN = "It can change behind its name, so the model can't be verified."
_UNVERIFIABLE = {
    "model": f"No weights were hashed: the model is behind a closed API. {_UNSEEN}",
    "http": f"No weights were hashed: the model is behind an HTTP app. {_UNSEEN}",
    "python": "The function's source was hashed but no weights, so the model can't be verified.",
    "recorded": "The outputs were recorded elsewhere, so the model can't be verified.",
}


def receipt_for(
    store: Store, release: Release, document: Mapping[str, Any], evidence: dict[str, str]
) -> Receipt:
    """All but its place in the chain."""
    row, manifest = runs.get(store, release.candidate.run), release.candidate.manifest
    graders = graders_of(store, row.id)
    retrieval, replay = versions.document(store, manifest.retrieval), release.replay
    stratified_at = traces.stratified_at(store, release.suite)
    address = settings.get(store, settings.RECEIPT_ADDRESS)
    return {
        "format": JSON_FORMAT,
        "release_id": release.release,
        "suite": release.suite,
        "created_at": document["created_at"],
        "decided_by": store.actor.name,
        "slicewatch": version("slicewatch"),
        "model": _model(store, row),
        "prompt": {"sha": manifest.prompt, "template_id": _template_id(store, row)},
        "retrieval": {
            "sha": manifest.retrieval,
            "index_sha": retrieval.get("index"),
            "embedder": retrieval.get("embedder"),
        },
        **({"tools": {"sha": row.manifest["tools"]}} if "tools" in row.manifest else {}),
        "judge": _judges(store, release, graders),
        "dataset": {
            "sha": manifest.dataset,
            "n": len(graders.suite.cases),
            "slices": [name for name in graders.suite.slices if name != ALL],
            "stratified_at": stratified_at and stratified_at.isoformat(),
        },
        "baseline": {"run": release.baseline.run, "manifest": vars(release.baseline.manifest)},
        "scores": scores_of(release),
        "replay": {
            "trace_window_days": replay and replay.window_days,
            "n_traces": replay.n_traces if replay else 0,
            "max_gap": replay and replay.max_gap,
        },
        "gate": {
            "settings": release.settings,
            "seed": release.settings["seed"],
            "layer": release.layer,
            "rule_version": release.rule_version,
            "verdict": release.verdict,
            "headline": release.headline,
        },
        "verdict": release.verdict,
        "evidence": evidence,
        "samples_sha": samples_sha(evidence),
        "verifiable_at": address and f"{address}/{quote(str(release.release))}",
    }


def scores_of(release: Release) -> dict[str, Any]:
    by_slice: dict[str, dict[str, float | None]] = {}
    for cell in release.cells:
        by_slice.setdefault(cell.slice, {})[cell.dimension] = cell.candidate
    return {"aggregate": by_slice.pop(ALL, {}), "by_slice": by_slice}


def samples_sha(evidence: Mapping[str, str]) -> str:
    return digest([evidence[OUTPUTS], evidence[SCORES]])


def _model(store: Store, row: RunRow) -> dict[str, Any]:
    identity, spec = versions.document(store, row.manifest["model"]), row.plan.target
    weights = identity.get("weights")
    place = spec.get("weights_uri") or spec.get("weights") or f"ollama://{row.model}"
    how = "were hashed from their bytes" if spec.get("weights") else "have Ollama's digest"
    return {
        "sha": row.manifest["model"],
        "name": f"{row.provider}/{row.model}",
        "open_weights": weights is not None,
        "weights_uri": weights and place,
        "weights_sha": weights,
        "note": f"The weights {how}." if weights else _UNVERIFIABLE[identity["kind"]],
    }


def _template_id(store: Store, row: RunRow) -> str:
    """The suite with the prompt's version number, or with the target whose own prompt it is."""
    prompts = [each for each, _ in groupby(r.prompt for r in suites.revisions(store, row.suite))]
    numbers = {sha: number for number, sha in enumerate(prompts, start=1)}
    number = numbers.get(row.manifest["prompt"])
    return f"{row.suite}@{number}" if number else f"{row.suite}/{row.target}"


def _judges(store: Store, release: Release, graders: Graders) -> dict[str, Any]:
    """The hash covers all scorers. The first judge's fields are repeated beside it."""
    calibrations = calibrations_behind(store, release)
    rubrics = {each.sha: each.spec.rubric for each in graders.bindings.judges()}
    each_judge = [
        _judge(notice, rubrics[notice.sha], calibrations.get(notice.calibration or ""))
        for notice in release.judges
    ]
    first = each_judge[0] if each_judge else {}
    shared = {name: first.get(name) for name in ("rubric_id", "spearman_vs_humans", "calibration")}
    return {"sha": release.candidate.manifest.judge, **shared, "judges": each_judge}


def _judge(notice: JudgeNotice, rubric: str, found: dict[str, Any] | None) -> dict[str, Any]:
    return {
        "name": notice.judge,
        "dimension": notice.dimension,
        "sha": notice.sha,
        "state": notice.state,
        "rubric_id": notice.judge,
        "rubric_sha": digest(rubric_text(rubric)),
        # A model's labels are not people's.
        "spearman_vs_humans": found["spearman"] if found and not found["model_labelled"] else None,
        "calibration": found and {name: found[name] for name in _CALIBRATION_FIELDS},
    }


def add_with_receipt(store: Store, release: Release, row: ReleaseRow) -> None:
    contents, key = Contents(store, release, row.document), envelope.signing_key()
    receipt = receipt_for(store, release, row.document, contents.hashes())
    with store.writing() as session:
        last, logged = receipts.latest(session), audit_log.latest(session)
        number = last.number + 1 if last else 1
        receipt |= {
            "number": number,
            "previous": last and last.anchor,
            "log_head": logged and logged.sha,
        }
        anchor = receipt["anchor"] = anchor_of(receipt)
        releases.add(session, row)
        session.add(
            ReceiptRow(
                number=number,
                release=row.id,
                anchor=anchor,
                unscored=contents.unscored,
                envelope=seal(receipt, key),
                absences={each: absence(each, receipt, key) for each in ABSENCES},
            )
        )
        audit_log.append(session, "release", row.suite, row.id, row.headline)
    if settings.get(store, settings.TIMESTAMP_AUTHORITY):
        _stamp(store, row.id)


def _stamp(store: Store, release: str) -> None:
    from slicewatch.receipts.timestamps import stamp

    try:
        stamp(store, release)
    except InputError as error:
        warn(
            "not_timestamped",
            remedy("use", command=f"receipt timestamp {release}"),
            cause=str(error),
        )
