"""How long a model's inputs and outputs may be."""

import sys
from collections.abc import Callable, Sequence

from regard.checkpoints import Checkpoint
from regard.errors import InputError


def generous_limit(source: Sequence[int]) -> int:
    """More new tokens than any translation of the source takes. Only an output that loops gets there."""
    return 32 + 4 * len(source)


def encode_checked(
    checkpoint: Checkpoint,
    encode: Callable[[Sequence[str]], list[list[int]]],
    texts: Sequence[str],
    most: int = sys.maxsize,
) -> list[list[int]]:
    """Refuses a text that doesn't fit the model's positions, or has more than `most` tokens."""
    encoded, most = encode(texts), min(most, checkpoint.config.max_positions)
    for text, ids in zip(texts, encoded, strict=True):
        if len(ids) > most:
            raise InputError(
                f"The text that begins {text[:40]!r} has {len(ids):,} tokens, but at most {most:,} fit. Split it."
            )
    return encoded


def encode_prompts(
    checkpoint: Checkpoint,
    encode: Callable[[Sequence[str]], list[list[int]]],
    prompts: Sequence[str],
    new_tokens: Sequence[int],
) -> list[list[int]]:
    """For a decoder alone, a prompt shares the positions with its `new_tokens`, and an empty one is the start token."""
    encoded = encode_checked(checkpoint, encode, prompts)
    if checkpoint.config.encoder:
        return encoded
    encoded, positions = [ids or [checkpoint.settings.start] for ids in encoded], checkpoint.config.max_positions
    for prompt, ids, more in zip(prompts, encoded, new_tokens, strict=True):
        if len(ids) + more > positions:
            raise InputError(
                f"The prompt that begins {prompt[:40]!r} takes {len(ids):,} of the model's {positions:,} positions, "
                f"which leaves no room for {more:,} more. Shorten the prompt, or ask for fewer new tokens."
            )
    return encoded
