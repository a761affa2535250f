"""Texts in batches of about one size, from a list or from a stream that may be slow or endless."""

import threading
from collections.abc import Iterable
from typing import Protocol

from regard import arguments
from regard.decoding.crew import POLL_SECONDS

OVERHEAD = 16  # what even an empty text weighs, in characters


class Feed(Protocol):
    def take(self, wait: bool) -> list[str]:
        """The next batch. It is empty at the end and, unless told to wait, when nothing has come."""


class Listed:
    def __init__(self, texts: Iterable[str], size: int) -> None:
        self._texts, self._size = iter(texts), size

    def take(self, wait: bool) -> list[str]:
        batch, weight = [], 0
        for text in self._texts:
            batch.append(text)
            if (weight := weight + len(text) + OVERHEAD) >= self._size:
                break
        return batch


class ReadAhead:
    """Reads on a thread of its own: a result mustn't wait for input that is slow to come."""

    def __init__(self, texts: Iterable[str], size: int) -> None:
        self._size, self._changed = size, threading.Condition()
        self._texts: list[str] = []
        self._weight, self._ended = 0, False
        self._error: BaseException | None = None
        threading.Thread(target=self._read, args=[texts], name="regard-feeder", daemon=True).start()

    def take(self, wait: bool) -> list[str]:
        with self._changed:
            while wait and not self._texts and not self._ended:
                self._changed.wait(POLL_SECONDS)
            if wait and not self._texts and self._error:  # only now, when all before it has been answered
                raise self._error
            batch, self._texts, self._weight = self._texts, [], 0
            self._changed.notify()
            return batch

    def close(self, error: BaseException | None = None) -> None:
        with self._changed:
            self._ended, self._error = True, error
            self._changed.notify()

    def _read(self, texts: Iterable[str]) -> None:
        try:
            for text in texts:
                arguments.texts([text])
                with self._changed:
                    self._texts.append(text)
                    self._weight += len(text) + OVERHEAD
                    self._changed.notify()
                    while self._weight >= self._size and not self._ended:
                        self._changed.wait()
                    if self._ended:
                        return
            self.close()
        except BaseException as error:
            self.close(error)
