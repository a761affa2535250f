"""How long a model's inputs and outputs may be."""

from collections.abc import Sequence

from regard.checkpoints import Checkpoint
from regard.errors import InputError


def generous_limit(source: Sequence[int]) -> int:
    """More new tokens than any translation of the source takes. Only an output that loops gets there."""
    return 32 + 4 * len(source)


def check_length(checkpoint: Checkpoint, ids: list[int], what: str) -> list[int]:
    if len(ids) > checkpoint.config.max_positions:
        raise InputError(
            f"A {what} has {len(ids):,} tokens, but {checkpoint.name} takes at most "
            f"{checkpoint.config.max_positions:,}. Shorten it, or split it."
        )
    return ids
