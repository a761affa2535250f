"""The log-probability of given targets: a search in which every token is forced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from regard.checkpoints import Checkpoint, Task, Tokenizer
from regard.decoding.scheduler import Scheduler
from regard.decoding.state import Hypothesis, Request
from regard.decoding.stream import Pending
from regard.settings import Settings
from regard.text.limits import encode_checked, encode_prompts


@dataclass(frozen=True)
class Scorer:
    checkpoint: Checkpoint
    coder: Task | Tokenizer
    scheduler: Scheduler

    def begin(self, pairs: Sequence[tuple[str, str]]) -> Pending[list[float]]:
        checkpoint, (sources, targets) = self.checkpoint, zip(*pairs, strict=True)
        no_rules = Settings(checkpoint.settings.start, checkpoint.settings.ends)
        # A continuation has no special tokens around it, so it may be empty.
        bare = replace(checkpoint.tokenizer.target, before=(), after=())
        forced = encode_checked(
            checkpoint, self.coder.encode_target if checkpoint.config.encoder else bare.encode, targets
        )
        encoded = zip(
            encode_prompts(checkpoint, self.coder.encode, sources, list(map(len, forced))), forced, strict=True
        )
        job = self.scheduler.submit(
            [Request(source, no_rules, limit=len(target), forced=target) for source, target in encoded if target]
        )

        def assemble(answers: list[list[Hypothesis]]) -> list[float]:
            scores = (found[0].log_probability for found in answers)
            return [next(scores) if target else 0.0 for target in forced]

        return Pending(job, assemble, sources + targets)
