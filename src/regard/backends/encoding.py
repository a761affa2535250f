"""What a backend offers for running an encoder alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from regard.model import Transformer
from regard.native.structs import FloatRows, IntRows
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


class Encoder(Protocol):
    """One thread leads it."""

    def encode(self, sentences: Sequence[Sequence[int]], layers: Sequence[int]) -> FloatRows:
        """[tokens, d_model], the mean over `layers`, which rise. 0 is the embeddings."""

    def predict(self, states: FloatRows, top: int) -> tuple[IntRows, FloatRows]:
        """For each of the last layer's `states`, the likeliest ids and their probabilities. [states, top] each"""

    def invite(self, seat: int) -> Callable[[], object]:
        """A call that lends its thread to the leader until `dismiss`. Seats count from 1."""

    def dismiss(self) -> None:
        """Sends the assisting threads away."""


@runtime_checkable
class Encoding(Protocol):
    """A backend that makes its own encoders, so that nobody else need import it."""

    def encoder(self) -> Encoder: ...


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
