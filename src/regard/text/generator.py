"""Runs prompts through a model as they are: no splitting and no prefix."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from regard.checkpoints import Checkpoint
from regard.decoding.scheduler import Scheduler
from regard.decoding.state import Hypothesis, Request
from regard.decoding.stream import Pending
from regard.settings import Settings
from regard.text.limits import encode_checked, generous_limit

LEAST_DEFAULT_LIMIT = 512


@dataclass(frozen=True)
class Generation:
    text: str
    token_ids: list[int]  # without the decoder's start token, with the end token
    score: float  # the summed log-probability over length ** length_penalty
    alternatives: tuple["Generation", ...] = ()  # the runners-up, best first


@dataclass(frozen=True)
class Generator:
    checkpoint: Checkpoint
    scheduler: Scheduler
    settings: Settings
    n_best: int = 1
    limit_was_asked: bool = False

    def request(self, source: list[int]) -> Request:
        settings = self.settings
        limit = settings.max_new_tokens or max(LEAST_DEFAULT_LIMIT, generous_limit(source), settings.min_new_tokens)
        return Request(source, settings, min(limit, self.checkpoint.config.max_positions), settings.forced_start)

    def begin(self, prompts: Sequence[str]) -> Pending[list[Generation]]:
        sources = encode_checked(self.checkpoint, self.checkpoint.tokenizer.encode, prompts)
        job = self.scheduler.submit([self.request(source) for source in sources])
        return Pending(job, lambda answers: [self._generation(found) for found in answers], prompts)

    def _generation(self, hypotheses: list[Hypothesis]) -> Generation:
        decode = self.checkpoint.tokenizer.decode
        best, *others = (Generation(decode(each.tokens), each.tokens, each.score) for each in hypotheses[: self.n_best])
        if best.token_ids[-1] not in self.settings.ends and not self.limit_was_asked:
            logging.getLogger("regard").warning(
                f"An output was stopped after {len(best.token_ids)} tokens. "
                "Allow more with --max-new-tokens (max_new_tokens in Python)."
            )
        return replace(best, alternatives=tuple(others)) if others else best
