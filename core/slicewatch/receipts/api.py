"""Receipts, bundles and the audit log."""

from collections.abc import Sequence
from dataclasses import dataclass

from slicewatch.context import Context, SuiteName, creates
from slicewatch.model.actor import reads
from slicewatch.model.budget import AS_USUAL, RunOptions
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import suggest
from slicewatch.receipts import envelope, reproduction, timestamps, verification
from slicewatch.receipts.envelope import Receipt, receipt_in
from slicewatch.runs.api import start_run
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.store import audit_log, receipts
from slicewatch.store.audit_log import ACTIONS

#: A file's name and content.
File = tuple[str, bytes]


@dataclass(frozen=True)
class Signed:
    envelope: str
    receipt: Receipt
    is_timestamped: bool


@reads
def get(ctx: Context, release: str) -> Signed:
    row = receipts.get(ctx, release)
    return Signed(row.envelope, receipt_in(row.envelope), bool(row.timestamp))


@reads
def whole_chain(ctx: Context) -> str:
    """Its last line says that it is the last, so that a chain can't be cut short unseen."""
    rows = receipts.every(ctx)
    lines = [row.envelope for row in rows]
    if rows and (absences := rows[-1].absences):
        lines[-1] = envelope.with_signatures_of(lines[-1], absences[envelope.NO_SUCCESSOR])
    return "".join(lines)


def public_key() -> tuple[str, str]:
    """This machine's, as PEM, and its id."""
    key = envelope.signing_key().public_key()
    return envelope.public_pem(key), envelope.key_id(key)


@reads
def verify(
    ctx: Context,
    file: File | None = None,
    signers: Sequence[File] = (),
    certificate: File | None = None,
    head: File | None = None,
) -> verification.Verification:
    """A file needs no store. Without one, it is the store's chain and log."""
    trusted = verification.Trusted(
        envelope.trusted_keys(dict(signers)),
        timestamps.read_certificates(*certificate) if certificate else [],
        verification.read_head(*head) if head else None,
    )
    return verification.verify(*file, trusted) if file else verification.verify_store(ctx, trusted)


@creates
def run_again(
    ctx: Context,
    release: str,
    content: bytes | None = None,
    suite: SuiteName | None = None,
    options: RunOptions = AS_USUAL,
) -> str:
    """`release` is an id, or the name of the receipt or bundle that has this `content`."""
    bundled = reproduction.find_bundle(ctx, release, content)
    plan = reproduction.plan_for(ctx, bundled, ctx.find(suite) if suite else None)
    return start_run(ctx, plan, ctx.budget(plan.suite.definition.gate, options))


@reads
def cost_of_running_again(ctx: Context, release: str) -> Estimate:
    return estimate(
        ctx, reproduction.plan_for(ctx, reproduction.find_bundle(ctx, release, None), None)
    )


@reads
def reproduced(
    ctx: Context, release: str, run: str, content: bytes | None = None
) -> reproduction.Reproduction:
    """Whether the run that `run_again` made agrees with what was signed."""
    return reproduction.compared(ctx, reproduction.find_bundle(ctx, release, content), run)


@reads
def events(
    ctx: Context, suite: str | None, action: str | None, limit: int, offset: int = 0
) -> list[audit_log.Event]:
    if action and action not in ACTIONS:
        raise InputError(f'Unknown action "{action}". {suggest(action, ACTIONS, "Actions")}')
    return audit_log.newest_first(ctx, suite, action, limit, offset)
