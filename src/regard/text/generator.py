"""Runs prompts through a model as they are: no splitting and no prefix."""

import logging
from collections import abc
from collections.abc import Sequence
from dataclasses import dataclass, replace
from queue import SimpleQueue

import numpy as np

from regard.checkpoints import Checkpoint
from regard.decoding.scheduler import Scheduler
from regard.decoding.state import Hypothesis, Request
from regard.decoding.stream import Pending
from regard.errors import InputError
from regard.settings import Settings
from regard.text.limits import encode_prompts, generous_limit

LEAST_DEFAULT_LIMIT = 512

Pieces = abc.Generator[str, None, None]


@dataclass(frozen=True)
class Generation:
    text: str
    token_ids: list[int]  # without the decoder's start token or prompt, with the end token
    score: float  # the summed log-probability over length ** length_penalty
    alternatives: tuple["Generation", ...] = ()  # the runners-up, best first


class Generator:
    """Serves one call, whose prompts it numbers as they come."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        scheduler: Scheduler,
        settings: Settings,
        n_best: int = 1,
        limit_was_asked: bool = False,
        seed: int | None = None,
    ) -> None:
        self._checkpoint, self._scheduler, self._settings = checkpoint, scheduler, settings
        self._n_best, self._limit_was_asked = n_best, limit_was_asked
        self._seeds = np.random.SeedSequence(seed) if settings.sampling else None

    def request(self, source: list[int]) -> Request:
        settings, forced = self._settings, self._settings.forced_start
        if not self._checkpoint.config.encoder:
            settings = _after_prompt(settings, len(source))
            forced = forced if len(source) == 1 else ()  # transformers forces only a sequence's second token
        limit = settings.max_new_tokens or max(LEAST_DEFAULT_LIMIT, generous_limit(source), settings.min_new_tokens)
        seed = self._seeds.spawn(1)[0] if self._seeds else None
        return Request(source, settings, min(limit, self._room(source)), forced, seed)

    def begin(self, prompts: Sequence[str], live: bool = False) -> Pending[list[Generation]]:
        """If `live`, there is one prompt, and `pieces` can follow it."""
        new_tokens = [(self._settings.max_new_tokens or 1) if self._limit_was_asked else 1] * len(prompts)
        sources = encode_prompts(self._checkpoint, self._checkpoint.tokenizer.encode, prompts, new_tokens)
        requests = [self.request(source) for source in sources]
        heard: SimpleQueue[int | None] | None = SimpleQueue() if live else None
        job = self._scheduler.submit([replace(requests[0], listener=heard.put)] if heard else requests)
        return Pending(job, lambda answers: list(map(self._generation, sources, answers)), prompts, heard)

    def pieces(self, pending: Pending[list[Generation]]) -> Pieces:
        def follow() -> Pieces:
            try:
                yield ""
                sent = 0
                for tokens in pending.growing():
                    if piece := self._checkpoint.tokenizer.decode_settled(tokens)[sent:]:
                        sent += len(piece)
                        yield piece
                if rest := pending.result()[0].text[sent:]:
                    yield rest
            finally:
                pending.job.cancel()

        next(pieces := follow())  # closing a generator that hasn't started would skip its `finally`
        return pieces

    def _room(self, source: list[int]) -> int:
        config = self._checkpoint.config
        return config.max_positions - (0 if config.encoder else len(source))

    def _generation(self, source: list[int], hypotheses: list[Hypothesis]) -> Generation:
        decode = self._checkpoint.tokenizer.decode
        best, *others = (
            Generation(decode(each.tokens), each.tokens, each.score) for each in hypotheses[: self._n_best]
        )
        if best.token_ids[-1] not in self._settings.ends and not self._limit_was_asked:
            logging.getLogger("regard").warning(
                f"An output was stopped after {len(best.token_ids)} tokens. "
                + (
                    "Allow more with --max-new-tokens (max_new_tokens in Python)."
                    if len(best.token_ids) < self._room(source)
                    else "The model has no more positions."
                )
            )
        return replace(best, alternatives=tuple(others)) if others else best


def _after_prompt(settings: Settings, prompt: int) -> Settings:
    """Turns the lengths that count a prompt into counts of new tokens."""
    if settings.min_length > prompt:
        settings = replace(settings, min_new_tokens=settings.min_length - prompt)
    if settings.max_length is None:
        return settings
    if settings.max_length <= prompt:
        raise InputError(
            f"A prompt has {prompt:,} tokens, but the model's max_length, which counts them, is "
            f"{settings.max_length:,}. Give --max-new-tokens (max_new_tokens in Python)."
        )
    return replace(settings, max_new_tokens=settings.max_length - prompt)
