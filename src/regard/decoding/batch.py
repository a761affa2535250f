"""Sentences that are decoded together. One that ends gives its lane to one that waits."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from regard.decoding.state import SAMPLING_SHORTLIST, Hypothesis, Request, Round, Search
from regard.decoding.trail import Glance, follow
from regard.native import library
from regard.step import ROWS, Backend, Step

Ticket = TypeVar("Ticket")

MAX_BEAM = 64
SOURCE_TOKENS = 8192  # for every ROWS rows, beyond the first sentence's; it bounds the cache when sources are long
REGROWTH = 1 / 16  # of a batch that has shrunk, for each sentence that ends: a few long ones mustn't slow all the rest


def compiled_search() -> library.Library:
    return library.load(library.Build("regard.decoding.search", "decoding"), "the search")


class Batch(Generic[Ticket]):
    def __init__(self, backend: Backend) -> None:
        self._backend, self.rows = backend, backend.rows
        self.runner = backend.runner(self.rows)
        self.free_rows, self._free_tokens = self.rows, SOURCE_TOKENS * self.rows // ROWS
        self._most_sentences: float = self.rows
        self.tickets: dict[int, Ticket] = {}  # by lane
        self._searches: dict[int, tuple[Request, Search]] = {}
        self._sampling: set[int] = set()
        self._listeners: dict[int, tuple[Callable[[int], object], list[int]]] = {}  # with what each was told
        self._trails: dict[int, list[Glance]] = {}
        self._has_encoder, self._decoder = backend.config.encoder is not None, backend.config.last
        self._free_lanes = list(reversed(range(self.rows)))
        self._addresses, self._places = np.zeros(self.rows, np.int64), np.zeros(self._decoder.vocabulary, np.int32)
        self._propose, self._advance = (
            compiled_search().function(name, 1, brief=True) for name in ("propose", "advance")
        )
        self._draw = compiled_search().function("draw", 1)
        self._allocate(wanted=1, named=1, ranked=2, logits=0, keys=0)

    def fits(self, request: Request) -> bool:
        return not self.tickets or (
            len(self.tickets) + 1 <= self._most_sentences
            and request.settings.beam <= self.free_rows
            and len(request.source) <= self._free_tokens
        )

    def add(self, ticket: Ticket, request: Request) -> None:
        settings, lane = request.settings, self._free_lanes.pop()
        self.tickets[lane] = ticket
        self.free_rows -= settings.beam
        self._free_tokens -= len(request.source)
        if settings.sampling:
            self._sampling.add(lane)
        if request.listener and settings.beam == 1:
            self._listeners[lane] = request.listener, []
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
        self._most_sentences += REGROWTH * count
        for lane, (listener, told) in self._listeners.items():
            told.append(int(round.latest[lane]))
            listener(told[-1])
        return ended

    def invite(self, seat: int) -> Callable[[], object]:
        return self.runner.invite(seat)

    def dismiss(self) -> None:
        self.runner.dismiss()

    @property
    def can_shrink(self) -> bool:
        return self._most_sentences >= 2

    def shrink(self) -> list[tuple[Ticket, Request]]:
        """Once the runner is out of memory: gives up every sentence, to be begun again, and then takes half as many."""
        self._most_sentences = max(1, len(self.tickets) // 2)
        unfinished = []
        for lane, (request, _) in list(self._searches.items()):
            if lane in self._listeners:
                request = _going_on(request, *self._listeners[lane])
            unfinished.append((self.remove(lane)[0], request))
        self.runner = self._backend.runner(self.rows)
        return unfinished

    def _allocate(self, wanted: int, named: int, ranked: int, logits: int, keys: int) -> None:
        self._sizes = (wanted, named, ranked, logits, keys)
        self._round = Round(
            step=Step.allocate(self.rows, wanted, named, logits, (self._decoder.layers, self._decoder.heads, keys)),
            searches=self._addresses,
            lane_count=self.rows,
            ended=np.zeros(self.rows, np.int32),
            latest=np.zeros(self.rows, np.int32),
            effects=np.zeros((self.rows, named), np.int32),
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


def _going_on(request: Request, listener: Callable[[int], object], told: list[int]) -> Request:
    """What a listener has been told can't be taken back, and mustn't be repeated."""
    heard = itertools.count()
    return replace(
        request,
        forced=max(request.forced, told, key=len),
        listener=lambda token: next(heard) < len(told) or listener(token),
    )
