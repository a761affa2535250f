"""Spreads the requests of any number of callers over batches, each of which a thread leads."""

from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from regard.decoding.batch import MAX_BEAM, Batch
from regard.decoding.crew import Crew, Duty, start
from regard.decoding.scope import Scope
from regard.decoding.state import Hypothesis, Request
from regard.decoding.turns import Turns
from regard.errors import Error, UsageError
from regard.step import Backend, DeviceMemoryError

REFILL = 1 / 8  # of a batch's rows: sources are encoded faster several at a time
SHORT = 1 / 6  # a job of up to so many overtakes a long one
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


Queue = Turns[tuple[Ticket, Request]]


def _queue() -> Queue:
    return Turns(lambda entry: entry[1].settings.beam)


class Scheduler(Crew[Batch[Ticket]]):
    def __init__(self, backend: Backend, threads: int) -> None:
        super().__init__(partial(Batch, backend), threads, backend.seats)
        self._rows = backend.rows

    def _start_afresh(self) -> None:
        self._waiting = _queue()
        self._to_weed: set[Batch[Ticket]] = set()  # those that may hold a cancelled job's sentences
        super()._start_afresh()

    def submit(self, requests: Sequence[Request]) -> Job:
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
        entries = [(Ticket(job, index), requests[index]) for index in order]
        with self._lock():
            if self._may_overtake(requests):
                (own := _queue()).extend(entries)
                if duty := self._lead_from(own):
                    start(duty)
            else:
                self._waiting.extend(entries)
                self._announce()
        Scope.enlist([job])
        return job

    def _may_overtake(self, requests: Sequence[Request]) -> bool:
        """Beside a long job, one short one at a time gets a batch and a thread of its own, whose steps are quick."""
        is_short = 0 < sum(request.settings.beam for request in requests) <= SHORT * self._rows
        is_first = len(self._free_seats) == self.threads  # all threads lead, and no other job is overtaking
        return is_short and is_first and self.threads > 1 and self._waiting.is_behind(self._rows)

    def _note_end(self, job: Future[list[list[Hypothesis]]]) -> None:
        if job.cancelled() or job.exception():
            with self._changed:
                self._waiting.keep(lambda entry: entry[0].job is not job)
                self._to_weed.update(self._free_seats)

    def _needs_leader(self) -> bool:
        if not self._free_seats:
            return bool(self._waiting)
        return self._waiting.weight >= BACKLOG * self._rows

    def _duty_to_lead(self) -> Duty | None:
        return self._lead_from(self._waiting)

    def _lead_from(self, queue: Queue) -> Duty | None:
        try:
            return partial(self._lead, self._take(), queue)
        except Exception as error:  # such as MemoryError
            while queue:
                queue.pop()[0].job.fail(error)
            return None

    def _rest(self) -> None:
        super()._rest()
        self._spare.clear()  # their caches may have grown large

    def _lead(self, batch: Batch[Ticket], queue: Queue) -> None:
        ended: list[tuple[Ticket, list[Hypothesis]]] = []
        try:
            while True:
                going = self._refill(batch, queue)  # first, so that a caller who comes right back finds the batch spare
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
            self._waiting.extend([(ticket, request) for ticket, request in batch.shrink() if not ticket.job.done()])

    def _refill(self, batch: Batch[Ticket], queue: Queue) -> bool:
        """Admits what waits, and drops what was cancelled. An empty batch is put aside, and gives False."""
        if not queue and len(self._free_seats) == 1:  # it has outlasted the job that it overtook
            queue = self._waiting
        has_room = queue and batch.free_rows >= min(REFILL * batch.rows, queue.weight)
        if batch.tickets and not has_room and batch not in self._to_weed:
            return True
        with self._changed:
            while queue and batch.fits(queue.peek()[1]):
                batch.add(*queue.pop())
            if batch in self._to_weed:
                self._to_weed.remove(batch)
                for lane in [lane for lane, (job, _) in batch.tickets.items() if job.done()]:
                    batch.remove(lane)
            if not batch.tickets:
                self._retire(batch)
                self._spare.append(batch)
            return bool(batch.tickets)

    def _retire(self, batch: Batch[Ticket]) -> None:
        super()._retire(batch)
        self._to_weed.discard(batch)
