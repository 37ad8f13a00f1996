"""Whether a golden set has the right mix, and slices large enough to gate."""

import math
from collections import Counter

from slicewatch.model.case_status import BucketShare, SliceSize
from slicewatch.model.suite import Suite

ADVISED_MIX = {"production": 0.60, "adversarial": 0.15, "edge": 0.15, "replay": 0.10}


def bucket_mix(suite: Suite) -> list[BucketShare]:
    counts = Counter(case.counted_bucket for case in suite.cases)
    return [
        BucketShare(bucket, counts[bucket], counts[bucket] / max(1, len(suite.cases)), advised)
        for bucket, advised in ADVISED_MIX.items()
    ]


def slice_sizes(suite: Suite) -> list[SliceSize]:
    sizes = []
    for name, cases in suite.counted_slices.items():
        allowed = suite.definition.gate.allowed_drop(name, "task")
        sizes.append(
            SliceSize(name, len(cases), math.ceil(round(1 / allowed, 6)) if allowed else 1)
        )
    return sizes
