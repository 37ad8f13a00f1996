"""Releases as a pull request comment. Users' text can't become markup, a link or a mention."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from slicewatch.model.case import ALL
from slicewatch.model.edit import Edit
from slicewatch.model.figures import MARKS, figure
from slicewatch.model.gate_settings import GRAVEST_FIRST
from slicewatch.model.phrases import clip, count, one_line, printable, when
from slicewatch.model.release import Cell, Example, Release
from slicewatch.model.replay import Gap
from slicewatch.releases.text import edit_effect, edit_kind, edit_sides, edit_subject
from slicewatch.releases.view import CellTexts, GapTexts, ReleaseView

#: By this line a workflow finds the comment to update.
MARKER = "<!-- slicewatch -->"
#: GitHub takes 65,536 characters. Counting bytes keeps under it however they are counted.
MOST_BYTES = 65_000
#: Rows of cells, sentences, and characters of an answer: the first that fits is used.
_SIZES = ((60, 20, 1_200), (25, 10, 400), (10, 4, 150), (3, 1, 0), (0, 0, 0))
_ACTIVE = re.compile(r"[\\`*\[\]<>&|!~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)]")
# GitHub finds addresses, mentions and references after it has decoded entities.
_LINKABLE = re.compile(r"(?i)[@#]|:(?=//|\w+:)|(?<=www)(?=\.)|(?<=\bgh)(?=-\d)")
_JOINER = "\u2060"


def comment(releases: Sequence[Release], errors: Mapping[str, str] | None = None) -> str:
    """`errors` are the suites that gave no release, with the reason."""
    failed = [
        f"### ! {_text(suite, 200)} was not gated\n\n{_text(error, 1_000)}"
        for suite, error in (errors or {}).items()
    ]
    worst = sorted(releases, key=lambda each: GRAVEST_FIRST.index(each.verdict))
    for size in _SIZES:
        sections = [MARKER, *failed, *("\n\n".join(_section(each, *size)) for each in worst)]
        if _fits(sections):
            break
    left_out = 0
    while not _fits(sections):
        sections.pop()
        left_out += 1
    more = [f"{count(left_out, 'more suite')} did not fit."] if left_out else []
    return "\n\n".join([*sections, *more]) + "\n"


def _fits(sections: Sequence[str]) -> bool:
    return sum(len(each.encode()) + 2 for each in sections) <= MOST_BYTES


def _section(release: Release, rows: int, sentences: int, characters: int) -> Iterator[str]:
    view = ReleaseView(release)
    title = f"{_text(release.suite, 200)}: {_text(release.headline, 400)}"
    yield f"### {MARKS[view.word]} {title}"
    if release.url:
        yield f"[Open it in Slicewatch](<{quote(release.url, safe=':/?=')}>)"
    if view.superseded:
        yield f"**{_text(view.superseded, 500)}**"
    if release.override:
        who, why = _text(release.override.name, 200), _text(release.override.reason, 400)
        yield f"**Overridden** by {who}: {why}"
    elif view.only_warns:
        yield "The gate is in warn mode, so this stops nothing."
    remedies = [] if release.override or release.superseded_by else view.remedies[:8]
    # However small the comment gets, it keeps what ends a hold.
    yield from (f"**To end the hold:** {_text(each, 900)}" for each in remedies)
    if not rows:
        return
    if release.earlier:
        shown = (
            f"{MARKS[e.verdict]} {e.verdict} ({when(e.created_at)})" for e in release.earlier[:10]
        )
        yield f"**Earlier verdicts on these very inputs:** {', '.join(shown)}"
    if view.causes:
        yield _bullets(view.causes, sentences)
    if view.cautions:
        yield _bullets(view.cautions, sentences)
    if release.edits:
        yield _edits_table(view.edits, rows // 3)
    yield from _table(view, rows)
    if view.gaps:
        yield _replay_table(view.gaps, rows // 2)
    yield f"**What moved:** {', '.join(release.moved) or 'no tracked input'}"
    yield f"**How sure:** {_noise_floor(release)}"
    if release.examples and characters:
        yield "#### Failing examples"
        yield from (_example(each, characters) for each in release.examples)
    told = {judge.sentence for judge in release.judges}
    if notes := [note for note in view.notes if note not in told]:
        yield _bullets(notes, sentences)
    sides = (
        f"{_text(side.target, 100)} ({side.run})" for side in (release.candidate, release.baseline)
    )
    made = f" · {_text(release.git.label, 200)}" if release.git else ""
    yield f"<sub>{' against '.join(sides)} · {release.release or 'not recorded'}{made}</sub>"


def _table(view: ReleaseView, rows: int) -> Iterator[str]:
    notable = view.notable
    shown = notable[:rows]
    lines = [
        "| slice | dimension | cases | baseline | candidate | delta | broken/fixed | p | status |"
    ]
    lines.append("|---|---|--:|--:|--:|--:|--:|--:|---|")
    yield "\n".join([*lines, *map(_row, shown)])
    rest = len(view.ranked) - len(notable)
    unlisted = f"{count(len(notable) - len(shown), 'more cell')} did not fit. " * (notable != shown)
    if rest or unlisted:
        yield f"{unlisted}The other {count(rest, 'cell')} are within their limits."
    yield f"**Cost:** {_text(view.cost, 400)}"


def _edits_table(edits: Sequence[Edit], rows: int) -> str:
    lines = ["| edited since the pin | how | before | after | unedited | accepted by |"]
    lines.append("|---|---|---|---|---|---|")
    for edit in edits[:rows]:
        what = edit_subject(edit), edit_kind(edit), *edit_sides(edit)
        values = *what, edit_effect(edit), edit.accepted_by or ""
        lines.append(f"| {' | '.join(_text(each, 80) for each in values)} |")
    more = f"\n\n{count(len(edits) - rows, 'more edit')} did not fit." if len(edits) > rows else ""
    return "\n".join(lines) + more


def _replay_table(gaps: Sequence[Gap], rows: int) -> str:
    lines = ["| replayed slice | dimension | traces | offline | replay | gap | status |"]
    lines.append("|---|---|--:|--:|--:|--:|---|")
    for row in map(GapTexts.of, [gap for gap in gaps if gap.cause or gap.slice == ALL][:rows]):
        names = _text(row.slice, 120), _text(row.dimension, 40)
        lines.append(f"| {' | '.join([*names, *row[2:-2]])} | {MARKS[row.word]} {row.word} |")
    return "\n".join(lines)


def _row(cell: Cell) -> str:
    name, dimension, *figures, word = CellTexts.of(cell)
    status = f"{MARKS[word]} **{word}**" if cell.status == "regressed" else f"{MARKS[word]} {word}"
    values = _text(name, 120), _text(dimension, 40), *map(html.escape, figures), status
    return f"| {' | '.join(values)} |".replace("$", "&#36;")  # two would make a formula


def _noise_floor(release: Release) -> str:
    judged = [_text(judge.sentence, 500) for judge in release.judges[:6]]
    drops = [cell.detectable_drop for cell in release.cells if cell.detectable_drop is not None]
    if drops:
        span = " to ".join(dict.fromkeys(figure("task", each) for each in (min(drops), max(drops))))
        churn = " and churn" if any(cell.churn for cell in release.cells) else ""
        judged.append(f"Against rerun noise{churn}, the cells can show drops of {span} points.")
    return " ".join(judged) or "these samples are too few to tell."


def _example(example: Example, characters: int) -> str:
    """One HTML block without an empty line, inside which Markdown is not read."""
    parts = {
        "Expected": example.expected,
        "Baseline": example.baseline_output,
        "Candidate": example.candidate_output or "(empty)",
        f"Why it fails ({example.dimension})": example.reason,
    }
    body = "".join(
        f"<b>{label}</b><pre>{_verbatim(clip(text, characters))}</pre>"
        for label, text in parts.items()
        if text
    )
    title = f"<code>{_verbatim(one_line(f'{example.case}: {example.input}', 160))}</code>"
    return f"<details><summary>{title}</summary>{body}</details>"


def _bullets(sentences: Sequence[str], most: int) -> str:
    more = [f"… and {len(sentences) - most:,} more."] if len(sentences) > most else []
    return "\n".join(f"- {_text(each, 700)}" for each in [*sentences[:most], *more])


def _text(text: str, length: int) -> str:
    unlinked = _LINKABLE.sub(lambda found: found[0] + _JOINER, one_line(printable(text), length))
    return _ACTIVE.sub(lambda found: f"&#{ord(found[0])};", unlinked)


def _verbatim(text: str) -> str:
    escaped = html.escape(printable(text), quote=False)
    return re.sub(r"[\n\[@`]", lambda found: f"&#{ord(found[0])};", escaped)
