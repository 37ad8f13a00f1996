"""What later gates will no longer see, so that whoever forgets can know it first."""

import json
from collections.abc import Collection, Iterator

from slicewatch.model.erasure import FORGOTTEN, GateLoss
from slicewatch.model.suite import Suite
from slicewatch.store.erasure.documents import Documents
from slicewatch.store.erasure.needle import Needle
from slicewatch.store.erasure.sweep import Sweep

_WHAT_RUNS = ("prompt", "scorers", "metrics", "judges", "targets", "user")


def gate_losses(
    sweep: Sweep, documents: Documents, needle: Needle, gone: Collection[str]
) -> Iterator[GateLoss]:
    """`gone` is the hashes of cases. Ask before any document is redacted."""
    for (version,) in sweep.rows("suite", "version"):
        document = documents.suites[version]
        runs = {key: document[key] for key in _WHAT_RUNS if key in document}
        needs_mending = FORGOTTEN in json.dumps(needle.taken_from(runs, "", quotes=False))
        if needs_mending or any(sha in gone for sha in document["cases"]):
            suite = Suite.from_documents(document, dict(documents.each(document["cases"])))
            lost = {case.id: case for case in suite.cases if case.version.sha in gone}
            yield GateLoss(
                suite=suite.name,
                cases=list(lost),
                protected=[name for name, case in lost.items() if case.is_protected],
                slices=[name for name, own in suite.slices.items() if lost.keys() >= set(own)],
                needs_mending=needs_mending,
            )
