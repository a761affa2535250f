"""How far along a run is, from 0 to 1, by its steps or by its time."""

import time

from regard.training.recipe import Budget

LEAST_SHARE = 0.1  # of the time is spent training, even if reading the corpus has used it all up


class Clock:
    def __init__(self, budget: Budget, started: float) -> None:
        """`started` is when this command began, by `time.monotonic`."""
        self._budget, self._started = budget, started
        self._origin = started
        self._first = self._last = 0.0, 0.0  # seconds and progress
        self._end = 60 * (budget.minutes or 0)
        self.closing = 1.0  # seconds to keep for what follows the last step

    def begin(self, earlier: float, progress: float) -> None:
        """Just before the first step. `earlier` is the time that a resumed run had used."""
        self._origin = self._started - earlier
        self.rewind(progress)
        self._end = max(self._end, self.seconds + self.closing + LEAST_SHARE * self._end * (1 - progress))

    def rewind(self, progress: float) -> None:
        self._first = self._last = self.seconds, progress

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def advance(self, step: int) -> float:
        """The progress once `step` is done. With minutes, what is left of it is spread over the time that is left."""
        now, (then, before) = self.seconds, self._last
        if self._budget.steps:
            progress = step / self._budget.steps
        else:
            left = self._end - self.closing - now
            progress = 1.0 if left < (now - then) / 2 else before + (1 - before) * (now - then) / (left + now - then)
        self._last = now, progress
        return progress

    def left(self, progress: float) -> float:
        if self._budget.steps:
            then, before = self._first
            return (self.seconds - then) * (1 - progress) / max(progress - before, 1e-9) + self.closing
        return max(self._end - self.seconds, 0)
