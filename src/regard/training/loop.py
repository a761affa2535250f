"""The training loop: learn, keep a record, validate, save."""

import logging
import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial

import torch

from regard.checkpoints.folder import Json
from regard.errors import Error
from regard.training.batches import Shards
from regard.training.clock import Clock
from regard.training.display import Display
from regard.training.keeper import Keeper
from regard.training.learner import Learner, Loss
from regard.training.recipe import Recipe
from regard.training.store import Store
from regard.training.team import Team

CHECKPOINTS = 12  # in a run, so that less than a tenth is lost
CHECKPOINT_SECONDS = 240  # or sooner
RECORDS = 10 * CHECKPOINTS  # lines in the log
MOST_SETBACKS = 3

_logger = logging.getLogger("regard")


@dataclass
class Position:
    step: int = 0
    progress: float = 0
    seconds: float = 0
    setbacks: int = 0  # each has halved the rates
    history: list[Json] = field(default_factory=list)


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

    def run(self) -> None:
        """Goes on from the last checkpoint, if any, to the end. Ctrl-C saves, and then raises KeyboardInterrupt."""
        self._restore()
        if self.at.step:
            self.display.say(f"Resuming after step {self.at.step:,}, at {self.at.progress:.0%} of the run.")
        elif self.team.leads:
            self.keeper.begin(self.learner)
        self.clock.begin(self.at.seconds, self.at.progress)
        schedule = self.recipe.schedule
        recent, recorded, saved = Loss(), self.clock.seconds, self.clock.seconds

        with _interruptions() as interrupted:
            while self.at.progress < 1:
                at, before = self.at, self.at.progress
                loss = self._step()
                overdue = self.clock.seconds - saved > CHECKPOINT_SECONDS
                loss, at.progress, overdue, stopping = self._agree(loss, overdue, interrupted())
                at.seconds = self.clock.seconds
                milestone = int(at.progress * CHECKPOINTS) > int(before * CHECKPOINTS)
                saving = milestone or overdue or stopping
                if not math.isfinite(loss.total) or (saving and not self.learner.is_finite()):
                    self._recover()
                    recent = Loss()
                    continue
                self.learner.average.lerp_(self.learner.parameters.values, schedule.blend(at.step, before, at.progress))
                if not self.team.leads:
                    if stopping:
                        raise KeyboardInterrupt
                    continue

                recent = recent.plus(loss)
                speed = recent.tokens / (at.seconds - recorded)
                self.display.show(at.step, at.progress, recent.mean, speed, self.clock.left(at.progress))
                if int(at.progress * RECORDS) > int(before * RECORDS):
                    record = {"step": at.step, "seconds": at.seconds, "loss": recent.mean, "tokens_per_second": speed}
                    record |= self.keeper.consider(self.learner, at.step, at.progress) if milestone else {}
                    at.history.append(record)
                    self.store.write_log(at.history)
                    self.display.record(record, self.clock.left(at.progress))
                    recent, recorded = Loss(), self.clock.seconds
                if saving and at.progress < 1:
                    self._save()
                    saved = self.clock.seconds
                    if stopping:
                        self.keeper.write_best_so_far(self.learner)
                        _logger.warning(
                            f"Stopped after step {at.step:,}. The model so far is in {self.store.folder}. "
                            "Run the same command to go on."
                        )
                        raise KeyboardInterrupt

    def _step(self) -> Loss:
        at, recipe, team = self.at, self.recipe, self.team
        each = recipe.shards // team.size
        first = at.step * recipe.shards + team.rank * each
        shards = [partial(self.shards.make, number, at.progress) for number in range(first, first + each)]
        at.step += 1
        rate = recipe.schedule.rate(at.step, at.progress) / 2**at.setbacks
        return self.learner.step(shards, at.step, rate)

    def _agree(self, loss: Loss, overdue: bool, interrupted: bool) -> tuple[Loss, float, bool, bool]:
        """All processes go by the leader's clock, and stop if any is told to."""
        by_clock = [self.clock.advance(self.at.step), overdue] if self.team.leads else [0, 0]
        news = self.team.add_up(torch.tensor([*loss, *by_clock, interrupted], dtype=torch.float64))
        total, tokens, progress, overdue, interrupted = news.tolist()
        return Loss(total, int(tokens)), progress, bool(overdue), bool(interrupted)

    def _save(self) -> None:
        self.at.seconds = self.clock.seconds
        self.store.write_checkpoint(
            {"position": asdict(self.at), "learner": self.learner.state(), "keeper": self.keeper.state(self.learner)}
        )

    def _restore(self) -> None:
        state = self.team.from_leader(self.store.read_checkpoint() if self.team.leads else None)
        if state:
            self.at = Position(**state["position"])
            self.learner.restore(state["learner"])
            self.keeper.restore(state["keeper"], self.learner)

    def _recover(self) -> None:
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
        if self.team.leads:
            _logger.warning(
                f"The loss wasn't a number at step {step:,}. Going back to step {self.at.step:,}, at half the rate."
            )


@contextmanager
def _interruptions() -> Iterator[Callable[[], bool]]:
    """Holds back the first Ctrl-C or termination until the step is done. A second acts at once."""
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
        yield lambda: bool(received)
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
