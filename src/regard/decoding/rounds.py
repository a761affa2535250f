"""Work that may take several rounds of decoding, written as a generator that yields requests and is sent answers."""

from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import islice
from typing import TypeVar

from regard.decoding.scheduler import Scheduler
from regard.decoding.state import Hypothesis, Request
from regard.decoding.stream import Pending

Found = TypeVar("Found")
Result = TypeVar("Result")
Answers = list[list[Hypothesis]]
Work = Generator[list[Request], Answers, Result]


def together(works: Iterable[Work[Result]]) -> Work[list[Result]]:
    """Each round holds the requests of all that aren't done."""
    results: dict[int, Result] = {}
    going = [(place, work, 0) for place, work in enumerate(works)]  # with how many answers it is owed
    count, answers = len(going), iter(Answers())
    while True:
        requests, unfinished = [], []
        for place, work, owed in going:
            try:
                asked = work.send(list(islice(answers, owed))) if owed else next(work)
            except StopIteration as done:
                results[place] = done.value
            else:
                requests += asked
                unfinished.append((place, work, len(asked)))
        if not (going := unfinished):
            return [results[place] for place in range(count)]
        answers = iter((yield requests))


def started(
    scheduler: Scheduler, work: Work[Found], deliver: Callable[[Found], Result], texts: Sequence[str]
) -> Pending[Result]:
    """Submits the first round. The thread that waits for the result submits any others, and calls `deliver`."""

    def finish(answers: Answers) -> Result:
        try:
            while True:
                answers = Pending(scheduler.submit(work.send(answers)), list).result()
        except StopIteration as done:
            return deliver(done.value)

    try:
        return Pending(scheduler.submit(next(work)), finish, texts)
    except StopIteration as done:
        found = done.value
        return Pending(scheduler.submit([]), lambda _: deliver(found), texts)
