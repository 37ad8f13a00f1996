"""Reading failures: their patterns, and people's notes on them."""

from collections import Counter, defaultdict

from slicewatch._util.bulk import collecting_rarely
from slicewatch.context import Context
from slicewatch.curation import failing, patterns
from slicewatch.curation.asking import Asker
from slicewatch.model import limits
from slicewatch.model.actor import reads, writes
from slicewatch.model.curation import Failures, Note, Pattern
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count
from slicewatch.releases.reviews import load_release
from slicewatch.runs.browse import suite_of
from slicewatch.store import curation, runs, samples
from slicewatch.suites import editing

_CATEGORY_CHARACTERS = 60


@reads
@collecting_rarely()
def find(ctx: Context, subject: str) -> Failures:
    """`subject` is a release, for its broken cases, or a run, for all its failures."""
    release = load_release(ctx, subject) if subject.startswith("rel-") else None
    run = release.candidate.run if release else runs.get(ctx, subject).id
    return patterns.find(subject, run, failing.outcomes_of(ctx, run, release))


@writes
def retitled(ctx: Context, found: Failures, model: str) -> Failures:
    source = ctx.find(found.suite)
    asker = Asker(source, model, ctx.budget(source.suite.definition.gate, None, None))
    return patterns.retitled(found, suite_of(ctx, found.run), asker)


def numbered(found: Failures, number: int) -> Pattern:
    if not 1 <= number <= len(found.patterns):
        there = count(len(found.patterns), "pattern")
        raise InputError(f"{found.subject} has {there}, so there is no pattern {number}.")
    return found.patterns[number - 1]


@writes
def make_a_slice(ctx: Context, found: Failures, pattern: Pattern, tag: str | None = None) -> str:
    """Tags every case that fits, the passing ones too. Returns the tag."""
    ctx.stored(found.suite)
    editing.add_tag(ctx, found.suite, pattern.members, tag or pattern.tag)
    return tag or pattern.tag


@writes
def note(
    ctx: Context,
    run: str,
    case: str,
    repeat: int = 0,
    *,
    category: str | None = None,
    text: str | None = None,
) -> None:
    """What is None stays as it is, and what is empty is taken back."""
    suite = suite_of(ctx, run)
    if all(each.repeat != repeat for each in samples.of_cases(ctx, run, [suite.case(case).id])):
        raise InputError(f'{run} has no answer number {repeat} to "{case}". They count from 0.')
    if len(category or "") > _CATEGORY_CHARACTERS or len(text or "") > limits.NOTE_CHARACTERS:
        raise InputError(
            f"A category has up to {_CATEGORY_CHARACTERS} characters, and a note "
            f"{limits.NOTE_CHARACTERS:,}. Shorten it."
        )
    changes = {} if text is None else {"note": text.strip()}
    if category is not None:
        name, known = " ".join(category.split()), categories(curation.notes_of(ctx, suite.name))
        changes["category"] = next((n for n in known if n.casefold() == name.casefold()), name)
    curation.put_note(ctx, run, case, repeat, **changes)


@reads
def notes_of(ctx: Context, suite: str) -> list[Note]:
    return curation.notes_of(ctx, suite)


def categories(found: list[Note]) -> dict[str, Counter[str]]:
    """By name, how many cases of each run are in it."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for category, run, _ in dict.fromkeys((n.category, n.run, n.case) for n in found if n.category):
        counts[category][run] += 1
    return dict(counts)
