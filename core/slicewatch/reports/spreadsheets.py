"""Releases and samples as CSV."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

from slicewatch.clock import now
from slicewatch.disk.tables.write import to_csv
from slicewatch.model.release import Release, SideBySide
from slicewatch.model.run import Sample
from slicewatch.model.target import as_text
from slicewatch.monitoring.drift import Series
from slicewatch.monitoring.regressions import Trend
from slicewatch.runs.case_grid import GridRow


def cells_csv(release: Release) -> bytes:
    columns = (
        "slice dimension cases baseline candidate delta low high p_value broken fixed status "
        "repeats spearman detectable_drop cases_needed churn within_churn"
    )
    rows = (
        asdict(cell) | (asdict(cell.interval) if cell.interval else {}) for cell in release.cells
    )
    return to_csv(columns.split(), rows)


def changes_csv(pairs: Iterable[SideBySide]) -> bytes:
    columns = (
        "case dimension change input expected baseline candidate baseline_output candidate_output"
    )
    rows = (
        asdict(pair.change)
        | {
            "change": "broken" if pair.change.broken else "fixed",
            "input": as_text(pair.candidate.prompt),
            "expected": pair.case.expected_in(pair.dimension),
            "baseline_output": pair.baseline.output,
            "candidate_output": pair.candidate.output,
        }
        for pair in pairs
    )
    return to_csv(columns.split(), rows)


def samples_csv(samples: Iterable[Sample], dimensions: Sequence[str]) -> bytes:
    columns = [
        *("id", "repeat", "outcome"),
        *(f"score:{dimension}" for dimension in dimensions),
        *("latency_ms", "input_tokens", "output_tokens", "cost", "prompt", "output", "error"),
        *(f"reason:{dimension}" for dimension in dimensions),
    ]
    rows = (
        sample.to_dict()
        | {"id": sample.case, "prompt": as_text(sample.prompt)}
        | {f"score:{dimension}": score for dimension, score in sample.scores.items()}
        | {f"reason:{dimension}": reason for dimension, reason in sample.reasons.items()}
        for sample in samples
    )
    return to_csv(columns, rows)


def grid_csv(names: Sequence[str], rows: Iterable[GridRow]) -> bytes:
    """A row a case. Of an entry's repeats, it has the commonest answer and the mean figures."""
    parts = ("output", "error", "passed", "samples", "score", "cost", "latency_ms")

    def cells(row: GridRow) -> dict[str, object]:
        found: dict[str, object] = {"id": row.case.id, "input": row.case.text}
        found |= {"expected": row.case.expected, "slices": " ".join(row.case.slices[1:])}
        for name, cell in zip(names, row.cells, strict=True):
            for first, _ in cell.answers[:1]:
                counts = cell.outcomes["passed"], len(cell.samples)
                values = first.output, first.error, *counts, cell.score, cell.cost, cell.latency_ms
                found |= {f"{p}:{name}": value for p, value in zip(parts, values, strict=True)}
        return found

    of_entries = (f"{part}:{name}" for name in names for part in parts)
    return to_csv(["id", "input", "expected", "slices", *of_entries], map(cells, rows))


def series_csv(found: Sequence[Series]) -> bytes:
    columns = "kind name dimension at value low high reference floor ceiling status release moved"
    columns += " branch commit target layer"
    rows = (
        {"kind": each.kind, "name": each.name, "dimension": each.dimension}
        | asdict(point)
        | {"at": point.at.isoformat(timespec="seconds"), "moved": " ".join(point.moved)}
        for each in found
        for point in each.points
    )
    return to_csv(columns.split(), rows)


def trends_csv(found: list[Trend]) -> bytes:
    columns = "prompt provider model runs passed failed errors unscored mean last drift state "
    columns += "last_run_at standing last_failure"
    return to_csv(columns.split(), (trend.to_dict() for trend in found))


def csv_name(days: int) -> str:
    return f"regressions-{days}d-{now().astimezone():%Y-%m-%d}.csv"
