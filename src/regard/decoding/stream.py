"""Keeps the scheduler fed from a stream of any length, in bounded memory, and gives results in order."""

import atexit
import contextvars
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar
from weakref import WeakSet

from regard.decoding.crew import POLL_SECONDS, outcome
from regard.decoding.scheduler import Job
from regard.decoding.state import Hypothesis

Item = TypeVar("Item")
Result = TypeVar("Result", covariant=True)

_beginnings: WeakSet[threading.Semaphore] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_beginnings.clear)


@atexit.register
def _hold_feeders() -> None:
    """A thread that is inside SentencePiece when Python shuts down aborts the process."""
    for beginning in list(_beginnings):
        beginning.acquire()


@dataclass(frozen=True)
class Pending(Generic[Result]):
    """Work that is under way, and how to make its result from the hypotheses."""

    job: Job
    assemble: Callable[[list[list[Hypothesis]]], Result]
    texts: Sequence[str] = ()
    heard: queue.SimpleQueue[int | None] | None = None  # where the listener of its one request puts the tokens

    @property
    def weight(self) -> int:
        """Roughly what it keeps in memory, in characters. Even an empty text has some."""
        return sum(map(len, self.texts)) + 16 * len(self.texts)

    def result(self) -> Result:
        try:
            return self.assemble(outcome(self.job))
        finally:
            self.job.cancel()

    def growing(self) -> Iterator[list[int]]:
        """The tokens so far, whenever there are more, until the work ends."""
        heard, tokens = self.heard or queue.SimpleQueue(), []
        self.job.add_done_callback(lambda _: heard.put(None))
        while (token := _next_in(heard)) is not None:
            tokens.append(token)
            if heard.empty():  # a reader that has fallen behind catches up at once
                yield tokens


def _next_in(items: queue.SimpleQueue[Item]) -> Item:
    while True:
        with suppress(queue.Empty):
            return items.get(timeout=POLL_SECONDS)


def in_order(begin: Callable[[Item], Pending[Result]], items: Iterable[Item], window: int) -> Iterator[Result]:
    with closing(begun(begin, items, window)) as work:
        for pending in work:
            yield pending.result()


def begun(
    begin: Callable[[Item], Pending[Result]], items: Iterable[Item], window: int
) -> Generator[Pending[Result], None, None]:
    """Begins work on `items` while less than `window` is under way.

    It does so on a thread of its own: a result mustn't wait for input that is slow to come.
    """
    ready: queue.SimpleQueue[Pending[Result] | BaseException | None] = queue.SimpleQueue()
    room = threading.Condition()
    under_way, closed = 0, False
    _beginnings.add(beginning := threading.Semaphore())

    def feed() -> None:
        nonlocal under_way
        try:
            for item in items:
                with beginning:
                    pending = begin(item)
                with room:
                    if closed:
                        pending.job.cancel()
                        return
                    ready.put(pending)
                    under_way += pending.weight
                    while under_way >= window and not closed:
                        room.wait()
                    if closed:
                        return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    threading.Thread(target=contextvars.copy_context().run, args=[feed], name="regard-feeder", daemon=True).start()
    try:
        while (item := _next_in(ready)) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
            with room:
                under_way -= item.weight
                room.notify()
    finally:
        with room:
            closed = True
            room.notify()
        while not ready.empty():
            if isinstance(item := ready.get(), Pending):
                item.job.cancel()
