"""Sentences that are decoded together. One that ends gives its lane to one that waits."""

from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from regard.decoding.state import SAMPLING_SHORTLIST, Hypothesis, Request, Round, Search
from regard.decoding.trail import Glance, follow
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
        self._sampling: set[int] = set()
        self._listeners: dict[int, Callable[[int], object]] = {}
        self._trails: dict[int, list[Glance]] = {}
        self._has_encoder, self._decoder = backend.config.encoder is not None, backend.config.last
        self._free_lanes = list(reversed(range(ROWS)))
        self._addresses, self._places = np.zeros(ROWS, np.int64), np.zeros(backend.config.last.vocabulary, np.int32)
        self._propose, self._advance = (
            compiled_search().function(name, 1, brief=True) for name in ("propose", "advance")
        )
        self._draw = compiled_search().function("draw", 1)
        self._allocate(wanted=1, named=1, ranked=2, logits=0, keys=0)

    def fits(self, request: Request) -> bool:
        return not self.tickets or (
            request.settings.beam <= self.free_rows and len(request.source) <= self._free_tokens
        )

    def add(self, ticket: Ticket, request: Request) -> None:
        settings, lane = request.settings, self._free_lanes.pop()
        self.tickets[lane] = ticket
        self.free_rows -= settings.beam
        self._free_tokens -= len(request.source)
        if settings.sampling:
            self._sampling.add(lane)
        if request.listener and settings.beam == 1:
            self._listeners[lane] = request.listener
        if request.watched:
            self._trails[lane] = []
        # The first step reads the last token of the opening. The runner reads what comes before in one pass.
        ahead, opening = (
            (request.source, [settings.start]) if self._has_encoder else (request.source[:-1], request.source)
        )

        # Compiled code checks no bounds, so these must cover the most that `rules` and `search` write.
        looks_back = settings.no_repeat_ngram or settings.repetition_penalty != 1
        history = 1 << (len(opening) - 1 + request.limit).bit_length() if looks_back else 0
        wanted = SAMPLING_SHORTLIST if settings.sampling else settings.beam + len(settings.ends)
        named = 1 + len(settings.ends) + len(settings.banned) + history  # 1 for a forced token
        ranked = settings.beam * (1 + len(settings.ends)) + 1  # 1 for the entry that is pushed out
        logits = len(self._places) if settings.sampling else 0
        keys = 1 << len(request.source).bit_length() if request.watched else 0
        sizes = tuple(map(max, (wanted, named, ranked, logits, keys), self._sizes))
        if sizes != self._sizes:
            self._allocate(*sizes)

        search = Search.begin(request, opening)
        self._searches[lane], self._addresses[lane] = (request, search), search.address
        self.runner.admit(lane, ahead)

    def remove(self, lane: int) -> tuple[Ticket, list[Hypothesis]]:
        request, search = self._searches.pop(lane)
        self._addresses[lane] = 0
        self._free_lanes.append(lane)
        self.free_rows += request.settings.beam
        self._free_tokens += len(request.source)
        self._sampling.discard(lane)
        self._listeners.pop(lane, None)
        self.runner.forget(lane)
        hypotheses = search.results()
        if trail := self._trails.pop(lane, None):
            start, keys = request.settings.start, len(request.source)
            hypotheses = [
                replace(found, attention=follow(trail, lane, [start, *found.tokens[:-1]], keys)) for found in hypotheses
            ]
        return self.tickets.pop(lane), hypotheses

    def step(self) -> list[tuple[Ticket, list[Hypothesis]]]:
        """Takes every sentence a token further, and returns those that have ended."""
        round = self._round
        self.runner.step(round.step, rows := self._propose(round))
        if self._trails:
            glance = Glance.of(round.step, rows)
            for trail in self._trails.values():
                trail.append(glance)
        if self._sampling:
            self._draw(round)
        count = self._advance(round)
        ended = [self.remove(lane) for lane in round.ended[:count].tolist()] if count else []
        for lane, listener in self._listeners.items():
            listener(int(round.latest[lane]))
        return ended

    def _allocate(self, wanted: int, named: int, ranked: int, logits: int, keys: int) -> None:
        self._sizes = (wanted, named, ranked, logits, keys)
        self._round = Round(
            step=Step.allocate(ROWS, wanted, named, logits, (self._decoder.layers, self._decoder.heads, keys)),
            searches=self._addresses,
            lane_count=ROWS,
            ended=np.zeros(ROWS, np.int32),
            latest=np.zeros(ROWS, np.int32),
            effects=np.zeros((ROWS, named), np.int32),
            places=self._places,
            vocabulary=logits,
            candidates=np.zeros(logits, np.int32),
            weights=np.zeros(logits),
            spare=np.zeros(logits),
            parents=np.zeros(ranked, np.int32),
            tokens=np.zeros(ranked, np.int32),
            scores=np.zeros(ranked),
            log_probabilities=np.zeros(ranked),
        )
