"""Decides which weights become the model: the latest average, unless an earlier one validated clearly better."""

import math
from dataclasses import asdict, dataclass

from torch import Tensor

from regard.checkpoints.folder import Json
from regard.checkpoints.saving import write_weights
from regard.training.clock import Clock
from regard.training.learner import Learner
from regard.training.preparation import Material
from regard.training.recipe import Recipe

LEAST_STEPS_APART = 50
MOST_TIME = 0.08  # the share of a timed run that goes to validation


@dataclass
class Standing:
    before: Json | None = None  # the verdict on a model that is fine-tuned, as it came
    best: float = -math.inf  # the judge's merit
    kept_step: int = 0
    judged_step: int = 0
    seconds: float = 0  # spent on validation
    verdict_seconds: float = 0  # that `before` took
    last_seconds: float = 0  # that the last validation took


class Keeper:
    def __init__(self, material: Material, recipe: Recipe, learner: Learner, clock: Clock) -> None:
        self._material, self._recipe, self._learner = material, recipe, learner
        self._clock, self._judge = clock, material.judge
        self._kept: Tensor | None = None
        self.standing = Standing()

    def begin(self) -> None:
        """A model that is fine-tuned is the first to beat."""
        if self._recipe.design is None and self._judge:
            self._validate(0)
            start = self._clock.seconds
            self.standing.before = self._judge.verdict(self._learner, self._learner.average)
            self.standing.verdict_seconds = self._clock.seconds - start
            self._reserve_time()

    def consider(self, step: int, progress: float) -> Json:
        """Validates the averaged weights, if it is time to, and returns their figures for the log."""
        if self._recipe.budget.steps:  # then nothing may depend on the clock
            affordable = step - self.standing.judged_step >= LEAST_STEPS_APART
        else:
            affordable = self.standing.seconds < MOST_TIME * self._clock.seconds
        return self._validate(step) if affordable or progress == 1 else {}

    def finish(self) -> Json | None:
        """The verdict on the model, which is then in its folder."""
        assert self._kept is not None
        if not self._improving:  # Ctrl-C may have written others since
            self._write(self._kept)
        return self._judge.verdict(self._learner, self._kept) if self._judge else None

    def write_best_so_far(self) -> None:
        self._write(self._learner.average if self._improving or self._kept is None else self._kept)

    def state(self) -> Json:
        kept, learner = self._kept, self._learner
        if kept is not None and kept.equal(learner.average):
            kept = learner.average  # which is then stored once
        return {"standing": asdict(self.standing), "kept": None if kept is None else learner.parameters.split(kept)}

    def restore(self, state: Json) -> None:
        self.standing = Standing(**state["standing"])
        self._kept = state["kept"] and self._learner.parameters.joined(state["kept"])
        self._reserve_time()

    @property
    def _improving(self) -> bool:
        return self.standing.kept_step == self.standing.judged_step

    def _validate(self, step: int) -> Json:
        standing, judge, start = self.standing, self._judge, self._clock.seconds
        figures = judge.figures(self._learner) if judge else {}
        merit = judge.merit(figures) if judge else 0
        standing.best = max(standing.best, merit)
        if not judge or merit >= standing.best - judge.noise:
            self._kept, standing.kept_step = self._learner.average.clone(), step
            self._write(self._kept)

        standing.judged_step, standing.last_seconds = step, self._clock.seconds - start
        standing.seconds += standing.last_seconds
        self._reserve_time()
        return figures

    def _reserve_time(self) -> None:
        """The last step is followed by one more validation, the verdict and the model card."""
        validation = self.standing.last_seconds
        verdict = self.standing.verdict_seconds or validation * (self._judge.verdict_cost if self._judge else 1)
        self._clock.closing = validation + verdict + 0.5

    def _write(self, flat: Tensor) -> None:
        write_weights(self._material.checkpoint, self._learner.parameters.named(flat))
