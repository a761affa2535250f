"""The operations that the model is written in, and that each backend provides.

A `Tensor` has one row for each token. `Tokens` stands for the token ids of one side, with
their positions. The model never looks inside either, so a backend may make them anything.
An operation's `name` is the name of its parameters (`{name}.weight`, `{name}.bias`), and of
its result in a trace.
"""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from regard.config import Stack

Tensor = TypeVar("Tensor")
Tokens = TypeVar("Tokens")


@dataclass(frozen=True)
class Mask(Generic[Tokens]):
    """Which keys a query sees: those of its own sentence and, if causal, none that come after it."""

    queries: Tokens
    keys: Tokens
    causal: bool = False


class Ops(Protocol[Tensor, Tokens]):
    def embed(self, name: str, tokens: Tokens, vocabulary: int, scale: float) -> Tensor:
        """Each token's row of a table, times `scale`."""

    def add_positions(self, name: str, x: Tensor, tokens: Tokens) -> Tensor:
        """x plus the vector of each token's position, and of segment 0 if the model has segments."""

    def norm(self, name: str, x: Tensor) -> Tensor:
        """The config's normalisation of each row."""

    def linear(self, name: str, x: Tensor, width: int) -> Tensor:
        """x Wᵀ + b, with `width` columns."""

    def activate(self, name: str, x: Tensor) -> Tensor:
        """The config's activation of each element."""

    def add(self, name: str, x: Tensor, y: Tensor) -> Tensor:
        """x + y."""

    def multiply(self, name: str, x: Tensor, y: Tensor) -> Tensor:
        """x times y, element by element."""

    def attend(
        self,
        name: str,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        *,
        stack: Stack,
        mask: Mask[Tokens],
        scale: float,
        bias: str | None,
    ) -> Tensor:
        """softmax(scale Q Kᵀ + bias) V in each of the stack's heads, concatenated.

        `bias` names a table of relative positions.
        """

    def dropout(self, x: Tensor) -> Tensor:
        """x, unless training."""

    def project(self, name: str, x: Tensor, vocabulary: int, scale: float) -> Tensor:
        """The logits, scale x Wᵀ + b. Apart from `linear` since a search needs only the best few."""
