"""From the vectors of a text's tokens to one vector, in each of sentence-transformers' ways."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from regard.checkpoints.folder import Json
from regard.errors import CheckpointError
from regard.parameters import Floats


def _by_position(x: Floats, skipped: int) -> Floats:
    weights = np.arange(skipped + 1, skipped + len(x) + 1, dtype=np.float32)[:, None]
    return np.asarray((x * weights).sum(0) / weights.sum())


# Each has its flag in the older format, and takes the states [tokens, d_model] that follow those skipped.
MODES: dict[str, tuple[str, Callable[[Floats, int], Floats]]] = {
    "cls": ("cls_token", lambda x, _: x[0]),
    "max": ("max_tokens", lambda x, _: x.max(0)),
    "mean": ("mean_tokens", lambda x, _: np.add.reduce(x) / len(x)),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", lambda x, _: np.add.reduce(x) / math.sqrt(len(x))),
    "weightedmean": ("weightedmean_tokens", _by_position),
    "lasttoken": ("lasttoken", lambda x, _: x[-1]),
}


@dataclass(frozen=True)
class Pooling:
    modes: tuple[str, ...] = ("mean",)  # their results are laid end to end
    include_prompt: bool = True

    @classmethod
    def described(cls, model: str, config: Json) -> Self:
        flagged = [mode for mode, (flag, _) in MODES.items() if config.get(f"pooling_mode_{flag}")]
        given = config.get("pooling_mode") or flagged or "mean"
        modes = (given,) if isinstance(given, str) else tuple(given)
        for mode in modes:
            if mode not in MODES:
                raise CheckpointError(f"{model} pools by {mode!r}. Use a model that pools by {', '.join(MODES)}.")
        return cls(modes, config.get("include_prompt", True))

    def pool(self, states: Floats, lengths: Sequence[int], prompt_length: int) -> Floats:
        """From packed windows to [windows, modes, d_model]."""
        pooled, stop = np.empty((len(lengths), len(self.modes), states.shape[1]), np.float32), 0
        for row, length in enumerate(lengths):
            skipped = min(prompt_length, length - 1)
            start, stop = stop + skipped, stop + length
            for place, mode in enumerate(self.modes):
                pooled[row, place] = MODES[mode][1](states[start:stop], skipped)
        return pooled

    def join(self, pooled: Floats, lengths: Sequence[int], prompt_length: int) -> Floats:
        """One text's windows, each counting for its tokens. [modes, d_model]"""
        joined: Floats = np.average(pooled, 0, [max(length - prompt_length, 1) for length in lengths])
        for place, mode in enumerate(self.modes):
            if mode == "max":
                joined[place] = pooled[:, place].max(0)
        return joined
