"""Commands over receipts and the audit log."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import slicewatch
from slicewatch import admin, model, receipts, reports, store
from slicewatch.disk.files import read_bytes
from slicewatch.frontends.cli import options, screen
from slicewatch.frontends.cli.screen import Exit
from slicewatch.model import limits
from slicewatch.model.phrases import one_line, when

Authority = Annotated[str | None, Option(metavar="URL", help="An RFC 3161 timestamp authority.")]


def export(
    release: options.ReleaseId,
    output: options.Output,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Write a release's signed receipt, a DSSE envelope."""
    _print_written(slicewatch.Workspace(db).export_receipt(release, output), output, as_json)


def bundle(
    release: options.ReleaseId,
    output: options.Output,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Write a zip file with the receipt and all that it signs, in plain text."""
    _print_written(
        slicewatch.Workspace(db).export_receipt(release, output, bundle=True), output, as_json
    )


def key(as_json: options.Json = False) -> None:
    """Print the public key that verifies this machine's receipts."""
    pem, key_id = receipts.api.public_key()
    screen.print_lines({"key": pem, "key_id": key_id} if as_json else None, [pem.rstrip()])


def verify(
    file: Annotated[
        Path | None,
        Argument(metavar="FILE", help="A receipt, a bundle or a chain. Default: the whole store."),
    ] = None,
    key_files: Annotated[
        list[Path] | None,
        Option("--key", metavar="PEM", help="A signer's public key. Default: this machine's."),
    ] = None,
    head_file: Annotated[
        Path | None, Option("--head", metavar="FILE", help="A head that the chain must hold.")
    ] = None,
    certificate: Annotated[
        Path | None, Option(metavar="PEM", help="The timestamp authority's root certificate.")
    ] = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Check signatures and hashes, and recompute a bundle's verdict. Exits 1 if anything fails."""

    def read(path: Path) -> tuple[str, bytes]:
        return str(path), read_bytes(path, limits.BUNDLE_BYTES)

    signers = list(map(read, key_files or ()))
    named, root, head = (read(each) if each else None for each in (file, certificate, head_file))
    found = receipts.api.verify(screen.context(db), named, signers, root, head)
    marked = (("✗", found.problems), ("✓", found.checked), ("·", found.notes))
    lines = [f"  {mark} {line}" for mark, each in marked for line in each]
    screen.print_lines(found.to_dict() if as_json else None, [found.headline, *lines])
    sys.exit(Exit.DONE if found.valid else Exit.BLOCK)


def reproduce(
    source: Annotated[
        str, Argument(metavar="RELEASE", help="A release's id, its receipt or its bundle.")
    ],
    suite: Annotated[
        str | None, Option("--suite", metavar="SUITE", help="Your own copy of its suite.")
    ] = None,
    max_cost: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Run the pinned suite again. Exits 0 if the scores agree within noise, else 1 or 3."""
    content = read_bytes(Path(source), limits.BUNDLE_BYTES) if Path(source).is_file() else None
    with screen.working(db) as ctx:
        caps = model.budget.RunOptions(max_cost=max_cost, max_calls=max_calls)
        run = receipts.api.run_again(ctx, source, content, suite, caps)
    found, figure = receipts.api.reproduced(ctx, source, run, content), model.figures.figure
    screen.print_lines(found.to_dict() if as_json else None, [found.headline])
    rows = [
        [c.slice, c.dimension, figure("task", c.signed), figure("task", c.again), c.status]
        for c in found.cells
    ]
    if not as_json:
        header = ["slice", "dimension", ">signed", ">again", "status"]
        reports.terminal.print_table(header, rows)
    sys.exit({True: Exit.DONE, False: Exit.BLOCK, None: Exit.HOLD}[found.agrees])


def chain(output: options.Output, db: options.Db = None) -> None:
    """Write every receipt of the store, oldest first, as JSON Lines."""
    ctx = screen.context(db)
    admin.api.write_export(ctx, output, receipts.api.whole_chain(ctx).encode(), None)
    print(f"Wrote {output}.")


def head(
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Default: print it.")
    ] = None,
    db: options.Db = None,
) -> None:
    """Export the head of the chain, to commit or publish."""
    line = json.dumps(receipts.verification.chain_head(ctx := screen.context(db)))
    if output:
        admin.api.write_export(ctx, output, f"{line}\n".encode(), None)
    print(line)


def timestamp(
    release: options.ReleaseId, authority: Authority = None, db: options.Db = None
) -> None:
    """Have an authority vouch for when a receipt existed. Its bundle then holds the answer."""
    moment = receipts.timestamps.stamp(screen.context(db), release, authority)
    print(f"The authority saw the receipt of {release} at {moment:%Y-%m-%d %H:%M:%S} UTC.")


def settings(
    address: Annotated[
        str | None, Option(metavar="URL", help="Where you publish receipts, for verifiable_at.")
    ] = None,
    authority: Authority = None,
    db: options.Db = None,
) -> None:
    """Show or set how new receipts are anchored. An empty text unsets one."""
    found = receipts.timestamps.set_anchors(screen.context(db), address, authority)
    print(f"address: {found.address or 'none'}\nauthority: {found.authority or 'none'}")


def log(
    suite: options.OnlySuite = None,
    action: Annotated[str | None, Option(metavar="WORD", help="Such as pin or override.")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="The most to show.")] = 100,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Show the audit log, newest first. Exits 1 if its chain of hashes is broken."""
    ctx = screen.context(db)
    found = receipts.api.events(ctx, ctx.name_of(suite), action, limit)
    problems = store.audit_log.checked(ctx)[1]
    if as_json:
        screen.print_json({"valid": not problems, "problems": problems, "events": found})
    else:
        rows = (
            [str(e.number), when(e.at), e.who, e.action, e.subject, one_line(e.summary, 200)]
            for e in found
        )
        reports.terminal.print_table([">", "when", "who", "action", "on", "what"], rows)
        screen.print_lines(None, problems or ["The log's chain of hashes is whole."])
    sys.exit(Exit.BLOCK if problems else Exit.DONE)


def _print_written(receipt: dict[str, object], output: Path, as_json: bool) -> None:

    said = f"Wrote {output}. Its anchor is {receipt.get('anchor')}."
    screen.print_lines({"file": str(output), "receipt": receipt} if as_json else None, [said])
