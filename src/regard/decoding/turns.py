"""A queue in which the threads that fill it take turns, so that a long job doesn't hold up a short one."""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Turns(Generic[Item]):
    """Each thread's own items stay in order. The owner of the queue does the locking."""

    def __init__(self, weigh: Callable[[Item], int] = lambda _: 1) -> None:
        self._weigh, self.weight = weigh, 0
        self._lines: OrderedDict[threading.Thread, deque[Item]] = OrderedDict()  # none is empty

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(self._lines.values())

    def extend(self, items: Sequence[Item]) -> None:
        if items:
            self._lines.setdefault(threading.current_thread(), deque()).extend(items)
            self.weight += sum(map(self._weigh, items))

    def is_behind(self, length: int) -> bool:
        """Whether this thread has nothing waiting, and another has `length` items or more."""
        longest = max(map(len, self._lines.values()), default=0)
        return longest >= length and threading.current_thread() not in self._lines

    def peek(self) -> Item:
        return next(iter(self))

    def pop(self) -> Item:
        thread, line = next(iter(self._lines.items()))
        if len(line) > 1:
            self._lines.move_to_end(thread)
        else:
            del self._lines[thread]
        self.weight -= self._weigh(line[0])
        return line.popleft()

    def keep(self, wanted: Callable[[Item], bool]) -> None:
        self._lines = OrderedDict(
            (thread, kept) for thread, line in self._lines.items() if (kept := deque(filter(wanted, line)))
        )
        self.weight = sum(map(self._weigh, self))
