import pytest

from slicewatch.model import limits
from tests.support.oversized import OVERSIZED, under_the_cap
from tests.support.programs import CHECKOUT


@pytest.mark.parametrize("name", OVERSIZED)
def test_an_input_past_a_limit_is_refused_within_2_gb(name, provider):
    words, why = OVERSIZED[name](provider)
    done = under_the_cap(words)
    assert why in " ".join((done.stdout + done.stderr).split())
    # One bad answer or trace is counted, and stops no other.
    assert done.returncode in ((0, 2) if words[0] in ("run", "traces") else (2,))


def test_the_manual_states_every_limit():
    stated = (CHECKOUT / "docs/limits.md").read_text()
    for name, value in vars(limits).items():
        for each in (value if isinstance(value, tuple) else [value]) if "_" in name else ():
            if name.isupper():
                figure = f"{each // limits.MIB:,} MiB" if name.endswith("BYTES") else f"{each:,.0f}"
                assert figure in stated, name
