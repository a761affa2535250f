"""The log-probability of given targets: a search in which every token is forced."""

from collections.abc import Sequence
from dataclasses import dataclass

from regard.checkpoints import Checkpoint, Task, Tokenizer
from regard.decoding.scheduler import Scheduler
from regard.decoding.state import Request
from regard.decoding.stream import Pending
from regard.settings import Settings
from regard.text.limits import encode_checked


@dataclass(frozen=True)
class Scorer:
    checkpoint: Checkpoint
    coder: Task | Tokenizer
    scheduler: Scheduler

    def begin(self, pairs: Sequence[tuple[str, str]]) -> Pending[list[float]]:
        checkpoint, (sources, targets) = self.checkpoint, zip(*pairs, strict=True)
        no_rules = Settings(checkpoint.settings.start, checkpoint.settings.ends)
        encoded = zip(
            encode_checked(checkpoint, self.coder.encode, sources),
            encode_checked(checkpoint, self.coder.encode_target, targets),
            strict=True,
        )
        job = self.scheduler.submit(
            [Request(source, no_rules, limit=len(target), forced=target) for source, target in encoded]
        )
        return Pending(job, lambda answers: [found[0].log_probability for found in answers], sources + targets)
