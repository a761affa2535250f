"""Spreads the requests of any number of callers over a model's threads.

While much is waiting, each thread leads a batch of its own. A thread with nothing to lead
assists one that has, which is how a lone sentence, or the end of a file, uses every core.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from regard.decoding.batch import MAX_BEAM, Batch
from regard.decoding.scope import Scope
from regard.decoding.state import Hypothesis, Request
from regard.decoding.turns import Turns
from regard.errors import Error, UsageError
from regard.step import Backend, DeviceMemoryError

IDLE_SECONDS = 5  # then a thread ends, so that a model that is dropped can be collected
REFILL = 1 / 8  # of a batch's rows: sources are encoded faster several at a time
BACKLOG = 1 / 2  # with fewer waiting, assisting beats reading the weights a second time


class Job(Future[list[list[Hypothesis]]]):
    """For each request, its hypotheses, best first. Cancelling stops the work at the next step."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.answers: dict[int, list[Hypothesis]] = {}

    def answer(self, index: int, hypotheses: list[Hypothesis]) -> None:
        if not hypotheses:
            self.fail(
                Error("The search found no output: the settings ban every token, or the model's weights are damaged.")
            )
        self.answers[index] = hypotheses
        if len(self.answers) == self.size:
            with suppress(InvalidStateError):  # cancelled meanwhile
                self.set_result([self.answers[index] for index in range(self.size)])

    def fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):
            self.set_exception(error)


class Ticket(NamedTuple):
    job: Job
    place: int


class Scheduler:
    def __init__(self, backend: Backend, threads: int) -> None:
        self._backend, self._threads = backend, threads
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._changed = threading.Condition()  # guards all that follows
        self._waiting = Turns[tuple[Ticket, Request]]()
        self._waiting_rows = self._workers = 0
        self._free_seats: dict[Batch[Ticket], list[int]] = {}  # of each batch that is running
        self._to_weed: set[Batch[Ticket]] = set()  # those that may hold a cancelled job's sentences
        self._spare: list[Batch[Ticket]] = []

    def submit(self, requests: Sequence[Request]) -> Job:
        if self._process != os.getpid():  # a forked child has none of its parent's threads
            self._start_afresh()
        if (beam := max((request.settings.beam for request in requests), default=1)) > MAX_BEAM:
            raise UsageError(
                f"The model asks for a beam of {beam}, but the most is {MAX_BEAM}. Give a narrower --beam."
            )
        job = Job(len(requests))
        if not requests:
            job.set_result([])
        job.add_done_callback(self._note_end)
        # The longest first, so that none is left running alone at the end.
        order = sorted(range(len(requests)), key=lambda index: -len(requests[index].source))
        with self._changed:
            self._waiting.extend([(Ticket(job, index), requests[index]) for index in order])
            self._waiting_rows += sum(request.settings.beam for request in requests)
            if self._needs_leader():
                for batch in self._free_seats:
                    batch.runner.dismiss()
            while self._workers < self._threads:
                threading.Thread(target=self._work, name="regard", daemon=True).start()
                self._workers += 1
            self._changed.notify_all()
        Scope.enlist([job])
        return job

    def _note_end(self, job: Future[list[list[Hypothesis]]]) -> None:
        if job.cancelled() or job.exception():
            with self._changed:
                self._waiting.keep(lambda entry: entry[0].job is not job)
                self._waiting_rows = sum(request.settings.beam for _, request in self._waiting)
                self._to_weed.update(self._free_seats)

    def _needs_leader(self) -> bool:
        if not self._free_seats:
            return bool(self._waiting)
        return self._waiting_rows >= BACKLOG * self._backend.rows

    def _work(self) -> None:
        while True:
            try:
                duty = self._next_duty()
            except Exception as error:  # no batch could be made
                with self._changed:
                    for ticket, _ in list(self._waiting):
                        ticket.job.fail(error)
                continue
            if duty is None:
                return
            duty()

    def _next_duty(self) -> Callable[[], None] | None:
        with self._changed:
            while True:
                if self._needs_leader():
                    batch = self._spare.pop() if self._spare else Batch(self._backend)
                    self._free_seats[batch] = list(range(self._backend.seats, 0, -1))
                    return partial(self._lead, batch)
                if any(self._free_seats.values()):
                    batch, seats = max(self._free_seats.items(), key=lambda item: len(item[1]))
                    seat = seats.pop()
                    return partial(self._assist, batch.runner.invite(seat), seats, seat)
                if not self._changed.wait(IDLE_SECONDS) and not self._waiting:
                    self._workers -= 1
                    self._spare.clear()  # their caches may have grown large
                    return None

    def _assist(self, assist: Callable[[], object], seats: list[int], seat: int) -> None:
        assist()
        with self._changed:
            seats.append(seat)

    def _lead(self, batch: Batch[Ticket]) -> None:
        ended: list[tuple[Ticket, list[Hypothesis]]] = []
        try:
            while True:
                going = self._refill(batch)  # first, so that a caller who comes right back finds the batch spare
                while ended:
                    (job, index), hypotheses = ended.pop()
                    job.answer(index, hypotheses)
                if not going:
                    return
                try:
                    ended = batch.step()
                except DeviceMemoryError:
                    if not batch.can_shrink:
                        raise
                    self._take_back(batch)
        except Exception as error:  # such as MemoryError: its callers get it, and the batch is dropped
            with self._changed:
                self._retire(batch)
            for job, _ in [*batch.tickets.values(), *(ticket for ticket, _ in ended)]:
                job.fail(error)

    def _take_back(self, batch: Batch[Ticket]) -> None:
        with self._changed:
            unfinished = [(ticket, request) for ticket, request in batch.shrink() if not ticket.job.done()]
            self._waiting.extend(unfinished)
            self._waiting_rows += sum(request.settings.beam for _, request in unfinished)

    def _refill(self, batch: Batch[Ticket]) -> bool:
        """Drops what was cancelled, and admits what waits. An empty batch is put aside, and gives False."""
        has_room = self._waiting and batch.free_rows >= min(REFILL * batch.rows, self._waiting_rows)
        if batch.tickets and not has_room and batch not in self._to_weed:
            return True
        with self._changed:
            if batch in self._to_weed:
                self._to_weed.remove(batch)
                for lane in [lane for lane, (job, _) in batch.tickets.items() if job.done()]:
                    batch.remove(lane)
            while self._waiting and batch.fits(self._waiting.peek()[1]):
                ticket, request = self._waiting.pop()
                self._waiting_rows -= request.settings.beam
                batch.add(ticket, request)
            if not batch.tickets:
                self._retire(batch)
                self._spare.append(batch)
            return bool(batch.tickets)

    def _retire(self, batch: Batch[Ticket]) -> None:
        del self._free_seats[batch]
        self._to_weed.discard(batch)
        batch.runner.dismiss()
