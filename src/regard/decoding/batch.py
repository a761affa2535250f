"""Sentences that are decoded together. One that ends gives its lane to one that waits."""

from typing import Generic, TypeVar

import numpy as np

from regard.decoding.state import Hypothesis, Request, Round, Search
from regard.native import library
from regard.step import Backend, Step

Ticket = TypeVar("Ticket")

ROWS = 72  # hypotheses in a step: enough that reading the weights costs little beside using them
MAX_BEAM = 64
SOURCE_TOKENS = 8192  # beyond the first sentence's; it bounds the cache when sources are long


def compiled_search() -> library.Library:
    return library.load(library.Build("regard.decoding.search", "decoding"), "the search")


class Batch(Generic[Ticket]):
    def __init__(self, backend: Backend) -> None:
        self.runner = backend.runner(ROWS)
        self.free_rows, self._free_tokens = ROWS, SOURCE_TOKENS
        self.tickets: dict[int, Ticket] = {}  # by lane
        self._searches: dict[int, tuple[Request, Search]] = {}
        self._free_lanes = list(reversed(range(ROWS)))
        self._addresses, self._places = np.zeros(ROWS, np.int64), np.zeros(backend.config.last.vocabulary, np.int32)
        self._propose, self._advance = (
            compiled_search().function(name, 1, brief=True) for name in ("propose", "advance")
        )
        self._allocate(wanted=1, named=1, ranked=2)

    def fits(self, request: Request) -> bool:
        return not self.tickets or (
            request.settings.beam <= self.free_rows and len(request.source) <= self._free_tokens
        )

    def add(self, ticket: Ticket, request: Request) -> None:
        settings, lane = request.settings, self._free_lanes.pop()
        self.tickets[lane] = ticket
        self.free_rows -= settings.beam
        self._free_tokens -= len(request.source)

        # Compiled code checks no bounds, so these must cover the most that `rules` and `search` write.
        history = 1 << request.limit.bit_length() if settings.no_repeat_ngram or settings.repetition_penalty != 1 else 0
        wanted = settings.beam + len(settings.ends)
        named = 1 + len(settings.ends) + len(settings.banned) + history  # 1 for a forced token
        ranked = settings.beam * (1 + len(settings.ends)) + 1  # 1 for the entry that is pushed out
        sizes = tuple(map(max, (wanted, named, ranked), self._sizes))
        if sizes != self._sizes:
            self._allocate(*sizes)

        search = Search.begin(request)
        self._searches[lane], self._addresses[lane] = (request, search), search.address
        self.runner.admit(lane, request.source)

    def remove(self, lane: int) -> tuple[Ticket, list[Hypothesis]]:
        request, search = self._searches.pop(lane)
        self._addresses[lane] = 0
        self._free_lanes.append(lane)
        self.free_rows += request.settings.beam
        self._free_tokens += len(request.source)
        self.runner.forget(lane)
        hypotheses = search.results()
        return self.tickets.pop(lane), hypotheses

    def step(self) -> list[tuple[Ticket, list[Hypothesis]]]:
        """Takes every sentence a token further, and returns those that have ended."""
        round = self._round
        self.runner.step(round.step, self._propose(round))
        ended = self._advance(round)
        return [self.remove(lane) for lane in round.ended[:ended].tolist()] if ended else []

    def _allocate(self, wanted: int, named: int, ranked: int) -> None:
        self._sizes = (wanted, named, ranked)
        self._round = Round(
            step=Step.allocate(ROWS, wanted, named),
            searches=self._addresses,
            lane_count=ROWS,
            ended=np.zeros(ROWS, np.int32),
            effects=np.zeros((ROWS, named), np.int32),
            places=self._places,
            parents=np.zeros(ranked, np.int32),
            tokens=np.zeros(ranked, np.int32),
            scores=np.zeros(ranked),
            log_probabilities=np.zeros(ranked),
        )
