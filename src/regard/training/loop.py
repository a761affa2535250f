"""The training loop: learn, keep a record, validate, save."""

import logging
import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import NamedTuple

from regard.checkpoints.folder import Json
from regard.errors import Error
from regard.training.batches import Shards
from regard.training.clock import Clock
from regard.training.display import Display
from regard.training.keeper import Keeper
from regard.training.learner import Learner, Loss, total
from regard.training.recipe import Recipe
from regard.training.store import Store
from regard.training.team import Team

MILESTONES = 12  # in a run; each has a checkpoint, so that less than a tenth is lost
CHECKPOINT_SECONDS = 240  # or sooner
RECORDS_APART = 10  # lines in the log, from one milestone to the next
MOST_SETBACKS = 3


@dataclass
class Position:
    step: int = 0
    progress: float = 0
    seconds: float = 0
    setbacks: int = 0  # each has halved the rates
    history: list[Json] = field(default_factory=list)


class Outcome(NamedTuple):
    """Of one step. It is the same in every process."""

    loss: Loss
    recording: bool
    milestone: bool
    saving: bool
    stopping: bool


@dataclass
class Loop:
    recipe: Recipe
    shards: Shards
    learner: Learner
    keeper: Keeper
    team: Team
    store: Store
    clock: Clock
    display: Display
    at: Position = field(default_factory=Position)
    _saved_at: float = 0  # by the clock
    _recorded_at: float = 0
    _recent: Loss = field(default_factory=Loss)  # since the last record

    def run(self) -> None:
        """Goes on from the last checkpoint, if any, to the end. Ctrl-C saves, and then takes its course."""
        self._begin()
        with _held_back() as signals:
            while self.at.progress < 1:
                outcome = self._step(signals)
                if not self._is_sound(outcome):
                    self._recover()
                    continue
                if self.team.leads:
                    self._report(outcome)
                if outcome.stopping:
                    break
                if outcome.saving and self.team.leads and self.at.progress < 1:
                    self._save()

            if any(self.team.totals(len(signals))):
                self.team.from_leader(self._save_for_now)  # all wait, since torchrun ends the rest when one exits
                raise KeyboardInterrupt

    def result(self) -> Json:
        """Puts the chosen weights in the folder, and judges them."""
        after = self.keeper.finish()
        before = self.keeper.standing.before
        return {"steps": self.at.step, "seconds": self.clock.seconds, "before": before, "after": after}

    def _begin(self) -> None:
        self._restore()
        if self.at.step:
            self.display.say(f"Resuming after step {self.at.step:,}, at {self.at.progress:.0%} of the run.")
        elif self.team.leads:
            self.keeper.begin()
        self.clock.begin(self.at.seconds, self.at.progress)
        self._saved_at = self.clock.seconds
        self._start_record()

    def _step(self, signals: list[int]) -> Outcome:
        at, schedule, learner = self.at, self.recipe.schedule, self.learner
        before, first = at.progress, at.step * self.recipe.shards
        shards = [partial(self.shards.make, first + index, before) for index in self.team.share(self.recipe.shards)]
        at.step += 1
        loss = learner.step(shards, at.step, schedule.rate(at.step, before) / 2**at.setbacks)

        loss, at.progress, overdue, stopping = self._agree(loss, bool(signals))
        learner.average.lerp_(learner.parameters.values, schedule.blend(at.step, before, at.progress))

        old, new = (int(progress * MILESTONES * RECORDS_APART) for progress in (before, at.progress))
        milestone = new // RECORDS_APART > old // RECORDS_APART
        return Outcome(loss, new > old, milestone, saving=milestone or overdue or stopping, stopping=stopping)

    def _agree(self, loss: Loss, interrupted: bool) -> tuple[Loss, float, bool, bool]:
        """All processes go by the leader's clock, and stop if any is told to."""
        progress, late = 0.0, False
        if self.team.leads:
            progress, late = self.clock.advance(self.at.step), self.clock.seconds - self._saved_at > CHECKPOINT_SECONDS
        summed, *counts, progress, overdue, stopping = self.team.totals(*loss, progress, late, interrupted)
        return Loss(summed, *map(int, counts)), progress, bool(overdue), bool(stopping)

    def _is_sound(self, outcome: Outcome) -> bool:
        """Bad weights would show in the next step's loss, so they need checking only before they are saved."""
        return math.isfinite(outcome.loss.total) and (not outcome.saving or self.learner.is_finite())

    def _report(self, outcome: Outcome) -> None:
        at, now = self.at, self.clock.seconds
        self._recent = total([self._recent, outcome.loss])
        loss, speed = self._recent.mean, self._recent.tokens / max(now - self._recorded_at, 1e-6)
        self.display.show(at.step, at.progress, loss, speed, self.clock.left(at.progress))
        if outcome.recording:
            figures = self.keeper.consider(at.step, at.progress) if outcome.milestone else {}
            at.history.append({"step": at.step, "seconds": now, "loss": loss, "tokens_per_second": speed} | figures)
            self.store.write_log(at.history)
            self.display.record(at.history[-1], self.clock.left(at.progress))
            self._start_record()

    def _start_record(self) -> None:
        self._recent, self._recorded_at = Loss(), self.clock.seconds

    def _save(self) -> None:
        self.at.seconds = self.clock.seconds
        self.store.write_checkpoint(
            {"position": asdict(self.at), "learner": self.learner.state(), "keeper": self.keeper.state()}
        )
        self._saved_at = self.clock.seconds

    def _save_for_now(self) -> None:
        self._save()
        self.keeper.write_best_so_far()

    def _restore(self) -> None:
        if state := self.team.from_leader(self.store.read_checkpoint):
            with self.store.blaming_checkpoint():
                self.at = Position(**state["position"])
                self.learner.restore(state["learner"])
                self.keeper.restore(state["keeper"])

    def _recover(self) -> None:
        """Goes back to the last checkpoint, or else to the start."""
        step, setbacks = self.at.step, self.at.setbacks + 1
        if setbacks > MOST_SETBACKS:
            raise Error(
                f"The loss isn't a number at step {step:,}, even at lower learning rates. What was saved is unharmed. "
                "Train into a new folder with --precision float32, or check the model given with -m."
            )
        self.at = Position()
        self.learner.restore(None)
        self._restore()
        self.at.setbacks = setbacks
        self.clock.rewind(self.at.progress)
        self._start_record()
        if self.team.leads:
            self.store.write_log(self.at.history)
            logging.getLogger("regard").warning(
                f"The loss wasn't a number at step {step:,}. Going back to step {self.at.step:,}, at half the rate."
            )


@contextmanager
def _held_back() -> Iterator[list[int]]:
    """Lists a first Ctrl-C or termination, for the block to answer with KeyboardInterrupt. A second acts at once."""
    numbers = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    usual = {
        number: handler for number in numbers if (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN)
    }
    received: list[int] = []

    def hold(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, usual[signal.Signals(number)])

    for number in usual:
        signal.signal(number, hold)
    try:
        yield received
    except KeyboardInterrupt:
        if signal.SIGTERM in received:  # it ends the process as it would have, and with its own status
            signal.raise_signal(signal.SIGTERM)
        raise
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
