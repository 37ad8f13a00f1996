"""Commands over receipts and the audit log."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from slicewatch.frontends.cli import options
from slicewatch.frontends.cli.outcomes import Exit
from slicewatch.model.errors import InputError

Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Authority = Annotated[str | None, Option(metavar="URL", help="An RFC 3161 timestamp authority.")]


def export(
    release: options.ReleaseId, output: Output, as_json: options.Json = False, db: options.Db = None
) -> None:
    """Write a release's signed receipt, a DSSE envelope."""
    from slicewatch.frontends.workspace import Workspace

    _print_written(Workspace(db).export_receipt(release, output), output, as_json)


def bundle(
    release: options.ReleaseId, output: Output, as_json: options.Json = False, db: options.Db = None
) -> None:
    """Write a zip file with the receipt and all that it signs, in plain text."""
    from slicewatch.frontends.workspace import Workspace

    _print_written(Workspace(db).export_receipt(release, output, bundle=True), output, as_json)


def key(as_json: options.Json = False, db: options.UnusedDb = None) -> None:
    """Print the public key that verifies this machine's receipts."""
    from slicewatch.receipts import keys

    public = keys.signing_key().public_key()
    pem = keys.public_pem(public)
    document = {"format": 1, "key": pem, "key_id": keys.key_id(public)}
    print(json.dumps(document) if as_json else pem.rstrip())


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
    from slicewatch.disk.text import read_bytes
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.model import limits
    from slicewatch.receipts import chain, keys, timestamps, verification

    def read(path: Path) -> tuple[str, bytes]:
        return str(path), read_bytes(path, limits.BUNDLE_BYTES)

    trusted = verification.Trusted(
        keys.trusted(dict(map(read, key_files or ()))),
        timestamps.read_certificates(*read(certificate)) if certificate else [],
        verification.read_head(*read(head_file)) if head_file else None,
    )
    if file:
        found = verification.verify(*read(file), trusted)
    else:
        found = chain.verify_store(Workspace(db)._store, trusted)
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
    from slicewatch.disk.text import read_bytes
    from slicewatch.frontends.cli import screen
    from slicewatch.model import limits
    from slicewatch.receipts import reproduction
    from slicewatch.reports import terminal
    from slicewatch.reports.figures import figure

    with screen.working(db) as workspace:
        store, is_file = workspace._store, Path(source).is_file()
        content = read_bytes(Path(source), limits.BUNDLE_BYTES) if is_file else None
        bundled = reproduction.find_bundle(store, source, content)
        plan = reproduction.plan_for(store, bundled, workspace._find(suite) if suite else None)
        caps = {"max_cost": max_cost, "max_calls": max_calls}
        found = reproduction.reproduce(store, bundled, plan, caps, workspace._on_progress)
    screen.print_lines(found.to_dict() if as_json else None, [found.headline])
    rows = [
        [c.slice, c.dimension, figure("task", c.signed), figure("task", c.again), c.status]
        for c in found.cells
    ]
    if not as_json:
        header = ["slice", "dimension", ">signed", ">again", "status"]
        terminal.print_table(screen.console(), header, rows)
    sys.exit({True: Exit.DONE, False: Exit.BLOCK, None: Exit.HOLD}[found.agrees])


def chain(output: Output, db: options.Db = None) -> None:
    """Write every receipt of the store, oldest first, as JSON Lines."""
    from slicewatch.disk.text import write_file
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.store import receipts

    write_file(output, "".join(receipts.envelopes(Workspace(db)._store)).encode())
    print(f"Wrote {output}.")


def head(
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Default: print it.")
    ] = None,
    db: options.Db = None,
) -> None:
    """Export the head of the chain, to commit or publish."""
    from slicewatch.disk.text import write_file
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.receipts import chain

    line = json.dumps(chain.head(Workspace(db)._store))
    if output:
        write_file(output, f"{line}\n".encode())
    print(line)


def timestamp(
    release: options.ReleaseId, authority: Authority = None, db: options.Db = None
) -> None:
    """Have an authority vouch for when a receipt existed. Its bundle then holds the answer."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.receipts.timestamps import stamp

    moment = stamp(Workspace(db)._store, release, authority)
    print(f"The authority saw the receipt of {release} at {moment:%Y-%m-%d %H:%M:%S} UTC.")


def settings(
    address: Annotated[
        str | None, Option(metavar="URL", help="Where you publish receipts, for verifiable_at.")
    ] = None,
    authority: Authority = None,
    db: options.Db = None,
) -> None:
    """Show or set how new receipts are anchored. An empty text unsets one."""
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.receipts.timestamps import set_anchors

    found = set_anchors(Workspace(db)._store, address, authority)
    print(f"address: {found.address or 'none'}\nauthority: {found.authority or 'none'}")


def log(
    suite: options.OnlySuite = None,
    action: Annotated[str | None, Option(metavar="WORD", help="Such as pin or override.")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="The most to show.")] = 100,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Show the audit log, newest first. Exits 1 if its chain of hashes is broken."""
    from slicewatch.frontends.cli import screen
    from slicewatch.frontends.workspace import Workspace
    from slicewatch.model.phrases import one_line, suggest, when
    from slicewatch.reports import terminal
    from slicewatch.store import audit_log

    if action and action not in audit_log.ACTIONS:
        raise InputError(
            f'Unknown action "{action}". {suggest(action, audit_log.ACTIONS, "Actions")}'
        )
    workspace = Workspace(db)
    found = audit_log.newest_first(workspace._store, workspace._name(suite), action, limit)
    problems = audit_log.checked(workspace._store)[1]
    if as_json:
        screen.print_json({"valid": not problems, "problems": problems, "events": found})
    else:
        rows = (
            [str(e.number), when(e.at), e.who, e.action, e.subject, one_line(e.summary, 200)]
            for e in found
        )
        terminal.print_table(screen.console(), [">", "when", "who", "action", "on", "what"], rows)
        screen.print_lines(None, problems or ["The log's chain of hashes is whole."])
    sys.exit(Exit.BLOCK if problems else Exit.DONE)


def _print_written(receipt: dict[str, object], output: Path, as_json: bool) -> None:
    from slicewatch.frontends.cli import screen

    said = f"Wrote {output}. Its anchor is {receipt.get('anchor')}."
    screen.print_lines({"file": str(output), "receipt": receipt} if as_json else None, [said])
