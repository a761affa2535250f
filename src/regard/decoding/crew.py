"""A model's threads, which start when there is work, and end when there has long been none.

While much is waiting, each thread leads work of its own. A thread with nothing to lead
assists one that has, which is how a lone sentence, or the end of a file, uses every core.
"""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar

from regard.step import Assisted

IDLE_SECONDS = 5  # then a thread ends, so that a model that is dropped can be collected
POLL_SECONDS = 0.2  # on Windows, Ctrl-C doesn't interrupt a wait on a lock


Result = TypeVar("Result")
Led = TypeVar("Led", bound=Assisted)
Duty = Callable[[], object]


def start(duty: Duty) -> None:
    threading.Thread(target=duty, name="regard", daemon=True).start()


def outcome(future: Future[Result]) -> Result:
    while not future.done():
        with suppress(TimeoutError):
            future.exception(POLL_SECONDS)
    return future.result()


class Crew(ABC, Generic[Led]):
    """A subclass keeps the queue. Call the methods from `_announce` to `_rest` under `_lock()`."""

    def __init__(self, make: Callable[[], Led], threads: int, seats: int) -> None:
        self._make, self.threads, self._seats = make, threads, seats
        self._start_afresh()

    @abstractmethod
    def _needs_leader(self) -> bool:
        """Whether enough is waiting for one more thread to lead."""

    @abstractmethod
    def _duty_to_lead(self) -> Duty | None:
        """A call that leads what `_take` gives, and then retires it. None if the work was dropped or has failed."""

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._free_seats: dict[Led, list[int]] = {}  # of each that is being led
        self._spare: list[Led] = []
        self._workers = 0
        self._process = os.getpid()

    def _lock(self) -> threading.Condition:
        if self._process != os.getpid():  # a forked child has none of its parent's threads
            self._start_afresh()
        return self._changed

    def _announce(self) -> None:
        """Tells the threads that work has been queued."""
        if len(self._free_seats) < self.threads and self._needs_leader():
            for led in self._free_seats:
                led.dismiss()
        self._wake(self.threads)

    def _wake(self, wanted: int) -> None:
        while self._workers < wanted:
            start(self._work)
            self._workers += 1
        self._changed.notify(wanted)

    def _take(self) -> Led:
        led = self._spare.pop() if self._spare else self._make()
        self._free_seats[led] = list(range(self._seats, 0, -1))
        return led

    def _retire(self, led: Led) -> None:
        del self._free_seats[led]
        led.dismiss()
        if self._needs_leader():
            self._announce()

    def _rest(self) -> None:
        self._workers -= 1

    def _work(self) -> None:
        while duty := self._next_duty():
            duty()

    def _next_duty(self) -> Duty | None:
        with self._changed:
            rested = False
            while True:
                has_core = len(self._free_seats) < self.threads  # callers may be leading too
                if has_core and self._needs_leader():
                    if duty := self._duty_to_lead():
                        return duty
                elif has_core and any(self._free_seats.values()):
                    led, seats = max(self._free_seats.items(), key=lambda item: len(item[1]))
                    seat = seats.pop()
                    return partial(self._assist, led.invite(seat), seats, seat)
                elif rested:
                    self._rest()
                    return None
                else:
                    rested = not self._changed.wait(IDLE_SECONDS)

    def _assist(self, assist: Duty, seats: list[int], seat: int) -> None:
        assist()
        with self._changed:
            seats.append(seat)
