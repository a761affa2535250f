"""The search's bookkeeping, in arrays that compiled code can work on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray

from regard.native.structs import Array, Counter, DoubleRows, Doubles, IntRows, Ints, Struct, Words
from regard.settings import Sampling, Settings
from regard.step import CROSS_ATTENTION, Step

NO_TOKEN = -1
FINISHED = 2  # of a search's three sets of hypotheses; the running ones alternate between 0 and 1
SAMPLING_SHORTLIST = 50  # the likeliest ids, whose logits int8 then computes more exactly


class Stopping(IntEnum):
    """When a search ends, once `beam` hypotheses have finished."""

    WHEN_UNLIKELY_TO_IMPROVE, AT_ONCE, WHEN_UNABLE_TO_IMPROVE = range(3)


class Effect(IntEnum):
    """Why an id was named in a step."""

    BANNED, PENALISED = range(2)


@dataclass(frozen=True, slots=True)
class Request:
    source: list[int]  # for a decoder alone, the prompt that it continues: at least one token
    settings: Settings
    limit: int  # of new tokens, at least 1
    forced: Sequence[int] = ()  # the first new tokens
    seed: np.random.SeedSequence | None = None  # for sampling
    listener: Callable[[int], object] | None = None  # with a beam of 1, is told each new token but the last
    watched: bool = False  # its hypotheses are to bring their attention


@dataclass(frozen=True, slots=True)
class Hypothesis:
    tokens: list[int]
    score: float  # what the search ranks by: the rules and the length penalty are in it
    log_probability: float  # the model's own
    attention: NDArray[np.float32] | None = None  # for each token, as `trail.early_and_late` gives it


class Rules(Struct):
    """`Settings`, for compiled code."""

    ends: Ints
    end_count: int
    beam: int
    length_penalty: float
    stopping: int
    min_new_tokens: int
    forced_end: int
    banned: IntRows
    banned_lengths: Ints
    banned_count: int
    no_repeat_ngram: int
    repetition_penalty: float
    renormalize: bool
    samples: bool
    temperature: float
    top_k: int
    top_p: float


@lru_cache(maxsize=256)
def rules_for(settings: Settings) -> Rules:
    banned = np.zeros((len(settings.banned), max(map(len, settings.banned), default=1)), np.int32)
    for row, sequence in zip(banned, settings.banned, strict=True):
        row[: len(sequence)] = sequence
    stopping = {
        False: Stopping.WHEN_UNLIKELY_TO_IMPROVE,
        True: Stopping.AT_ONCE,
        "never": Stopping.WHEN_UNABLE_TO_IMPROVE,
    }
    sampling = settings.sampling or Sampling()
    return Rules(
        ends=np.array(settings.ends, np.int32),
        end_count=len(settings.ends),
        beam=settings.beam,
        length_penalty=settings.length_penalty,
        stopping=Stopping.AT_ONCE if settings.beam == 1 else stopping[settings.early_stopping],
        min_new_tokens=settings.min_new_tokens,
        forced_end=NO_TOKEN if settings.forced_end is None else settings.forced_end,
        banned=banned,
        banned_lengths=np.array([len(sequence) for sequence in settings.banned], np.int32),
        banned_count=len(banned),
        no_repeat_ngram=settings.no_repeat_ngram,
        repetition_penalty=settings.repetition_penalty,
        renormalize=settings.renormalize,
        samples=settings.sampling is not None,
        temperature=sampling.temperature,
        top_k=sampling.top_k,
        top_p=sampling.top_p,
    )


class Search(Struct):
    """One sentence's hypotheses. Each one's tokens begin with the opening: the start token, or the prompt."""

    rules: Rules
    opening: int  # its length
    limit: int
    forced: Ints
    forced_count: int
    extras: int  # what every row asks of a step
    chances: Doubles  # when sampling, a number in [0, 1) for each new token

    tokens: Annotated[NDArray[np.int32], Array("int32", 3)]  # [3, beam, opening + limit]
    scores: DoubleRows  # [3, beam]; a running hypothesis's is its sum, with no length penalty yet
    log_probabilities: DoubleRows
    parents: Ints  # of the running ones: rows of the latest step
    lengths: Ints  # of the finished ones, best first; 0 for none

    length: Counter = 0  # new tokens so far
    running: Counter = 1
    first_row: Counter = 0
    drawn: Counter = NO_TOKEN  # the latest step's sample

    @classmethod
    def begin(cls, request: Request, opening: Sequence[int]) -> Self:
        rules = rules_for(request.settings)
        tokens = np.empty((3, rules.beam, len(opening) + request.limit), np.int32)
        tokens[0, 0, : len(opening)] = opening
        return cls(
            rules=rules,
            opening=len(opening),
            limit=request.limit,
            forced=np.array(request.forced, np.int32),
            forced_count=len(request.forced),
            extras=CROSS_ATTENTION if request.watched else 0,
            chances=np.random.default_rng(request.seed).random(request.limit) if rules.samples else np.empty(0),
            tokens=tokens,
            scores=np.zeros((3, rules.beam)),
            log_probabilities=np.zeros((3, rules.beam)),
            parents=np.zeros(rules.beam, np.int32),
            lengths=np.zeros(rules.beam, np.int32),
        )

    def results(self) -> list[Hypothesis]:
        scores, log_probabilities = self.scores[FINISHED].tolist(), self.log_probabilities[FINISHED].tolist()
        new_tokens = self.tokens[FINISHED, :, self.opening :]
        return [
            Hypothesis(new_tokens[rank, :length].tolist(), scores[rank], log_probabilities[rank])
            for rank, length in enumerate(self.lengths.tolist())
            if length
        ]


class Round(Struct):
    """The searches that take a step together, and scratch space for them."""

    step: Step
    searches: Words  # for each lane, its search's address, or 0
    lane_count: int
    ended: Ints  # the lanes whose searches the latest step has ended
    latest: Ints  # for each other lane, its best hypothesis's new token

    effects: IntRows  # beside `step.named`
    places: Ints  # for each id, where it may be in the row's `step.named`

    # The ids that one search may still draw, and their logits, which then become their weights.
    vocabulary: int
    candidates: Ints
    weights: Doubles
    spare: Doubles

    # One search's best continuations, best first.
    parents: Ints
    tokens: Ints
    scores: Doubles
    log_probabilities: Doubles
    ranked: Counter = 0
