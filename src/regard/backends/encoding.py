"""What the backends share in running an encoder alone."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from regard.model import Transformer
from regard.ops import Tensor, Tokens


def runs(lengths: Iterable[int], most: int) -> Iterator[tuple[slice, slice]]:
    """Neighbouring sentences with up to `most` tokens in all, or one longer: their places, and their tokens'."""
    first = stop = first_token = stop_token = 0
    for length in lengths:
        if stop > first and stop_token + length - first_token > most:
            yield slice(first, stop), slice(first_token, stop_token)
            first, first_token = stop, stop_token
        stop, stop_token = stop + 1, stop_token + length
    yield slice(first, stop), slice(first_token, stop_token)


@dataclass(frozen=True)
class Tapped(Transformer[Tensor, Tokens]):
    """Shows `tap` what enters each of the encoder's layers, and then its output: `hidden_states` in transformers."""

    tap: Callable[[Tensor], None]

    def encode(self, source: Tokens) -> Tensor:
        self.tap(x := super().encode(source))
        return x

    def add_and_norm(self, name: str, sublayer: Callable[[str, Tensor], Tensor], x: Tensor) -> Tensor:
        if name.endswith("self_attention"):
            self.tap(x)
        return super().add_and_norm(name, sublayer, x)
