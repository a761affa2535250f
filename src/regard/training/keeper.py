"""Decides which weights become the model: the latest average, unless an earlier one translated clearly better."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from torch import Tensor

from regard.checkpoints import Checkpoint
from regard.checkpoints.folder import Json
from regard.checkpoints.saving import write_weights
from regard.corpora import Pair
from regard.training.batches import Shard
from regard.training.clock import Clock
from regard.training.learner import Learner
from regard.training.recipe import Recipe
from regard.training.validation import QUICK_PAIRS, judge, spread

NOISE = 25  # chrF, on one pair; it shrinks with the root of their number
LEAST_STEPS_APART = 50
MOST_TIME = 0.08  # the share of a timed run that goes to validation


@dataclass
class Standing:
    before: Json | None = None  # the verdict on a model that is fine-tuned, as it came
    best: float = 0  # chrF
    kept_step: int = 0
    judged_step: int = 0
    seconds: float = 0  # spent on validation
    verdict_seconds: float = 0  # that `before` took


class Keeper:
    def __init__(
        self,
        checkpoint: Checkpoint,
        recipe: Recipe,
        pairs: list[Pair],
        shards: Sequence[Shard],
        threads: int,
        clock: Clock,
    ) -> None:
        self._checkpoint, self._recipe, self._threads, self._clock = checkpoint, recipe, threads, clock
        self._pairs, self._few_pairs, self._shards = pairs, spread(pairs, QUICK_PAIRS), shards
        self._kept: Tensor | None = None
        self.standing = Standing()

    def begin(self, learner: Learner) -> None:
        """A model that is fine-tuned is the first to beat."""
        if self._recipe.design is None and self._pairs:
            start = self._clock.seconds
            self.standing.before = self._judge(learner, learner.average, self._pairs, None)
            self.standing.verdict_seconds = self._clock.seconds - start
            self._validate(learner, 0)

    def consider(self, learner: Learner, step: int, progress: float) -> Json:
        """Validates the averaged weights, if it is time to, and returns their figures for the log."""
        if self._recipe.budget.steps:  # then nothing may depend on the clock
            affordable = step - self.standing.judged_step >= LEAST_STEPS_APART
        else:
            affordable = self.standing.seconds < MOST_TIME * self._clock.seconds
        return self._validate(learner, step) if affordable or progress == 1 else {}

    def finish(self, learner: Learner) -> Json | None:
        """The verdict on the model, which is then in its folder."""
        assert self._kept is not None
        if self.standing.kept_step != self.standing.judged_step:  # Ctrl-C may have written others since
            write_weights(self._checkpoint, learner.parameters.named(self._kept))
        return self._judge(learner, self._kept, self._pairs, None) if self._pairs else None

    def write_best_so_far(self, learner: Learner) -> None:
        improving = self.standing.kept_step == self.standing.judged_step
        best = learner.average if improving or self._kept is None else self._kept
        write_weights(self._checkpoint, learner.parameters.named(best))

    def state(self, learner: Learner) -> Json:
        kept = self._kept
        if kept is not None and kept.equal(learner.average):
            kept = learner.average  # which is then stored once
        return {"standing": asdict(self.standing), "kept": None if kept is None else learner.parameters.split(kept)}

    def restore(self, state: Json, learner: Learner) -> None:
        self.standing = Standing(**state["standing"])
        self._kept = state["kept"] and learner.parameters.joined(state["kept"])

    def _validate(self, learner: Learner, step: int) -> Json:
        standing, start, figures = self.standing, self._clock.seconds, {}
        if self._pairs:
            verdict = self._judge(learner, learner.average, self._few_pairs, 1)
            figures = {
                "valid_loss": learner.measure(self._shards).mean,
                "bleu": verdict["bleu"],
                "chrf": verdict["chrf"],
            }
            standing.best = max(standing.best, verdict["chrf"])
        if not figures or figures["chrf"] >= standing.best - NOISE / math.sqrt(len(self._few_pairs)):
            self._kept, standing.kept_step = learner.average.clone(), step
            write_weights(self._checkpoint, learner.parameters.named(self._kept))

        taken = self._clock.seconds - start
        standing.judged_step, standing.seconds = step, standing.seconds + taken
        verdict_seconds = standing.verdict_seconds or taken * max(len(self._pairs) / QUICK_PAIRS, 1)
        self._clock.closing = taken + verdict_seconds + 0.5
        return figures

    def _judge(self, learner: Learner, flat: Tensor, pairs: Sequence[Pair], beam: int | None) -> Json:
        return judge(self._checkpoint, learner.parameters.named(flat), pairs, self._threads, beam)
