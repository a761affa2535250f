"""Spreads an encoder's tasks over a model's threads.

A caller that finds the model idle leads its task itself, and so waits for no thread to wake.
When it is busy, the short texts of all callers are packed into one task.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from regard.decoding.crew import Crew, Duty, outcome
from regard.decoding.scope import Scope
from regard.decoding.turns import Turns
from regard.parameters import Floats
from regard.step import Encoder

Result = TypeVar("Result")
Task = Callable[[Encoder], Result]


@dataclass
class Pack:
    """Windows that are encoded together. It takes more until a thread begins on it."""

    layers: Sequence[int]
    windows: list[list[int]] = field(default_factory=list)
    tokens: int = 0
    states: Future[Floats] = field(default_factory=Future)

    def __call__(self, encoder: Encoder) -> Floats:
        return encoder.encode(self.windows, self.layers)


class Encoders(Crew[Encoder]):
    def _start_afresh(self) -> None:
        self._waiting = Turns[tuple[Task[Any], Future[Any]]]()
        self._open: Pack | None = None
        super()._start_afresh()

    def submit(self, tasks: Iterable[Task[Result]]) -> list[Future[Result]]:
        """Cancelling a future drops its task, unless that has begun."""
        entries = [(task, Future[Result]()) for task in tasks]
        with self._lock():
            self._waiting.extend(entries)
            self._announce()
        futures = [future for _, future in entries]
        Scope.enlist(futures)
        return futures

    def pack(self, windows: list[list[int]], layers: Sequence[int], most: int) -> tuple[Future[Floats], slice]:
        """The states of up to `most` tokens, and which rows are these windows'. Others share it, so don't cancel it."""
        tokens = sum(map(len, windows))
        with self._lock():
            pack = self._open
            if not pack or pack.layers != layers or pack.tokens + tokens > most:
                pack = self._open = Pack(layers)
                self._waiting.extend([(pack, pack.states)])
                self._announce()
            pack.windows += windows
            pack.tokens += tokens
            return pack.states, slice(pack.tokens - tokens, pack.tokens)

    def run(self, task: Task[Result]) -> Result:
        result = self.run_if_idle(task)
        return outcome(self.submit([task])[0]) if result is None else result

    def run_if_idle(self, task: Task[Result]) -> Result | None:
        Scope.enlist()
        with self._lock():
            if self._free_seats or self._waiting:
                return None
            self._wake(self._seats)
            encoder = self._take()
        return self._lead(encoder, task)

    def _needs_leader(self) -> bool:
        return bool(self._waiting)

    def _duty_to_lead(self) -> Duty | None:
        task, future = self._waiting.pop()
        if task is self._open:
            self._open = None
        if future.set_running_or_notify_cancel():
            try:
                return partial(self._answer, self._take(), task, future)
            except Exception as error:  # such as MemoryError
                future.set_exception(error)
        return None

    def _answer(self, encoder: Encoder, task: Task[Result], future: Future[Result]) -> None:
        try:
            future.set_result(self._lead(encoder, task))
        except Exception as error:
            future.set_exception(error)

    def _lead(self, encoder: Encoder, task: Task[Result]) -> Result:
        try:
            return task(encoder)
        finally:
            with self._changed:
                self._retire(encoder)
                self._spare.append(encoder)
