"""What a backend offers. A search has one call to it: tokens, parents and wishes in; the best candidates out."""

from collections.abc import Callable, Sequence
from typing import Annotated, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from regard.config import Config
from regard.errors import Error
from regard.native.structs import Array, FloatRows, Floats, IntRows, Ints, Struct

NO_PARENT = -1
ALL_LOGITS, CROSS_ATTENTION = 1, 2  # the flags of `Step.extras`
ROWS = 72  # hypotheses in a step on a CPU: enough that reading the weights costs little beside using them


class DeviceMemoryError(Error):
    """The GPU is full. A runner that raises it is spent, but a new one may manage with fewer sentences."""


class Step(Struct):
    """One decoding step. Each row is a hypothesis that grows by one token."""

    # What the search says.
    tokens: Ints
    parents: Ints  # the row of the step before that this one continues, or NO_PARENT
    lanes: Ints  # which encoded source the row reads; rows of one lane are neighbours

    # What it wishes for. Naming an id takes it out of the ranking and reports its logit, which
    # is all that banning, penalising, forcing and scoring need.
    wanted: Ints  # how many of the best ids
    named_count: Ints
    named: IntRows  # each id at most once
    extras: Ints

    # What the backend answers.
    best: IntRows  # in falling order, the lower id first in a tie; -1 where the vocabulary runs out
    best_logits: FloatRows
    named_logits: FloatRows
    rest: Floats  # log(sum(exp(logit))) over the ids that weren't named
    logits: FloatRows  # [rows, vocabulary]
    attention: Annotated[NDArray[np.float32], Array("float32", 4)]  # [rows, layers, heads, source tokens]

    @classmethod
    def allocate(
        cls, rows: int, wanted: int, named: int, logits: int = 0, attention: tuple[int, int, int] = (0, 0, 0)
    ) -> Self:
        """`logits` and `attention` size one row's extras, for a search that will ask for them."""

        def ints(*shape: int) -> Ints:
            return np.zeros((rows, *shape), np.int32)

        def floats(*shape: int) -> Floats:
            return np.zeros((rows, *shape), np.float32)

        return cls(
            tokens=ints(),
            parents=ints(),
            lanes=ints(),
            wanted=ints(),
            named_count=ints(),
            named=ints(named),
            extras=ints(),
            best=ints(wanted),
            best_logits=floats(wanted),
            named_logits=floats(named),
            rest=floats(),
            logits=floats(logits),
            attention=floats(*attention),
        )


class Assisted(Protocol):
    """One thread leads it, and others may help."""

    def invite(self, seat: int) -> Callable[[], object]:
        """A call that lends its thread to the leader until `dismiss`. Seats count from 1."""

    def dismiss(self) -> None:
        """Sends the assisting threads away."""


class Alone:
    """For a backend with no seats."""

    def invite(self, seat: int) -> Callable[[], object]:
        raise AssertionError("this backend has no seats")

    def dismiss(self) -> None:
        pass


class Runner(Assisted, Protocol):
    """A backend's state for one batch of sentences."""

    def admit(self, lane: int, source: list[int]) -> None:
        """Puts a source into an empty lane. It is encoded by the next step.

        A decoder alone is given its prompt but for the last token, which may leave nothing.
        """

    def forget(self, lane: int) -> None:
        """Empties a lane."""

    def step(self, step: Step, rows: int) -> None:
        """Answers the first `rows` rows."""


class Encoder(Assisted, Protocol):
    """A backend's state for running the encoder alone."""

    def encode(self, sentences: Sequence[Sequence[int]], layers: Sequence[int]) -> FloatRows:
        """[tokens, d_model], the mean over `layers`, which rise. 0 is the embeddings."""

    def predict(self, states: FloatRows, top: int) -> tuple[IntRows, FloatRows]:
        """For each of the last layer's `states`, the likeliest ids and their probabilities. [states, top] each"""


class Backend(Protocol):
    config: Config
    seats: int  # how many threads can usefully assist one runner
    leaders: int  # how many runners are worth stepping at once
    rows: int  # how many are worth taking in one step

    def runner(self, rows: int) -> Runner:
        """For steps of up to `rows` rows, and as many lanes."""

    def encoder(self) -> Encoder: ...
