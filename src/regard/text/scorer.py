"""The log-probability of given targets: a search in which every token is forced."""

from collections.abc import Sequence
from dataclasses import dataclass

from regard.checkpoints import Checkpoint, Task, Tokenizer
from regard.decoding.scheduler import Scheduler
from regard.decoding.state import Request
from regard.decoding.stream import Pending
from regard.settings import Settings
from regard.text.limits import check_length


@dataclass(frozen=True)
class Scorer:
    checkpoint: Checkpoint
    coder: Task | Tokenizer
    scheduler: Scheduler

    def request(self, source: list[int], target: list[int]) -> Request:
        check_length(self.checkpoint, source, "source")
        check_length(self.checkpoint, target, "target")
        no_rules = Settings(self.checkpoint.settings.start, self.checkpoint.settings.ends)
        return Request(source, no_rules, limit=len(target), forced=target)

    def begin(self, pairs: Sequence[tuple[str, str]]) -> Pending[list[float]]:
        sources, targets = zip(*pairs, strict=True)
        job = self.scheduler.submit(
            list(map(self.request, self.coder.encode(sources), self.coder.encode_target(targets)))
        )
        return Pending(job, lambda answers: [found[0].log_probability for found in answers], sources + targets)
