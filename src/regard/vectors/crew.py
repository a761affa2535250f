"""Spreads an encoder's tasks over a model's threads.

While tasks wait, each thread leads one. A thread with nothing to lead assists one that has.
A caller with a single task leads it itself, and so waits for no thread to wake.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from regard.backends.encoding import Encoder
from regard.decoding.scheduler import IDLE_SECONDS
from regard.decoding.scope import Scope
from regard.decoding.stream import POLL_SECONDS
from regard.decoding.turns import Turns

Result = TypeVar("Result")
Task = Callable[[Encoder], Result]


def outcome(future: Future[Result]) -> Result:
    while not future.done():
        with suppress(TimeoutError):
            future.exception(POLL_SECONDS)
    return future.result()


class Crew:
    def __init__(self, make_encoder: Callable[[], Encoder], threads: int, seats: int) -> None:
        self._make_encoder, self.threads, self._seats = make_encoder, threads, seats
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()  # guards all that follows
        self._waiting = Turns[tuple[Task[Any], Future[Any]]]()
        self._free_seats: dict[Encoder, list[int]] = {}  # of each encoder that is led
        self._spare: list[Encoder] = []
        self._workers = 0
        self._process = os.getpid()

    def _lock(self) -> threading.Condition:
        if self._process != os.getpid():  # a forked child has none of its parent's threads
            self._start_afresh()
        return self._changed

    def submit(self, tasks: Iterable[Task[Result]]) -> list[Future[Result]]:
        """Cancelling a future drops its task, unless that has begun."""
        entries = [(task, Future[Result]()) for task in tasks]
        with self._lock():
            self._waiting.extend(entries)
            if len(self._free_seats) < self.threads:
                for encoder in self._free_seats:
                    encoder.dismiss()
            self._wake(self.threads)
        futures = [future for _, future in entries]
        Scope.enlist(futures)
        return futures

    def run(self, task: Task[Result]) -> Result:
        Scope.enlist()
        with self._lock():
            encoder = None if self._free_seats or self._waiting else self._take_encoder()
        if encoder is None:
            return outcome(self.submit([task])[0])
        return self._lead(encoder, task)

    def _wake(self, wanted: int) -> None:
        while self._workers < wanted:
            threading.Thread(target=self._work, name="regard", daemon=True).start()
            self._workers += 1
        self._changed.notify(wanted)

    def _take_encoder(self) -> Encoder:
        encoder = self._spare.pop() if self._spare else self._make_encoder()
        if not self._waiting:
            self._wake(self._seats)
        self._free_seats[encoder] = list(range(self._seats, 0, -1))
        return encoder

    def _lead(self, encoder: Encoder, task: Task[Result]) -> Result:
        try:
            return task(encoder)
        finally:
            with self._changed:
                del self._free_seats[encoder]
                encoder.dismiss()
                self._spare.append(encoder)
                if self._waiting:
                    self._changed.notify()

    def _work(self) -> None:
        while duty := self._next_duty():
            duty()

    def _next_duty(self) -> Callable[[], object] | None:
        with self._changed:
            while True:
                if self._waiting and len(self._free_seats) < self.threads:
                    task, future = self._waiting.pop()
                    if future.set_running_or_notify_cancel():
                        try:
                            return partial(self._answer, self._take_encoder(), task, future)
                        except Exception as error:  # such as MemoryError
                            future.set_exception(error)
                elif len(self._free_seats) < self.threads and any(self._free_seats.values()):
                    encoder, seats = max(self._free_seats.items(), key=lambda item: len(item[1]))
                    return encoder.invite(seats.pop())
                elif not self._changed.wait(IDLE_SECONDS) and not self._waiting:
                    self._workers -= 1
                    return None

    def _answer(self, encoder: Encoder, task: Task[Result], future: Future[Result]) -> None:
        try:
            future.set_result(self._lead(encoder, task))
        except Exception as error:
            future.set_exception(error)
