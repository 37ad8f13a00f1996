"""A program that was written against a release keeps working."""

from tests.compat.save import RELEASED
from tests.compat.story import Story
from tests.compat.surface import facts


def test_all_that_was_released_is_still_offered_and_nothing_more_is_demanded():
    now = facts(Story().tell())
    snapshots = sorted(RELEASED.glob("*.txt"))
    assert snapshots
    for snapshot in snapshots:
        then = set(snapshot.read_text().splitlines())
        gone = [line for line in then - now if not line.startswith("needs ")]
        demands = [line for line in now - then if line.startswith("needs ")]
        of_old_things = [line for line in demands if line[6:].partition(":")[0] in then]
        assert sorted(gone + of_old_things) == [], snapshot.name
