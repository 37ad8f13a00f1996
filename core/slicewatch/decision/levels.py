"""The levels of the rule. Changing one takes a new rule number."""

SIGNIFICANCE = 0.05
MOST_MISSING = 0.05
# 0.95 - 1.0 is a little under -0.05 in floating point, and must not exceed a max_drop of 0.05.
ROUNDING = 1e-9


def is_change(difference: float) -> bool:
    """Whether a case counts as broken or fixed."""
    return abs(difference) >= 0.5 - ROUNDING
