"""Tells when a model has lost its way."""

from collections.abc import Sequence

RUN = 4  # tokens that seldom recur by chance
SHORTEST_JUDGED = 8  # source tokens; fewer may well become a single word
LEAST_RATIO = 0.4  # of target tokens to source tokens


def loops(source: Sequence[int], target: Sequence[int]) -> bool:
    """Whether the target repeats itself far more than its source does."""
    allowed = 4 + len(target) // 6
    return len(target) - len(set(target)) > allowed and _repeats(target) > allowed + 1.5 * _repeats(source)


def is_short(source: int, target: int) -> bool:
    return source >= SHORTEST_JUDGED and target < LEAST_RATIO * source


def _repeats(tokens: Sequence[int]) -> int:
    runs = list(zip(*(tokens[skip:] for skip in range(RUN)), strict=False))
    return len(runs) - len(set(runs))
